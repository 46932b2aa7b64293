"""Time per bag and error of priorshift, QuaPy and mlquantify, on the same scores and bags."""

import argparse
import re
import warnings
from dataclasses import dataclass
from functools import cache
from statistics import geometric_mean

import numpy as np

import data
import large_bag
import ours
from peers import PEERS
from table import Table, duration, print_machine, times, verdict
from timing import Timing, time_batch, time_each
from workloads import WORKLOADS, Bags, Workload

MEAN_TARGET = 100
ERROR_LIMIT = 1.15
GAP_LIMIT = 1e-5
MEMORY_LIMIT = 1.0
COLUMNS = {
    "Work": 40,
    "Ours": 7,
    "Ours, pool": 7,
    "QuaPy": 7,
    "mlquantify": 7,
    "Ratio": 7,
    "Target": 6,
    "Met": 3,
    "MAE ours": 7,
    "MAE QuaPy": 7,
    "MAE mlquantify": 7,
    "Bags": 4,
    "MAE holds": 3,
}
LEGEND = f"""
Times are per bag. "Ours" is predict_bags(bags); "pool" is predict_bags(pool, indices), which
scores each pool item once. The ratio is "Ours" against the faster peer. MAE is the mean
absolute error on the first "Bags" bags, as many as the slower peer finished; it holds if ours
is at most {ERROR_LIMIT} times that of each peer."""


@dataclass(frozen=True)
class Result:
    """Everything measured for one row. A peer that lacks the method is not in `peers`."""

    work: Workload
    true: np.ndarray
    ours: Timing
    pooled: Timing | None
    peers: dict[str, Timing]

    @property
    def ratio(self) -> float:
        return min(timing.seconds for timing in self.peers.values()) / self.ours.seconds

    @property
    def n_common(self) -> int:
        return min(len(timing.estimates) for timing in (self.ours, *self.peers.values()))

    def error(self, timing: Timing) -> float:
        return float(np.abs(timing.estimates[: self.n_common] - self.true[: self.n_common]).mean())


@cache
def draw(bags: Bags) -> tuple[np.ndarray, np.ndarray]:
    return data.draw_bags(data.features(bags.dataset).pool_labels, bags.bag_size, bags.n_bags)


@cache
def time_peers(method: str, bags: Bags, budget: float) -> dict[str, Timing]:
    """Cached, because several rows set different routes of ours against the same peer run."""
    split = data.inputs(bags.dataset, method)
    indices, _ = draw(bags)
    timings = {}
    # Printing a peer's warnings would be charged to its time.
    with warnings.catch_warnings(action="ignore"):
        for name, fit in PEERS.items():
            if route := fit(method, split):
                prepared = [route.prepare(split.pool[rows]) for rows in indices]
                timings[name] = time_each(route.predict, prepared, budget)
    return timings


def measure(work: Workload, budget: float) -> Result:
    split = data.inputs(work.bags.dataset, work.method)
    indices, true = draw(work.bags)
    bags = split.pool[indices]
    quantifier = ours.fit(work.method, split)
    # Our passes are short, so a third of the peers' budget gives as steady a figure.
    if work.batched:
        direct = time_batch(lambda: quantifier.predict_bags(bags), budget / 3)
        pooled = time_batch(lambda: quantifier.predict_bags(split.pool, indices), budget / 3)
    else:
        direct, pooled = time_each(quantifier.predict, list(bags), budget / 3), None
    peers = time_peers(work.peer_method or work.method, work.bags, budget)
    return Result(work, true, direct, pooled, peers)


def cells(result: Result) -> list[object]:
    target = result.work.target
    peers = [result.peers.get(name) for name in PEERS]
    best_peer_error = min(map(result.error, result.peers.values()))
    return [
        result.work.name,
        *(duration(t.seconds) if t else "" for t in (result.ours, result.pooled, *peers)),
        times(result.ratio),
        times(target) if target else "",
        verdict(result.ratio >= target) if target else "",
        *(f"{result.error(t):.5f}" if t else "" for t in (result.ours, *peers)),
        result.n_common,
        verdict(result.error(result.ours) <= ERROR_LIMIT * best_peer_error),
    ]


def print_large_bags(results: list[Result]) -> None:
    """How near each library stops to the optimum, and the memory that we need to get there."""
    gap_titles = dict.fromkeys((f"Gap {name}" for name in ("ours", *PEERS)), 8)
    table = Table({"Work": 31, **gap_titles, "Gap holds": 3, "Memory": 6, "Memory holds": 3})
    for result in results:
        split = data.scores(result.work.bags.dataset)
        rows = draw(result.work.bags)[0][0]
        bag = split.pool[rows]
        gaps = [
            large_bag.optimality_gap(bag, split.train_prevalence, timing.estimates[0])
            for timing in (result.ours, *result.peers.values())
        ]
        memory = large_bag.extra_memory(split, rows)
        table.add(
            [
                result.work.name,
                *(f"{gap:.1e}" for gap in gaps),
                verdict(gaps[0] <= GAP_LIMIT),
                "" if memory is None else f"{memory:.2f}",
                "" if memory is None else verdict(memory <= MEMORY_LIMIT),
            ]
        )
    print(f"\nGap is the largest class mean likelihood ratio minus 1 (limit {GAP_LIMIT:g}).")
    print(f"Memory is our extra peak, in copies of the bag (limit {MEMORY_LIMIT:g}).")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.py compare", description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="a regular expression for the Work column"
    )
    parser.add_argument(
        "--budget", type=float, default=3.0, help="seconds for each peer on each row (default 3)"
    )
    options = parser.parse_args()
    chosen = [work for work in WORKLOADS if re.search(options.only, work.name, re.IGNORECASE)]
    if not chosen:
        parser.error(f"no row matches {options.only!r}; rows have names like 'PACC, 2 classes'")

    print_machine()
    table = Table(COLUMNS)
    results = []
    for work in chosen:
        results.append(measure(work, options.budget))
        table.add(cells(results[-1]))
    mean = geometric_mean(result.ratio for result in results)
    print(f"\nGeometric mean of the {len(results)} ratios: {times(mean)}.", end=" ")
    print(f"Target {times(MEAN_TARGET)}, met: {verdict(mean >= MEAN_TARGET)}.")
    print(LEGEND)
    if large := [result for result in results if result.work.is_large]:
        print_large_bags(large)


if __name__ == "__main__":
    main()
