"""Groups of every type, and the result's conversions."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import priorshift as ps

SCORES = np.array([0.9, 0.1, 0.5, 0.8, 0.3, 0.2])
PATTERN = [2, 0, 1, 2, 1, 0]
DAYS = [dt.date(2025, 1, day) for day in (1, 5, 9)]


@pytest.fixture
def quantifier():
    return ps.PACC(ps.Scores(positive="$fraud")).fit(
        [0.1, 0.2, 0.8, 0.9] * 25, ["ok", "ok", "$fraud", "$fraud"] * 25
    )


@pytest.mark.parametrize(
    "container", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array], ids=str
)
@pytest.mark.parametrize(
    "values",
    [[0, 1, 2], [-7, 3, 4], [-(2**62), 0, 2**62], [-0.5, 0.0, 1.5], ["007", "NA", "Zürich"], DAYS],
    ids=str,
)
def test_groups_of_any_type_come_back_sorted(quantifier, container, values):
    r = quantifier.estimate(SCORES, container([values[k] for k in PATTERN]))
    assert r.groups.tolist() == values
    assert r.n.tolist() == [2, 2, 2]
    assert_allclose(
        r.prevalence, [quantifier.predict(SCORES[np.equal(PATTERN, k)]) for k in range(3)]
    )


@pytest.mark.parametrize(
    "groups",
    [
        ["b", None, "a", "b", "a", None],
        pd.Series(["b", np.nan, "a", "b", "a", None], dtype="category"),
        pl.Series(["b", None, "a", "b", "a", None], dtype=pl.Categorical),
        pa.chunked_array(
            [pa.array(part).dictionary_encode() for part in (["b", None, "a"], ["a", "b", None])]
        ),
        pd.array([2, None, 1, 2, 1, None]),
        np.array([-0.0, np.nan, -1.0, 0.0, -1.0, np.nan]),
    ],
)
def test_missing_groups_form_the_last_group(quantifier, groups):
    r = quantifier.estimate(SCORES, groups)
    assert r.n.tolist() == [2, 2, 2]
    assert r.groups[-1] is None


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_several_columns_group_together(quantifier, container):
    r = quantifier.estimate(SCORES, container({"day": [2, 1, 1, 2, 2, 1], "class": list("xyxxyy")}))
    assert r.groups.tolist() == [(1, "x"), (1, "y"), (2, "x"), (2, "y")]
    assert r.n.tolist() == [1, 2, 2, 1]
    frame = r.to_pandas()
    assert list(frame) == [
        "day",
        "group_class",
        "class",
        "prevalence",
        "low",
        "high",
        "n",
        "status",
    ]
    assert frame["class"].tolist() == ["$fraud", "ok"] * 4
    assert frame["day"].tolist() == [1] * 4 + [2] * 4
    assert_allclose(frame["high"], r.high.ravel())


def test_a_time_zone_survives(quantifier):
    times = pd.Series(
        pd.to_datetime([DAYS[k] for k in PATTERN]).tz_localize("Asia/Tokyo"), name="at"
    )
    assert quantifier.estimate(SCORES, times).to_pandas()["at"].iloc[0] == times.min()


def test_a_bad_row_is_named_by_its_place_before_grouping(quantifier):
    scores = np.where(np.arange(6) == 4, np.nan, SCORES)
    for call in (quantifier.estimate, quantifier.summarize):
        with pytest.raises(ValueError, match="row 4"):
            call(scores, PATTERN, sample_weight=[0, 1, 1, 1, 1, 1])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("day", "value for each row"),
        ([1, 2], "2 values"),
        ([1, "a"] * 3, "one type"),
        ({}, "no col"),
    ],
)
def test_bad_groups_are_explained(quantifier, groups, message):
    with pytest.raises((TypeError, ValueError), match=message):
        quantifier.estimate(SCORES, groups)


def test_no_items_are_refused(quantifier):
    with pytest.raises(ValueError, match="empty"):
        quantifier.estimate([], [])


def test_a_long_result_prints_its_ends(quantifier):
    lines = repr(quantifier.estimate(np.full(500, 0.2), np.arange(500))).splitlines()
    assert len(lines) < 30
    assert lines[-2].startswith("499")
    assert lines[-1].startswith("500 group(s)")


@pytest.mark.parametrize("axis", [[DAYS[k] for k in PATTERN], [f"${k}\\x$" for k in PATTERN]])
def test_the_plot_shows_every_share_and_keeps_text_as_text(quantifier, axis):
    r = quantifier.estimate(SCORES, {"$\\bad$": axis, "site": ["_a $\\bad$"] * 6})
    ax = Figure().subplots()
    r.plot(ax).savefig(io.BytesIO(), format="png")
    assert_allclose(ax.lines[0].get_ydata(), r.prevalence[:, 1])
    assert ax.get_xlabel().startswith("$\\bad$")
