import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from priorshift.backend import cpu_ops
from priorshift.ops import soft_histogram, soft_histogram_backward
from tests.reference import soft_histogram as reference

TOLERANCE = {np.float32: 2e-5, np.float64: 1e-10}


def compare_with_reference(x, offsets, n_bins, gamma, **options):
    bags = np.split(x, offsets[1:-1])
    dh = np.random.default_rng(0).normal(size=(len(bags), x.shape[1], n_bins)).astype(x.dtype)
    h = soft_histogram(x, n_bins, gamma, offsets=offsets, **options)
    dx = soft_histogram_backward(x, dh, gamma, offsets=offsets, **options)
    assert h.dtype == dx.dtype == x.dtype

    tolerance = TOLERANCE[x.dtype.type]
    expected = np.array([reference.histogram(bag, n_bins, gamma, **options) for bag in bags])
    assert_allclose(h, expected, rtol=0, atol=tolerance * expected.max())
    slopes = np.concatenate(
        [reference.gradient(*pair, gamma, **options) for pair in zip(bags, dh, strict=True)]
    )
    assert_allclose(dx, slopes, rtol=0, atol=tolerance * abs(slopes).max())


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("gamma", [0.1, 5, 150, 1000, 30_000])
@pytest.mark.parametrize(("n_features", "n_bins"), [(1, 1), (7, 2), (17, 32), (67, 45)])
def test_both_passes_follow_the_definition(dtype, gamma, n_features, n_bins):
    rng = np.random.default_rng(1)
    x = rng.uniform(-0.3, 1.3, size=(41, n_features))
    near_edges = rng.integers(n_bins + 1, size=x[::2].shape) / n_bins
    x[::2] = near_edges + rng.normal(size=near_edges.shape) / max(gamma, 1)
    for cumulative in (False, True):
        compare_with_reference(x.astype(dtype), [0, 1, 8, 41], n_bins, gamma, cumulative=cumulative)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    n_bins=st.integers(1, 300),
    steepness=st.floats(-1, 4),
    low=st.floats(-100, 100),
    width=st.floats(0.5, 100),
    dtype=st.sampled_from(list(TOLERANCE)),
)
def test_any_range_follows_the_definition(n_bins, steepness, low, width, dtype):
    rng, gamma = np.random.default_rng(2), 10**steepness / width
    edges = low + width * rng.integers(n_bins + 1, size=(30, 3)) / n_bins
    x = (edges + rng.normal(size=edges.shape) / gamma).astype(dtype)
    compare_with_reference(x, [0, 11, 30], n_bins, gamma, range=(low, low + width))


def test_a_value_on_an_edge_splits_evenly():
    assert_allclose(soft_histogram([[[0.1], [0.3], [0.5], [0.9]]], 2), [[[0.625, 0.375]]])
    assert_allclose(soft_histogram([[[0, 1]]], 2), [[[0.5, 0], [0, 0.5]]])


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("gamma", [1, 200, 1e20])
def test_values_far_outside_the_range_count_for_nothing(dtype, gamma):
    x = np.array([[[-np.inf, np.inf, -3e38, 3e38, 1e4]]], dtype)
    assert not soft_histogram(x, 32, gamma).any()
    assert not soft_histogram_backward(x, np.arange(160).reshape(1, 5, 32), gamma).any()


def test_the_layout_of_x_changes_nothing():
    x = np.random.default_rng(3).random((4, 9, 6), np.float32)
    h = soft_histogram(x)
    assert_array_equal(soft_histogram(np.asfortranarray(x)), h)
    assert_array_equal(soft_histogram(x[:, :, ::2]), h[:, ::2])
    assert_array_equal(soft_histogram(x.reshape(36, 6), offsets=[0, 9, 18, 27, 36]), h)
    assert soft_histogram(x[:0]).shape == (0, 6, 32)


def test_threads_change_nothing_in_a_large_bag_among_small_ones():
    x = np.random.default_rng(4).random((700_000, 2), np.float32)
    offsets = [*range(0, 20_000, 100), len(x)]
    dh = np.random.default_rng(5).random((200, 2, 3))
    results = []
    for n_threads in (1, 3):
        with threadpool_limits(n_threads, "priorshift"):
            h = soft_histogram(x, 3, offsets=offsets)
            results.append((h, soft_histogram_backward(x, dh, offsets=offsets)))
    for first, second in zip(*results, strict=True):
        assert_array_equal(first, second)
    large = x[offsets[-2] :]
    assert_allclose(h[-1], reference.histogram(large, 3, 1000), rtol=1e-6)
    assert_allclose(
        results[0][1][offsets[-2] :], reference.gradient(large, dh[-1], 1000), atol=1e-9
    )


def test_weights_count_repeats():
    x, repeats = np.random.default_rng(6).random((5, 3)), np.array([2, 0, 1, 3, 1])
    h = cpu_ops.soft_histogram(x, np.array([0, 5]), cpu_ops.SoftBins(4, 20.0), repeats / 8)
    assert_allclose(h[0], reference.histogram(x.repeat(repeats, axis=0), 4, 20))


@pytest.mark.parametrize("gamma", [1, 200, 1000])
def test_nan_is_located(gamma):
    x = np.full((2, 3, 4), 0.7, np.float32)
    x[1, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"x\[1, 2, 3\] is nan"):
        soft_histogram(x, gamma=gamma)
    with pytest.raises(ValueError, match=r"x\[1, 2, 3\] is nan"):
        soft_histogram_backward(x, np.ones((2, 4, 8)), gamma)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((4, 2), {}, "For one bag"),
        ((2, 0, 2), {}, "empty"),
        ((1, 4, 2), {"n_bins": 0}, "n_bins must be at least 1"),
        ((1, 4, 2), {"gamma": 0}, "gamma must be above 0"),
        ((1, 4, 2), {"range": (1, 1)}, "range must rise"),
        ((1, 4, 2), {"range": 1}, "pair"),
        ((4, 2), {"offsets": [0, 3]}, "from 0 to the number of rows"),
        ((4, 2), {"offsets": [0, 3, 3, 4]}, "Bag 1 .* is empty"),
    ],
)
def test_bad_arguments_are_explained(shape, options, message):
    with pytest.raises(ValueError, match=message):
        soft_histogram(np.zeros(shape), **options)


def test_a_bad_dh_is_explained():
    with pytest.raises(ValueError, match=r"shape \(1, 2, n_bins\)"):
        soft_histogram_backward(np.zeros((1, 4, 2)), np.zeros((1, 3, 8)))
    with pytest.raises(ValueError, match=r"dh\[0, 0, 1\] is inf"):
        soft_histogram_backward(np.zeros((1, 4, 1)), [[[0, np.inf]]])
