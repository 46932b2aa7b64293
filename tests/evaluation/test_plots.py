import numpy as np
import pytest
from matplotlib.figure import Figure

import priorshift as ps

MATH = r"$\nonsense{$"


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def biased():
    """It reports 0.2 + 0.6 p for a true positive share of p."""
    q = ps.PCC(ps.Scores(prior=[0.75, 0.25])).fit([0.2, 0.8], [0, 1])
    return ps.evaluate(q, [0.2, 0.8], [0, 1], ps.APP(20))


def test_the_diagonal_plot_shows_estimate_against_truth(biased, ax):
    true, estimated = biased.plot_diagonal(ax=ax).lines[0].get_data()
    assert (true.min(), len(true)) == (0, 21)
    assert estimated == pytest.approx(0.2 + 0.6 * true)


def test_shift_is_measured_from_the_training_mix_or_a_given_one(biased, ax):
    assert biased.plot_shift(n_bins=100, ax=ax).lines[0].get_xdata().max() == pytest.approx(0.75)
    assert "training mix" in ax.get_xlabel()
    shift, error = biased.plot_shift(reference=[0.5, 0.5], ax=ax).lines[1].get_data()
    assert error == pytest.approx(0.4 * shift)


def test_bias_is_estimate_minus_truth(ax):
    q = ps.PCC("precomputed").fit([0.2, 0.8], [0, 1])
    bias = ps.evaluate(q, [[0.8]], [[0.5, 0.5]]).plot_bias(ax=ax).lines[0].get_xdata()
    assert bias == pytest.approx([-0.3, 0.3])


@pytest.mark.parametrize("plot", ["plot_diagonal", "plot_shift", "plot_bias"])
def test_names_are_drawn_as_written(plot, ax):
    y = ["#", MATH]
    q = ps.CC("precomputed").fit(np.eye(2), y)
    getattr(ps.compare({MATH: q, "_hidden": q}, np.eye(2), y, ps.UPP(5)), plot)(ax=ax)
    ax.figure.draw_without_rendering()  # Mathtext would fail to parse here.
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [MATH, "_hidden"]


def test_with_many_classes_the_diagonal_plot_asks_which(train, pool, ax):
    with pytest.raises(ValueError, match="one of 'a', 'b', 'c'"):
        ps.evaluate(ps.CC().fit(*train), *pool, ps.UPP(5)).plot_diagonal(ax=ax)
