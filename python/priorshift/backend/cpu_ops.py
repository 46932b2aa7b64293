"""The differentiable ops on the CPU. Bag ``b`` is ``rows[offsets[b]:offsets[b + 1]]``."""

from typing import NamedTuple

import numpy as np

from priorshift._core import ops
from priorshift._typing import Floats, Integers, Rows


class SoftBins(NamedTuple):
    """Equal bins from ``low`` to ``high``, whose edges are sigmoids of steepness ``gamma``."""

    n_bins: int
    gamma: float
    low: float = 0.0
    high: float = 1.0
    cumulative: bool = False


def soft_histogram(
    rows: Rows, offsets: Integers, bins: SoftBins, weights: Floats | None = None
) -> Rows:
    """Shape (n_bags, n_features, n_bins), in the rows' type. A NaN makes its histogram NaN."""
    return ops.soft_histogram(np.ascontiguousarray(rows), offsets, bins, weights)


def soft_histogram_backward(rows: Rows, offsets: Integers, bins: SoftBins, dh: Rows) -> Rows:
    """The gradient of ``sum(soft_histogram(rows, offsets, bins) * dh)``, shaped as the rows."""
    return ops.soft_histogram_backward(np.ascontiguousarray(rows), offsets, bins, dh)
