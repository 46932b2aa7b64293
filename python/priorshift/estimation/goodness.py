"""A test of whether any mixture of the audit's classes explains a bag's scores.

Scores fall into cells, by their likeliest class and its probability. If only the class mix has
shifted, the bag's cell shares are a mixture of the classes', up to the sampling error of the bag
and of the audit. A chi-squared statistic measures what the best mixture leaves over.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from priorshift._typing import Floats, Integers
from priorshift.backend import cpu, parts
from priorshift.backend.batch import Bags
from priorshift.backend.grouping import Winner
from priorshift.inputs.audit import Audit

_FALSE_ALARM_RATE = 0.005
_LEAST_ITEMS_IN_CELL = 15
# How much closer than this a probability is to 0 or 1 changes whenever a classifier is retrained.
_SATURATED = 1e-4
_ITERATIONS = 100


@parts.record
class GoodnessOfFit:
    """``steps`` and ``cells`` take rows to cell shares; ``matrix`` has a column for each class."""

    steps: parts.Steps
    cells: parts.Intervals
    matrix: Floats
    audit_sizes: Integers

    @staticmethod
    def fit(audit: Audit) -> "GoodnessOfFit":
        """From an audit whose values are probabilities."""
        n, sizes = audit.n_classes, audit.labels.counts
        balanced = 1 / sizes[audit.labels.codes]
        most = max(2, int(np.mean(np.minimum(sizes, 1000)) // _LEAST_ITEMS_IN_CELL))
        unsaturated = audit.values.clip(_SATURATED, 1 - _SATURATED)
        if n == 2:
            column, edges = 1, _quantiles(unsaturated[:, 1], balanced, min(2 * most, 8))
        else:
            # Against each class's usual probability, so that a rare class can still be likeliest.
            winner = Winner(1 / np.maximum(balanced @ audit.values, 1e-12))
            audit, winners = audit.then(winner), cpu.transform((winner,), unsaturated)[:, 0]
            column, edges = 0, np.arange(1.0, n)
            for j in np.unique(winners.astype(int)):
                won = winners.astype(int) == j
                edges = np.union1d(edges, _quantiles(winners[won], balanced[won], min(most, 3)))
        lows, highs = np.append(-np.inf, edges), np.append(edges, np.inf)
        cells = parts.Intervals(audit.values.shape[1], np.full(len(lows), column), lows, highs)
        # A refit moves the cells' shares about as much as drawing the audit again would.
        worth = np.maximum(sizes // (1 + audit.n_refits), 1)
        return GoodnessOfFit(audit.steps, cells, audit.class_features(cells), worth)

    def pool(self, bags: Bags) -> Floats:
        return cpu.pool(self.steps, self.cells, bags)

    def rejects(self, observed: Floats, shares: Floats, sizes: Floats) -> NDArray[np.bool_]:
        """For each bag's cell shares, whether no mixture fits. ``shares`` start the search."""
        n_cells, n = self.matrix.shape
        limits = chdtri(np.maximum(n_cells - np.arange(n + 1), 1), _FALSE_ALARM_RATE)
        suspects, p, m = np.arange(len(sizes)), shares + 0.01 / n, sizes[:, None]
        for _ in range(_ITERATIONS):
            # One mixture that fits is enough, and for most bags the method's own answer is one.
            unfit = self._statistic(observed, p, m) > limits[n]
            suspects, observed, p, m = suspects[unfit], observed[unfit], p[unfit], m[unfit]
            if len(suspects) == 0:
                break
            p = self._improved(observed, p, m)
        rejected = np.zeros(len(sizes), np.bool_)
        rejected[suspects] = self._statistic(observed, p, m) > limits[np.sum(p > 0.01 / n, axis=1)]
        return rejected

    def _statistic(self, observed: Floats, p: Floats, m: Floats) -> Floats:
        expected, variance = self._moments(observed, p, m)
        return np.sum((observed - expected) ** 2 / variance, axis=1)

    def _improved(self, observed: Floats, p: Floats, m: Floats) -> Floats:
        """A multiplicative step of weighted, non-negative least squares."""
        expected, variance = self._moments(observed, p, m)
        ratio = ((observed / variance) @ self.matrix) / ((expected / variance) @ self.matrix)
        return np.maximum(p * ratio, 1e-12)

    def _moments(self, observed: Floats, p: Floats, m: Floats) -> tuple[Floats, Floats]:
        """The cell shares of bags of size m at mix p, and the variances of their errors."""
        expected = p @ self.matrix.T
        # A cell where the audit saw none of a class may still hold some.
        in_audit = (self.matrix + 0.5 / self.audit_sizes) / self.audit_sizes
        # Averaging with the observed keeps one item in a rare cell from counting as proof.
        return expected, (observed + expected) / (2 * m) + p**2 @ in_audit.T + 1e-300


def _quantiles(values: Floats, weights: Floats, n_cells: int) -> Floats:
    """Edges that cut the values into about equal weights, never through a run of ties."""
    distinct, which = np.unique(values, return_inverse=True)
    below = np.cumsum(np.bincount(which, weights))[:-1] / weights.sum()
    if len(below) == 0:
        return np.zeros(0)
    cuts = np.unique([np.abs(below - k / n_cells).argmin() for k in range(1, n_cells)])
    return (distinct[cuts] + distinct[cuts + 1]) / 2
