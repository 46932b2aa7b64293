"""The exact posterior of a small bag's class counts, when every mix is equally likely."""

import numpy as np
from scipy.special import gammaln


def count_posteriors(likelihoods):
    """For three classes: entry [j, k] is the probability that class j has k of the items."""
    size = len(likelihoods)
    ways = np.zeros((size + 1, size + 1))  # By the counts of the first two classes.
    ways[0, 0] = 1
    for first, second, third in likelihoods:
        ways = first * np.roll(ways, 1, 0) + second * np.roll(ways, 1, 1) + third * ways
    a, b = np.nonzero(ways)
    counts = np.array([a, b, size - a - b])
    mass = ways[a, b] * np.exp(gammaln(counts + 1).sum(axis=0))
    return np.array([np.bincount(own, mass, size + 1) for own in counts]) / mass.sum()
