"""The ReadMe family's formulas, written plainly."""

from itertools import combinations

import numpy as np
from scipy.optimize import nnls


def simplex_least_squares(matrix, target):
    """On the simplex the residual is linear in p, so a non-negative solution can be rescaled."""
    system = np.vstack([matrix - target[:, None], np.ones(matrix.shape[1])])
    u, _ = nnls(system, np.eye(len(system))[-1])
    return u / u.sum()


def readme2_objective(weights, batch):
    """For one map, and a batch of shape (n_items, n_classes, n_features)."""
    z = batch @ weights
    z = z / (1 + np.abs(z))
    z = (z - z.mean(axis=(0, 1))) / np.sqrt(z.var(axis=(0, 1)) + 1e-6)
    means = z.mean(axis=0)
    d = np.array([np.minimum(np.abs(a - b), 1.5) for a, b in combinations(means, 2)])
    r = [np.minimum(np.abs(a - b), 1.5) for a, b in combinations(d.T, 2)]
    s = np.minimum(np.abs(z - means).mean(axis=0), 1)
    return d.mean() + np.mean(r) + 0.01 * np.log(s.min(axis=0) + 0.001).mean()


def readme2_repeat(bag, drawn, uniforms):
    """One repeat of the matching estimator; ``drawn`` is (n_classes, 20, width)."""
    n_classes, n_drawn, _ = drawn.shape
    scale = np.maximum(bag.std(axis=0), drawn.std(axis=(0, 1)))
    bag, drawn = (bag - bag.mean(axis=0)) / scale, (drawn - bag.mean(axis=0)) / scale
    distances = np.linalg.norm(bag[:, None] - np.concatenate(drawn), axis=2)
    nearest = np.sort(np.argsort(distances, axis=1)[:, :3], axis=None)
    matches = [nearest[nearest // n_drawn == j] % n_drawn for j in range(n_classes)]
    matches = [own if len(set(own)) >= 8 else np.arange(8) for own in matches]
    answers = []
    for row in uniforms:
        picks = [own[(row * len(own)).astype(int)] for own in matches]
        matrix = np.array([drawn[j, own].mean(axis=0) for j, own in enumerate(picks)]).T
        matrix[(matrix > 0).all(axis=1) | (matrix < 0).all(axis=1)] = 0
        answers.append(simplex_least_squares(matrix, np.zeros(len(matrix))))
    return np.mean(answers, axis=0)
