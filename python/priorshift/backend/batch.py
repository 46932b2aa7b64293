"""What goes into a backend, and what comes out."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorshift._typing import Floats, Integers, Rows


class Bags(NamedTuple):
    """Bag ``b`` holds positions ``offsets[b]`` to ``offsets[b + 1]``; no offsets mean one bag.

    A position is a row or, given ``indices``, the place in them that names one. ``weights`` has
    one entry for each row. Where they were scaled down, ``sizes`` holds each bag's total weight
    before that; kernels take only the first four fields.
    """

    rows: Rows
    offsets: Integers | None = None
    indices: Integers | None = None
    weights: Floats | None = None
    sizes: Floats | None = None


class Status(IntEnum):
    """How far to trust a bag's answer. The compiled solvers use the first three codes."""

    OK = 0
    NOT_IDENTIFIABLE = 1
    NOT_CONVERGED = 2
    FALLBACK = 3
    POOR_FIT = 4


class Solution(NamedTuple):
    """Shares of shape (n_bags, n_classes), and a status for each bag unless all are fine."""

    shares: Floats
    status: NDArray[np.uint8] | None


class InvalidRowError(Exception):
    """A kernel met a row that it cannot accept. Whoever knows what the rows mean explains."""

    def __init__(self, row: int) -> None:
        super().__init__(row)
        self.row = row
