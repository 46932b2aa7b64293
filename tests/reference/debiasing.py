"""The unbiased estimate behind the intervals, item by item."""

import numpy as np


def debias(audit, labels, bag, weights, mixes):
    reference, a, b = mixes
    n = len(reference)
    features = audit / (audit @ reference)[:, None]
    inverse = np.linalg.inv([features[labels == j].mean(axis=0) for j in range(n)])
    variances = np.array([(features[labels == j] @ inverse).var(axis=0) for j in range(n)])
    others = variances * (1 - np.eye(n))
    estimate = np.average(bag / (bag @ reference)[:, None] @ inverse, axis=0, weights=weights)
    return np.array([estimate, np.diag(variances), a @ others, b @ others])
