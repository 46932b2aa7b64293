"""Draws estimates with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from priorshift._optional import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from priorshift.estimation.estimates import Estimates

_MOST_TICKS = 40
_MOST_SERIES = 20


def plot_estimates(estimates: "Estimates", ax: "Axes | None") -> "Figure":
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(figsize=(9, 4.5), layout="constrained")
    n_groups, n_classes = estimates.prevalence.shape
    classes = [1] if n_classes == 2 else list(range(n_classes))
    keys = estimates._group_columns()

    axis = next((name for name, values in keys.items() if values.dtype.kind in "Mfiu"), None)
    others = _captions([values for name, values in keys.items() if name != axis], n_groups)
    lines = list(dict.fromkeys(others))
    if axis is not None and len(lines) < n_groups and len(lines) * len(classes) <= _MOST_SERIES:
        x, series = keys[axis], _draw_bands(ax, estimates, keys[axis], others, classes)
        places = np.repeat(x[:, None], len(classes), axis=1)
    else:
        axis = ", ".join(keys)
        captions = _captions(list(keys.values()), n_groups)
        places, series = _draw_bars(ax, estimates, captions, classes)

    if (doubtful := estimates.status != "ok").any():
        shares = estimates.prevalence[doubtful][:, classes]
        series["status not ok"] = ax.scatter(places[doubtful], shares, marker="x", c="k", zorder=3)
    what = f"share of {estimates.classes[1]}" if n_classes == 2 else "share"
    if not np.isnan(estimates.low).all():
        what += f", with {100 * estimates.level:g}% interval"
    # Users' text is never read as mathematics.
    ax.set_xlabel(axis, parse_math=False)
    ax.set_ylabel(what, parse_math=False)
    ax.set_ylim(bottom=0)
    if series := {label: artist for label, artist in series.items() if label}:
        legend = ax.legend(
            series.values(),
            [""] * len(series),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=-(-len(series) // _MOST_SERIES),
            fontsize="small",
        )
        for text, label in zip(legend.get_texts(), series, strict=True):
            text.set(text=label, parse_math=False)
    figure: Any = ax.figure
    return figure


def _captions(columns: list[NDArray[Any]], count: int) -> NDArray[np.str_]:
    return np.array([", ".join(str(column[g]) for column in columns) for g in range(count)])


def _label(estimates: "Estimates", k: int, caption: str = "") -> str:
    name = str(estimates.classes[k]) if len(estimates.classes) > 2 else ""
    return ", ".join(filter(None, [caption, name]))


def _draw_bands(
    ax: "Axes", estimates: "Estimates", x: NDArray[Any], lines: NDArray[np.str_], classes: list[int]
) -> dict[str, Any]:
    series = {}
    for line in dict.fromkeys(lines):
        on = np.flatnonzero(lines == line)
        for k in classes:
            (curve,) = ax.plot(
                x[on], estimates.prevalence[on, k], marker="." if len(on) < 60 else ""
            )
            low, high = estimates.low[on, k], estimates.high[on, k]
            ax.fill_between(x[on], low, high, color=curve.get_color(), alpha=0.2, linewidth=0)
            series[_label(estimates, k, line)] = curve
    if x.dtype.kind == "M":
        dates = require("matplotlib.dates", "plot")
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return series


def _draw_bars(
    ax: "Axes", estimates: "Estimates", captions: NDArray[np.str_], classes: list[int]
) -> tuple[NDArray[Any], dict[str, Any]]:
    """Each group's classes stand side by side."""
    places = np.arange(len(captions))[:, None] + np.linspace(-0.4, 0.4, len(classes) + 2)[1:-1]
    series = {}
    for x, k in zip(places.T, classes, strict=True):
        (points,) = ax.plot(x, estimates.prevalence[:, k], "o", markersize=4)
        ax.vlines(x, estimates.low[:, k], estimates.high[:, k], colors=points.get_color())
        series[_label(estimates, k)] = points
    ticks = np.arange(0, len(captions), -(-len(captions) // _MOST_TICKS))
    crowded = sum(map(len, captions[ticks])) > 70
    ax.set_xticks(ticks, captions[ticks], rotation=90 if crowded else 0, parse_math=False)
    ax.set_xlim(-0.5, len(captions) - 0.5)
    return places, series
