"""Seeded synthetic data: Gaussian classes, and the exact posteriors for them."""

import numpy as np
from scipy.special import softmax


def labels_for(counts):
    return np.repeat(np.arange(len(counts)), counts)


def features_for(y, n_classes, rng, separation=2.5):
    """Class j's items scatter about the j-th axis, at this distance from the origin."""
    return separation * np.eye(n_classes)[y] + rng.standard_normal((len(y), n_classes))


def scores_for(y, n_classes, rng, separation=2.5):
    """Probabilities that are calibrated for equal class shares."""
    return softmax(separation * features_for(y, n_classes, rng, separation), axis=1)
