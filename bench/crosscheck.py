"""Each method's answers beside the peers', on the same scores and bags."""

import argparse
import re
import warnings
from collections.abc import Iterator

import numpy as np

import data
import ours
from departures import DEPARTURES
from peers import PEERS
from table import Table, print_machine

BINARY_ONLY = ("T50", "TX", "MAX", "MS", "MS2", "HDy", "DyS", "SORD")
ANY_CLASSES = (
    *("CC", "PCC", "ACC", "PACC", "EMQ", "EMQ converged", "DMy", "EDy", "EDx", "HDx"),
    *("KDEyML", "KDEyHD", "KDEyCS", "RLLS", "PWK"),
)
BAG_SIZE = 250
# Below this, two answers differ only by rounding and by where an iteration stopped.
AGREEMENT = 1e-5
UNEXPLAINED = "UNEXPLAINED"
COLUMNS = {
    "Method": 13,
    "Classes": 2,
    "Peer": 10,
    "Largest difference": 7,
    "MAE ours": 7,
    "MAE peer": 7,
    "Why": 11,
}


def explain(method: str, peer: str, difference: float) -> str:
    if difference <= AGREEMENT:
        return "They agree."
    return DEPARTURES[peer].get(method, UNEXPLAINED)


def check(method: str, dataset: str, n_bags: int) -> Iterator[list[object]]:
    """One table row for each peer that has the method."""
    split = data.inputs(dataset, method)
    indices, true = data.draw_bags(split.pool_labels, BAG_SIZE, n_bags)
    bags = split.pool[indices]
    # We always run EM to convergence; only the peer has to be asked to.
    estimates = ours.fit(method.removesuffix(" converged"), split).predict_bags(bags)
    for peer, fit in PEERS.items():
        with warnings.catch_warnings(action="ignore"):
            route = fit(method, split)
            if route is None:
                continue
            theirs = np.array([route(bag) for bag in bags])
        difference = np.abs(estimates - theirs).max()
        errors = (f"{np.abs(answer - true).mean():.5f}" for answer in (estimates, theirs))
        why = explain(method, peer, difference)
        yield [method, split.n_classes, peer, f"{difference:.1e}", *errors, why]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.py crosscheck", description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="a regular expression for the Method column"
    )
    parser.add_argument("--bags", type=int, default=20, help="bags for each row (default 20)")
    parser.add_argument(
        "--data",
        nargs="+",
        default=["magic", "satimage"],
        choices=["magic", "spambase", "phoneme", "satimage", "penbased", "optdigits", "letter"],
        help="data sets (default: magic satimage)",
    )
    options = parser.parse_args()
    methods = [m for m in ANY_CLASSES + BINARY_ONLY if re.search(options.only, m, re.IGNORECASE)]
    if not methods:
        parser.error(f"no method matches {options.only!r}")

    print_machine()
    print(f"{options.bags} bags of {BAG_SIZE} from each of: {', '.join(options.data)}.")
    table = Table(COLUMNS)
    unexplained = 0
    for method in methods:
        for dataset in options.data:
            if method in ANY_CLASSES or data.features(dataset).n_classes == 2:
                for row in check(method, dataset, options.bags):
                    table.add(row)
                    unexplained += row[-1] == UNEXPLAINED
    if unexplained:
        raise SystemExit(f"{unexplained} difference(s) have no known reason.")


if __name__ == "__main__":
    main()
