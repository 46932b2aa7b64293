import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priorshift import metrics

SMOOTHED = ("rae", "nrae", "kld", "nkld")
WORKED = {"ae": 0.1, "nae": 0.125, "rae": 0.3125, "nrae": 0.125, "se": 0.01, "nmd": 0.1}
WORKED |= {"kld": 0.025732, "nkld": 0.012865}


def measure(name, true, estimate, **smoothing):
    return getattr(metrics, name)(true, estimate, **(smoothing if name in SMOOTHED else {}))


def by_the_book(name, p, e, size):
    n, eps = len(p), 1 / (2 * size)
    s, t = (p + eps) / (1 + n * eps), (e + eps) / (1 + n * eps)
    rae, kld = sum(abs(t - s) / s) / n, sum(s * np.log(s / t))
    return {
        "ae": sum(abs(e - p)) / n,
        "nae": sum(abs(e - p)) / (2 * (1 - min(p))),
        "rae": rae,
        "nrae": n * rae / (n - 1 + (1 - min(s)) / min(s)),
        "se": sum((e - p) ** 2) / n,
        "kld": kld,
        "nkld": 2 * np.exp(kld) / (1 + np.exp(kld)) - 1,
        "nmd": sum(abs(sum(e[:k]) - sum(p[:k])) for k in range(1, n)) / (n - 1),
    }[name]


@pytest.mark.parametrize("name", metrics.__all__)
def test_one_bag_gives_the_worked_value_as_a_float(name):
    value = measure(name, [0.2, 0.8], [0.3, 0.7], eps=0)
    assert type(value) is float
    assert value == pytest.approx(WORKED[name], abs=1e-6)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(seed=st.integers(0, 2**32), n_classes=st.integers(2, 9), n_bags=st.integers(1, 9))
def test_many_bags_match_the_formulas_bag_by_bag(seed, n_classes, n_bags):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 30, n_bags)
    true = rng.multinomial(sizes, np.ones(n_classes) / n_classes) / sizes[:, None]
    estimate = rng.dirichlet(np.ones(n_classes), n_bags)
    for name in metrics.__all__:
        expected = [by_the_book(name, *bag) for bag in zip(true, estimate, sizes, strict=True)]
        assert measure(name, true, estimate, bag_size=sizes) == pytest.approx(expected)
        assert not measure(name, true, true, bag_size=sizes).any()


@pytest.mark.parametrize("name", ["nae", "nrae"])
def test_normalised_errors_reach_one_at_the_worst_estimate(name):
    assert measure(name, [0.1, 0.3, 0.6], [1, 0, 0], eps=0) == pytest.approx(1)


@pytest.mark.parametrize(
    ("true", "estimate", "smoothing", "message"),
    [
        ([0.2, 0.8], [0.3, 0.7], {}, "either bag_size or eps"),
        ([0.2, 0.8], [0.3, 0.7], {"eps": 0.1, "bag_size": 5}, "not both"),
        ([0.2, 0.8], [0.3, 0.7], {"bag_size": 0}, "at least 1"),
        ([0.2, 0.8], [0.3, 0.7], {"bag_size": [5, 5]}, "one for each bag"),
        ([0, 1], [0.3, 0.7], {"eps": 0}, "true share is zero"),
        ([20, 80], [0.3, 0.7], {"eps": 0}, "percentages"),
        ([0.2, 0.8], [[0.3, 0.7], [0.3, 0.3]], {"eps": 0}, "Row 1 of estimate sums to 0.6"),
        ([0.2, 0.8], [np.nan, 1], {"eps": 0}, "NaN"),
        ([0.2, 0.8], [0.2, 0.3, 0.5], {"eps": 0}, "same classes"),
        ([[0.2, 0.8]], [[0.2, 0.8]] * 2, {"eps": 0}, "same bags"),
        (0.2, 0.3, {"eps": 0}, r"\[1 - p, p\]"),
    ],
)
def test_bad_input_is_explained(true, estimate, smoothing, message):
    with pytest.raises(ValueError, match=message):
        metrics.rae(true, estimate, **smoothing)
