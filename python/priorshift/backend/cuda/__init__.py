"""The CUDA backend: the functions of `backend.cpu`, on the current device and stream.

Rows may be on the host or on that device; everything else, results included, is on the host. CuPy
is imported on first use.
"""

from collections.abc import Sequence

import numpy as np

from priorshift._typing import Floats, Rows
from priorshift.backend import cpu, parts
from priorshift.backend.batch import Bags, Solution, Status
from priorshift.backend.cuda.items import Items
from priorshift.backend.cuda.mixture import maximize_likelihoods
from priorshift.backend.cuda.pooling import pool_runs
from priorshift.backend.cuda.runtime import no_device_version

__all__ = ["estimate", "no_device_version", "pool", "posterior_mode", "solve", "transform"]


def transform(steps: parts.Steps, rows: Rows) -> Floats:
    """Every row after the steps."""
    items = Items(steps, Bags(rows))
    result = np.empty((len(rows), items.width))
    for piece in items.pieces(slice(0, 1)):
        result[piece] = items.copy(piece, np.float64).get(order="A")
    return result


def pool(steps: parts.Steps, pooling: parts.Pooling, bags: Bags) -> Floats:
    """Each bag's features, as (n_bags, n_features)."""
    return np.concatenate(list(pool_runs(Items(steps, bags), pooling)))


def solve(solver: parts.Solver, features: Floats) -> Solution:
    """The shares for features that are already pooled. These are few, so the CPU solves them."""
    return cpu.solve(solver, features)


def estimate(estimator: parts.Estimator, bags: Bags) -> Solution:
    """Each bag's shares."""
    if isinstance(estimator, parts.Matching):
        runs = pool_runs(Items(estimator.steps, bags), estimator.pooling)
        return _joined([solve(estimator.solver, features) for features in runs])
    if isinstance(estimator, parts.Likelihood):
        items = Items(estimator.steps, bags)
        answers = maximize_likelihoods(items, estimator.n_classes, estimator.penalty)
        return _joined([solution for solution, _ in answers])
    raise no_device_version(estimator)


def posterior_mode(
    steps: parts.Steps, n_classes: int, bags: Bags, strengths: Floats
) -> tuple[Solution, Floats]:
    """Each bag's likeliest shares under a symmetric Dirichlet prior, and their curvatures."""
    answers = maximize_likelihoods(Items(steps, bags), n_classes, strengths=strengths)
    solutions, squares = zip(*answers, strict=True)
    return _joined(solutions), np.concatenate(squares)


def _joined(solutions: Sequence[Solution]) -> Solution:
    status = np.concatenate(
        [np.zeros(len(shares), np.uint8) if codes is None else codes for shares, codes in solutions]
    )
    shares = np.concatenate([solution.shares for solution in solutions])
    return Solution(shares, None if (status == Status.OK).all() else status)
