"""The structural SVM's losses and constraint search, by brute force."""

import numpy as np


def loss_grid(loss, P, N, beta=1.0):
    """The loss with i false negatives and j false positives, as (P + 1, N + 1)."""
    i, j = np.meshgrid(np.arange(P + 1), np.arange(N + 1), indexing="ij")
    T = P + N
    t, e = (P + 0.5) / (T + 1), (P - i + j + 0.5) / (T + 1)
    kld = t * np.log(t / e) + (1 - t) * np.log((1 - t) / (1 - e))
    recall, balance = 1 - i / P, 1 - abs(i - j) / max(P, N)
    below = beta**2 * recall + balance
    q = (1 + beta**2) * recall * balance / np.where(below > 0, below, np.inf)
    return {
        "kld": 100 * kld,
        "nkld": 100 * np.tanh(kld / 2),
        "ae": 100 * abs(i - j) / T,
        "rae": 50 * abs(i - j) * (1 / (P + 0.5) + 1 / (N + 0.5)),
        "q": 100 * (1 - q),
    }[loss]


def violations(loss, positives, negatives, beta=1.0):
    """For each (i, j), the loss less the cost of flipping the items of least margin."""
    scale = 100 / (len(positives) + len(negatives))
    A, B = (scale * np.cumsum([0, *np.sort(margins)]) for margins in (positives, negatives))
    return loss_grid(loss, len(positives), len(negatives), beta) - A[:, None] - B
