from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from priorshift.backend import cpu_ops
from priorshift.backend.cpu_ops import SoftBins
from priorshift.backend.cuda import ops
from tests.reference import soft_histogram as reference

OFFSETS = np.cumsum([0, 1, 5, 131])
BINS = [
    SoftBins(32, 1000.0),
    SoftBins(1, 5.0, -1.0, 2.0),
    SoftBins(7, 0.01, cumulative=True),
    SoftBins(70, 60.0, 0.2, 0.9, cumulative=True),
    SoftBins(4, 1e30),
]


def assert_close(found, expected, dtype):
    assert found.dtype == dtype
    assert_allclose(found, expected, 0, (2e-6 if dtype == "f4" else 1e-11) * np.abs(expected).max())


@pytest.mark.parametrize("bins", BINS, ids=lambda bins: f"{bins.n_bins} bins")
@pytest.mark.parametrize(("n_features", "dtype"), [(1, "f4"), (3, "f8"), (37, "f4")])
def test_both_directions_match_the_reference(cupy, bins, n_features, dtype):
    rng = np.random.default_rng(n_features)
    x = rng.uniform(-0.2, 1.2, (OFFSETS[-1], n_features)).astype(dtype)
    x[3:6, 0] = 0, 0.5, 1
    dh = rng.normal(size=(3, n_features, bins.n_bins)).astype(dtype)
    bags = [x[first:last] for first, last in pairwise(OFFSETS)]
    settings = bins.gamma, (bins.low, bins.high), bins.cumulative

    h = ops.soft_histogram(cupy.asarray(x), OFFSETS, bins)
    assert_close(h.get(), [reference.histogram(bag, bins.n_bins, *settings) for bag in bags], dtype)
    dx = ops.soft_histogram_backward(cupy.asarray(x.T).T, OFFSETS, bins, cupy.asarray(dh))
    expected = [reference.gradient(bag, own, *settings) for bag, own in zip(bags, dh, strict=True)]
    assert_close(dx.get(), np.concatenate(expected), dtype)


def test_weights_count_as_on_the_cpu(cupy):
    rng = np.random.default_rng(0)
    x, weights = rng.random((OFFSETS[-1], 33)), rng.random(OFFSETS[-1])
    h = ops.soft_histogram(cupy.asarray(x), OFFSETS, BINS[0], weights)
    assert_close(h.get(), cpu_ops.soft_histogram(x, OFFSETS, BINS[0], weights), "f8")


def test_a_nan_spoils_its_own_histogram_and_an_infinity_is_out_of_range(cupy):
    x, bins = np.full((OFFSETS[-1], 3), 0.5), SoftBins(40, 100.0)
    x[2, 1], x[9, 2], x[10, 0] = np.nan, np.inf, -np.inf
    dh = np.random.default_rng(0).random((3, 3, 40))
    h = ops.soft_histogram(cupy.asarray(x), OFFSETS, bins).get()
    assert_allclose(h, cpu_ops.soft_histogram(x, OFFSETS, bins), 0, 1e-13)
    assert np.isnan(h).sum() == 40
    dx = ops.soft_histogram_backward(cupy.asarray(x), OFFSETS, bins, cupy.asarray(dh)).get()
    assert_array_equal(np.isnan(dx), np.isnan(x))
    assert dx[9, 2] == dx[10, 0] == 0


def test_the_ops_never_wait_for_the_card(emulated):
    x = emulated.asarray(np.ones((OFFSETS[-1], 2)))
    ops.soft_histogram_backward(x, OFFSETS, BINS[2], ops.soft_histogram(x, OFFSETS, BINS[2]))
    assert emulated.waits == 0
