"""One whole study beside QuaPy: tune each method, then evaluate it, classifier fits included."""

import argparse
import re
import warnings
from collections.abc import Callable
from time import perf_counter

import numpy as np
import quapy as qp
from quapy.data import LabelledCollection
from quapy.method import aggregative

import data
import priorshift as ps
from table import Table, duration, print_machine, times

DATASET = "satimage"
BAG_SIZE = 250
VALIDATION_BAGS = 100
TEST_BAGS = 1000
VALIDATION_SHARE = 0.4
STRENGTHS = {"classifier__C": [0.01, 0.1, 1.0, 10.0, 100.0]}
GRIDS = {
    "PACC": STRENGTHS,
    "EMQ": STRENGTHS,
    "KDEyML": STRENGTHS | {"bandwidth": [0.05, 0.1, 0.2]},
}
COLUMNS = {"Method": 6, "Settings": 2, "Ours": 7, "QuaPy": 7, "Ratio": 6}
COLUMNS |= {"MAE ours": 7, "MAE QuaPy": 7}

Study = Callable[[str, data.Split], tuple[np.ndarray, np.ndarray]]


def our_study(method: str, split: data.Split) -> tuple[np.ndarray, np.ndarray]:
    """True and estimated shares of the test bags."""
    search = ps.GridSearch(
        getattr(ps, method)(data.classifier()),
        GRIDS[method],
        ps.UPP(bag_size=BAG_SIZE, n_bags=VALIDATION_BAGS, random_state=0),
        error="ae",
    ).fit(split.train, split.train_labels)
    protocol = ps.UPP(bag_size=BAG_SIZE, n_bags=TEST_BAGS, random_state=0)
    result = ps.evaluate(search, split.pool, split.pool_labels, protocol)
    return result.true, result.estimate


def quapy_study(method: str, split: data.Split) -> tuple[np.ndarray, np.ndarray]:
    """The same study in QuaPy."""
    labelled = LabelledCollection(split.train, split.train_labels)
    train, validation = labelled.split_stratified(1 - VALIDATION_SHARE, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        search = qp.model_selection.GridSearchQ(
            getattr(aggregative, method)(data.classifier()),
            GRIDS[method],
            qp.protocol.UPP(validation, BAG_SIZE, repeats=VALIDATION_BAGS, random_state=0),
            error="mae",
            refit=True,
            n_jobs=1,
            raise_errors=True,
        ).fit(*train.Xy)
        test = LabelledCollection(split.pool, split.pool_labels)
        protocol = qp.protocol.UPP(test, BAG_SIZE, repeats=TEST_BAGS, random_state=0)
        # Given the winner, not the search, QuaPy classifies the pool once instead of every bag.
        return qp.evaluation.prediction(search.best_model(), protocol, aggr_speedup="force")


def run(study: Study, method: str, split: data.Split) -> tuple[float, float]:
    """Seconds and mean absolute error, from a single run."""
    start = perf_counter()
    true, estimated = study(method, split)
    return perf_counter() - start, float(np.abs(estimated - true).mean())


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.py study", description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="a regular expression for the Method column"
    )
    options = parser.parse_args()
    methods = [method for method in GRIDS if re.search(options.only, method, re.IGNORECASE)]
    if not methods:
        parser.error(f"no method matches {options.only!r}; there are {', '.join(GRIDS)}")

    split = data.features(DATASET)
    data.classifier().fit(split.train, split.train_labels)  # Neither side pays for a cold start.
    print_machine()
    print(
        f"{DATASET}: {split.n_classes} classes, {len(split.train):,} labelled rows, "
        f"{VALIDATION_BAGS} validation and {TEST_BAGS:,} test bags of {BAG_SIZE}.\n"
        "Each library draws its own bags, so the errors also differ by chance."
    )
    table = Table(COLUMNS)
    totals = np.zeros(2)
    for method in methods:
        outcomes = [run(study, method, split) for study in (our_study, quapy_study)]
        seconds, errors = np.transpose(outcomes)
        totals += seconds
        n_settings = np.prod([len(values) for values in GRIDS[method].values()])
        table.add([method, n_settings, *_speed(seconds), *(f"{error:.5f}" for error in errors)])
    table.add(["All", "", *_speed(totals), "", ""])


def _speed(seconds: np.ndarray) -> list[str]:
    our_seconds, quapy_seconds = seconds
    return [duration(our_seconds), duration(quapy_seconds), times(quapy_seconds / our_seconds)]


if __name__ == "__main__":
    main()
