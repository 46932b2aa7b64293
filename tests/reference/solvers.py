"""What each solver and estimator minimises, and slow, independent ways to find the minimum."""

from itertools import pairwise

import numpy as np
from scipy import optimize, special

from priorshift.backend import parts
from tests.reference import items


def _squared_hellinger(q, u):
    return (np.sqrt(q) - np.sqrt(u)) ** 2 / 2


_BIN_LOSSES = {
    "hellinger": _squared_hellinger,
    "squared_hellinger": _squared_hellinger,
    "topsoe": lambda q, u: special.rel_entr(q, (q + u) / 2) + special.rel_entr(u, (q + u) / 2),
    "l1": lambda q, u: np.abs(q - u),
    "squared_l2": lambda q, u: (q - u) ** 2,
}


def loss_of(solver, q):
    """The solver's loss at features q, as a function of the shares. One problem only."""

    def loss(p):
        match solver:
            case parts.Quadratic(hessian, matrix, offset):
                return p @ hessian @ p / 2 - p @ (matrix @ q + offset)
            case parts.Divergence(matrix, blocks, _, name, penalty):
                sums = np.add.reduceat(_BIN_LOSSES[name](q, matrix @ p), blocks[:-1])
                return np.mean(np.sqrt(sums) if name == "hellinger" else sums) + _cost(penalty, p)
            case parts.CauchySchwarz(gram, penalty):
                return np.log(p @ gram @ p) / 2 - special.logsumexp(q, b=p) + _cost(penalty, p)
        raise NotImplementedError(solver)

    return loss


def _cost(penalty, p):
    return 0 if penalty is None else p @ penalty @ p / 2


def lowest_value(solver, q, near):
    """The least loss that another method finds, from uniform shares and from `near`."""
    loss, n = loss_of(solver, q), len(near)
    if isinstance(solver, parts.Divergence) and solver.loss == "l1" and solver.penalty is None:
        return loss(_least_absolute(solver.matrix, q))
    if n == 2:
        return lowest_on_line(loss)
    return min(
        loss(minimize(loss, start)) for start in (np.full(n, 1 / n), 0.999 * near + 0.001 / n)
    )


def minimize(loss, start):
    result = optimize.minimize(
        lambda p: loss(np.maximum(p, 1e-300)),
        start,
        method="SLSQP",
        bounds=[(0, 1)] * len(start),
        constraints=optimize.LinearConstraint(np.ones(len(start)), 1, 1),
        options={"ftol": 1e-14, "maxiter": 100},
    )
    return result.x.clip(0) / result.x.clip(0).sum()


def lowest_on_line(loss):
    """Two classes: the least value on ever finer grids."""
    low, high = 0, 1
    for n_points in (201, 21, 21, 21, 21, 21):
        grid = np.linspace(low, high, n_points)
        values = [loss(np.array([1 - a, a])) for a in grid]
        best = int(np.argmin(values))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, n_points - 1)]
    return values[best]


def _least_absolute(matrix, q):
    m, n = matrix.shape
    equalities = np.block([[matrix, np.eye(m), -np.eye(m)], [np.ones(n), np.zeros(2 * m)]])
    result = optimize.linprog(np.r_[np.zeros(n), np.ones(2 * m)], A_eq=equalities, b_eq=np.r_[q, 1])
    return result.x[:n].clip(0)


def problems_of(solver):
    """Each of a `Divergence`'s problems as a solver of its own, with its slice of the features."""
    for first, last in pairwise(solver.problems):
        cuts = solver.blocks[first : last + 1]
        rows = slice(cuts[0], cuts[-1])
        whole = np.array([0, last - first])
        yield parts.Divergence(solver.matrix[rows], cuts - cuts[0], whole, solver.loss, None), rows


def posterior_mode(likelihoods, weights, strength):
    """By damped Newton steps on a prior that weakens gradually; and the ratios' mean squares."""
    weights, n = weights / weights.sum(), likelihoods.shape[1]
    p = np.full(n, 1 / n)
    for s in np.geomspace(max(strength, 1), strength, 30):
        for _ in range(100):
            # Steps are relative to the shares, and the loss's own term keeps their sum at one.
            posteriors = likelihoods * p / (likelihoods @ p)[:, None]
            gradient = weights @ posteriors + s - (1 + n * s) * p
            step = np.linalg.solve((posteriors.T * weights) @ posteriors + s * np.eye(n), gradient)
            p = p * (1 + step / max(1, 2 * np.abs(step).max()))
            if np.abs(step).max() < 1e-5:
                break
    return p, weights @ (likelihoods / (likelihoods @ p)[:, None]) ** 2


def likelihood_gap(likelihoods, p, weights=None, penalty=None):
    """A bound on how far the mean log-likelihood at p is below its maximum."""
    kept = slice(None) if weights is None else weights > 0
    ratios = likelihoods[kept] / (likelihoods[kept] @ p)[:, None]
    slopes = np.average(ratios, axis=0, weights=None if weights is None else weights[kept])
    if penalty is not None:
        slopes = slopes - penalty @ p
    return slopes.max() - slopes @ p


def cdf_area(estimator, scores, weights=None):
    """`CdfMatching`'s loss for one bag, as a function of the shares."""
    knots = np.union1d(estimator.points, scores)
    bag = np.average(scores[:, None] <= knots, axis=0, weights=weights)
    classes = np.vstack([[0, 0], estimator.cdfs])[np.searchsorted(estimator.points, knots, "right")]
    return lambda p: np.abs(classes @ p - bag)[:-1] @ np.diff(knots)


def excess(estimator, rows, p, weights=None):
    """How far p's loss is above the estimator's minimum for this bag, at most."""
    x = items.transform(estimator.steps, rows)
    match estimator:
        case parts.Likelihood(penalty=penalty):
            return likelihood_gap(x, p, weights, penalty)
        case parts.CdfMatching(column=column):
            area = cdf_area(estimator, x[:, column], weights)
            return area(p) - lowest_on_line(area)
        case parts.Matching(_, pooling, solver):
            q = items.pool(pooling, x, weights)
            return loss_of(solver, q)(p) - lowest_value(solver, q, p)
    raise NotImplementedError(estimator)
