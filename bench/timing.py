"""One rule for everybody's clock: warm up, then keep the best pass that the budget allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

MAX_PASSES = 20
MIN_BAGS = 3


@dataclass(frozen=True)
class Timing:
    """Seconds per bag, and the estimates, (n_bags, n_classes), of the bags that were timed."""

    seconds: float
    estimates: np.ndarray


def time_batch(predict_all: Callable[[], np.ndarray], budget: float) -> Timing:
    """Time a call that estimates every bag; the first call only warms up."""
    estimates = predict_all()
    return Timing(_best_pass(predict_all, budget) / len(estimates), estimates)


def time_each(
    predict: Callable[[np.ndarray], np.ndarray], bags: Sequence[np.ndarray], budget: float
) -> Timing:
    """Time one call for each bag, on as long a prefix of the bags as fits the budget."""
    predict(bags[0])
    estimates = []
    start = perf_counter()
    for bag in bags:
        estimates.append(predict(bag))
        seconds = perf_counter() - start
        if seconds > budget and len(estimates) >= MIN_BAGS:
            break
    if 2 * seconds < budget:
        again = _best_pass(lambda: [predict(bag) for bag in bags], budget - seconds)
        seconds = min(seconds, again)
    return Timing(seconds / len(estimates), np.array(estimates))


def _best_pass(work: Callable[[], object], budget: float) -> float:
    """The least time of one or more passes; other load on the machine only ever adds time."""
    passes: list[float] = []
    while not passes or (len(passes) < MAX_PASSES and sum(passes) + min(passes) < budget):
        start = perf_counter()
        work()
        passes.append(perf_counter() - start)
    return min(passes)
