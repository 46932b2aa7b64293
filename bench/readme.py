"""The ReadMe family: its speed on a million documents, and its defaults against the published ones.

python bench/readme.py FOLDER
"""

import argparse
from pathlib import Path
from time import process_time

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from threadpoolctl import threadpool_limits

import priorshift as ps
from real_sets import FOLDER_HELP, Task
from table import Table, duration, print_machine

SETS = ("magic", "satimage", "letter", "movie_snippets", "goemotions")
PUBLISHED = {"n_bins": None, "selection": "frequency"}
METHODS = {
    "ReadMe": ps.ReadMe(),
    "ReadMe, published": ps.ReadMe(solver="average", **PUBLISHED),
    "ISA": ps.ISA(),
    "ISA, published": ps.ISA(block_size=20, solver="least_squares", **PUBLISHED),
    "ReadMe2": ps.ReadMe2(),
    "ReadMe2, matching, 1 repeat": ps.ReadMe2(matching=True, n_repeats=1),
}


def speed(folder: Path) -> None:
    """1,000 bags of 1,000 documents, as word counts: drawn from a pool, and each its own matrix."""
    table = Table({"Set": 14, "Method": 6, "Fit": 8, "From a pool": 8, "1,000 matrices": 8})
    for name in ("movie_snippets", "banking77"):
        split, counter = Task.load(name, folder, n_bags=1).split, CountVectorizer()
        train, pool = counter.fit_transform(split.train), counter.transform(split.pool)
        indices = np.array([rows for rows, _ in ps.UPP(1000, 1000).sample(split.pool_labels)])
        bags = [pool[rows] for rows in indices]
        for q in (ps.ReadMe(), ps.ISA()):
            seconds = [
                _time(q.fit, train, split.train_labels),
                _time(q.predict_bags, pool, indices),
                _time(q.predict_bags, bags),
            ]
            table.add([name, type(q).__name__, *map(duration, seconds)])


def accuracy(folder: Path) -> None:
    """Absolute error on 50 bags, as a fraction of that of guessing the training mix."""
    tasks = [Task.load(name, folder, n_bags=50) for name in SETS]
    table = Table({"Method": 27} | dict.fromkeys(SETS, 5) | {"Scoring, all sets": 8})
    for method, q in METHODS.items():
        cells, seconds = zip(*(_attempt(q, task) for task in tasks), strict=True)
        table.add([method, *cells, duration(sum(seconds))])


def _attempt(q, task: Task) -> tuple[str, float]:
    try:
        trial = task.attempt(q)
    except ValueError:  # No feature is ever zero, so x > 0 leaves nothing to match.
        return "refuses", 0.0
    return f"{trial.error / task.guess().error:.2f}{'*' * trial.warned}", trial.predict_seconds


def _time(function, *arguments) -> float:
    start = process_time()
    function(*arguments)
    return process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help=FOLDER_HELP)
    folder = parser.parse_args().folder
    print_machine()
    with threadpool_limits(1):
        speed(folder)
        accuracy(folder)
