"""The differentiable histogram by its definition, for one bag of shape (items, features)."""

import numpy as np
from scipy.special import expit


def _above_edges(bag, n_bins, gamma, range):
    return expit(gamma * (bag.astype(np.float64)[..., None] - np.linspace(*range, n_bins + 1)))


def histogram(bag, n_bins, gamma, range=(0, 1), cumulative=False):
    h = -np.diff(_above_edges(bag, n_bins, gamma, range)).mean(axis=0)
    return h.cumsum(axis=-1) if cumulative else h


def gradient(bag, dh, gamma, range=(0, 1), cumulative=False):
    above = _above_edges(bag, dh.shape[-1], gamma, range)
    slopes = -np.diff(gamma * above * (1 - above)) / len(bag)
    return ((slopes.cumsum(axis=-1) if cumulative else slopes) * dh).sum(axis=-1)
