"""What EMQ owes on a very large bag besides speed: the optimum itself, in little memory."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import ours
from data import Split

STATUS = Path("/proc/self/status")


def optimality_gap(bag: np.ndarray, prior: np.ndarray, estimate: np.ndarray) -> float:
    """The largest class mean likelihood ratio minus 1, which is 0 at the maximum."""
    mixture = bag @ (estimate / prior)
    return float(((1 / mixture) @ bag / prior).max() / len(bag) - 1)


def extra_memory(split: Split, rows: np.ndarray) -> float | None:
    """Peak memory that our prediction adds, over the bag's own size; None except on Linux.

    The kernel's count includes C++ allocations, which tracemalloc would miss. A fresh process
    has no earlier peak to hide behind, and no heap of freed blocks to reuse unseen.
    """
    if not STATUS.exists():
        return None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_measure, split, rows).result()


def _measure(split: Split, rows: np.ndarray) -> float:
    quantifier = ours.fit("EMQ", split)
    quantifier.predict(split.pool[:100])
    bags = split.pool[rows[np.newaxis]]
    before = _status_bytes("VmRSS")
    quantifier.predict_bags(bags)
    return (_status_bytes("VmHWM") - before) / bags.nbytes


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", STATUS.read_text())[0])
