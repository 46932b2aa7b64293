from fractions import Fraction
from statistics import median

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import priorshift as ps

SCORES = st.lists(st.integers(-4, 4), min_size=1, max_size=12)


@pytest.mark.parametrize(
    ("method", "expected"),
    [(ps.T50, 0.4), (ps.TX, 0.3), (ps.MAX, 0.2), (ps.MS, 0.2), (ps.MS2, 0.3)],
)
def test_the_worked_example(method, expected):
    q = method("precomputed").fit([0.9, 0.8, 0.6, 0.3, 0.7, 0.4, 0.2, 0.1], [1] * 4 + [0] * 4)
    assert_allclose(q.predict([0.85, 0.65, 0.35, 0.25, 0.15])[1], expected)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(SCORES, SCORES, SCORES)
def test_ties_are_settled_as_in_exact_arithmetic(negatives, positives, bag):
    def flagged(scores, t):
        return Fraction(sum(score >= t for score in scores), len(scores))

    rates = {t: (flagged(positives, t), flagged(negatives, t)) for t in negatives + positives}
    gain = {t: tpr - fpr for t, (tpr, fpr) in rates.items() if tpr > fpr}
    strong = [t for t in gain if gain[t] > 0.25]
    assume(strong)

    def best(cost):
        return [min(gain, key=lambda t: (cost(*rates[t]), -gain[t], t))]

    for method, chosen in {
        ps.T50: best(lambda tpr, fpr: abs(2 * tpr - 1)),
        ps.TX: best(lambda tpr, fpr: abs(tpr + fpr - 1)),
        ps.MAX: best(lambda tpr, fpr: fpr - tpr),
        ps.MS: gain,
        ps.MS2: strong,
    }.items():
        expected = median(
            np.clip(float((flagged(bag, t) - rates[t][1]) / gain[t]), 0, 1) for t in chosen
        )
        y = [0] * len(negatives) + [1] * len(positives)
        q = method(ps.Scores("margin")).fit(negatives + positives, y)
        assert_allclose(q.predict(bag)[1], expected, atol=1e-12)


def test_ms2_falls_back_on_ms():
    scores, y = [0.1, 0.3, 0.5, 0.7, 0.2, 0.4, 0.6, 0.8], [0] * 4 + [1] * 4
    expected = ps.MS("precomputed").fit(scores, y).predict(scores[2:])
    with pytest.warns(ps.QuantificationWarning, match="fell back"):
        assert_allclose(ps.MS2("precomputed").fit(scores, y).predict(scores[2:]), expected)


def test_without_a_candidate_the_answer_is_the_count():
    q = ps.MAX("precomputed").fit([0.9, 0.1], [0, 1])
    with pytest.warns(ps.QuantificationWarning, match="uncorrected count"):
        assert_allclose(q.predict([0.9, 0.2, 0.2, 0.2]), [0.75, 0.25])
