"""Looks for cliffs: each benchmarked method's time per bag, on tiny bags and on many classes.

    python bench/cliffs.py [--only PATTERN]

Scores are synthetic, since the tabular sets stop at 26 classes: each class has a unit Gaussian of
its own, and 10,000 items are labelled. There is a cliff where 10 rows take longer than 1,000, or
where 77 classes take longer than 26 do by more than the cube of their ratio, as a solver's would.
"""

import argparse
import re
import warnings
from functools import partial

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import data
import ours
from table import Table, duration, print_machine
from timing import time_batch

CLASS_COUNTS = (2, 26, 77)
BAGS_OF_SIZE = {10: 200, 1000: 20}
METHODS = ("PACC", "EMQ", "EMQ calibrated", "KDEyML", "KDEyCS", "KDEyHD", "HDx", "DMy", "Auto")
TWO_CLASS_METHODS = ("HDy", "DyS", "MS2")
# Between the classes' means, in standard deviations along each one's own axis.
SEPARATION = 3.0


def scores(n_classes: int) -> data.Split:
    rng = np.random.default_rng(0)
    labels = np.arange(10_000) % n_classes
    points = rng.normal(size=(2, len(labels), n_classes)) + SEPARATION * np.eye(n_classes)[labels]
    train, pool = softmax(SEPARATION * points, axis=2)
    return data.Split(train, labels, pool, labels)


def seconds_by_size(method: str, split: data.Split, budget: float) -> list[float]:
    quantifier = ours.fit(method, split)
    draws = (data.draw_bags(split.pool_labels, *shape)[0] for shape in BAGS_OF_SIZE.items())
    calls = (partial(quantifier.predict_bags, split.pool[indices]) for indices in draws)
    return [time_batch(call, budget).seconds for call in calls]


def cliffs(seconds: dict[int, list[float]]) -> str:
    found = [f"10 rows of {n}" for n, (tiny, usual) in seconds.items() if tiny > usual]
    if 77 in seconds and max(np.divide(seconds[77], seconds[26])) > (77 / 26) ** 3:
        found.append("77 classes")
    return ", ".join(found) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", metavar="PATTERN", help="the methods to time")
    parser.add_argument("--budget", type=float, default=0.5, help="seconds for each cell")
    options = parser.parse_args()

    print_machine()
    titles = [f"{n} classes, {size:,} rows" for n in CLASS_COUNTS for size in BAGS_OF_SIZE]
    table = Table({"Method": 14, **dict.fromkeys(titles, 8), "Cliffs": 6})
    splits = {n: scores(n) for n in CLASS_COUNTS}
    for method in filter(re.compile(options.only, re.I).search, METHODS + TWO_CLASS_METHODS):
        counts = CLASS_COUNTS if method in METHODS else (2,)
        seconds = {n: seconds_by_size(method, splits[n], options.budget) for n in counts}
        cells = [duration(each) for by_size in seconds.values() for each in by_size]
        table.add([method, *cells, *[""] * (len(titles) - len(cells)), cliffs(seconds)])


if __name__ == "__main__":
    # Ten rows cannot identify 77 shares, and the methods say so.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
