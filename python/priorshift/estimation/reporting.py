"""From grouped rows, or from their summary, to shares with intervals and a status.

An estimate needs three things of each group: what the model solves for, what the interval is built
from, and the cell shares that test the fit. Each is a mean over items, which a summary holds as a
sum, except where a method needs the rows themselves.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorshift._typing import Floats
from priorshift.backend import cpu, parts
from priorshift.backend.batch import Bags, InvalidRowError, Solution, Status
from priorshift.estimation import models, sketch
from priorshift.estimation.estimates import Estimates
from priorshift.estimation.summaries import Chunk, Summary, Sums, keep_rows, kept_bags
from priorshift.estimation.uncertainty import Uncertainty
from priorshift.inputs.errors import warn
from priorshift.inputs.grouped import GroupedRows
from priorshift.inputs.groups import Keys

_SKETCH_LIKELIHOOD = parts.Likelihood((), 2, None)


class Reporter:
    """Summarises and estimates for one fitted quantifier."""

    def __init__(
        self,
        classes: NDArray[Any],
        model: models.Model,
        doubt: models.Doubt | None,
        uncertainty: Uncertainty | None,
    ) -> None:
        self._classes = classes
        self._model = model
        self._doubt = doubt
        self._uncertainty = uncertainty

    def estimate_rows(self, groups: GroupedRows, level: float) -> Estimates:
        bags = groups.bags
        solution = models.solve(self._model, bags)
        # With the rows at hand, a sketch of each group would only cost memory.
        scores = None if self._is_sketched else self._pool_scores(bags)
        cells = self._pool_cells(bags)
        return self._report(groups.keys, groups.sizes, solution, bags, scores, cells, level)

    def summarize(self, groups: GroupedRows) -> Summary:
        bags, sizes = groups.bags, groups.sizes
        if len(sizes) == 0:
            return Summary(self._fingerprint, groups.keys, sizes, (), ())
        features, scores, cells = (
            self._pool_features(bags),
            self._pool_scores(bags),
            self._pool_cells(bags),
        )
        chunks: tuple[Chunk, ...] = ()
        if features is None and not self._solves_from_scores:
            # A bad row must be named now, so something has to read every column.
            if self._uncertainty is None or self._uncertainty.n_columns is not None:
                models.solve(self._model, bags)
            chunks = (keep_rows(bags, sizes),)
        in_logs = isinstance(getattr(self._model, "pooling", None), parts.LogMeanExp)
        sums = tuple(
            None if means is None else Sums.of(means, sizes, logs)
            for means, logs in [(features, in_logs), (scores, False), (cells, False)]
        )
        return Summary(self._fingerprint, groups.keys, sizes, sums, chunks)

    def estimate_summary(self, summary: Summary, level: float) -> Estimates:
        if summary._model != self._fingerprint:
            raise ValueError(
                "The summary was made by another model. Estimate with the fitted quantifier that "
                "summarised the items."
            )
        sizes = summary._sizes
        if len(sizes) == 0:
            raise ValueError("The summary is empty, so it has no class shares.")
        features, scores, cells = (sums and sums.means(sizes) for sums in summary._sums)
        if summary._chunks:
            bags = kept_bags(summary._chunks)
            try:
                solution = models.solve(self._model, bags)
            except InvalidRowError:
                raise ValueError(
                    "The summary holds rows that its model refuses: it was altered."
                ) from None
        else:
            bags, solution = None, self._solve_pooled(scores if features is None else features)
        return self._report(summary._keys, sizes, solution, bags, scores, cells, level)

    @property
    def _is_sketched(self) -> bool:
        return isinstance(self._model, parts.Likelihood) and len(self._classes) == 2

    @property
    def _solves_from_scores(self) -> bool:
        """Whether what is pooled for the interval is just what the model needs, too."""
        model = self._model
        is_mean = isinstance(model, parts.Matching) and isinstance(model.pooling, parts.Mean)
        if self._uncertainty is None or not (is_mean or self._is_sketched):
            return False
        return self._uncertainty.intervals.steps == getattr(model, "steps", None)

    def _pool_features(self, bags: Bags) -> Floats | None:
        model: Any = self._model
        if self._solves_from_scores:
            return None
        if isinstance(model, parts.Matching):
            return cpu.pool(model.steps, model.pooling, bags)
        if self._is_sketched:
            return sketch.sketch(model.steps, bags)
        return model.pool(bags) if hasattr(model, "solve_pooled") else None

    def _solve_pooled(self, features: Any) -> Solution:
        model: Any = self._model
        if isinstance(model, parts.Matching):
            return cpu.solve(model.solver, features)
        if self._is_sketched:
            return cpu.estimate(_SKETCH_LIKELIHOOD, sketch.stand_ins(features))
        return model.solve_pooled(features)

    def _pool_scores(self, bags: Bags) -> Floats | None:
        if self._uncertainty is None:
            return None
        intervals, bags = self._uncertainty.intervals, self._uncertainty.scores_in(bags)
        if not intervals.adaptive:
            return cpu.pool(intervals.steps, parts.Mean(len(self._classes)), bags)
        return sketch.sketch(intervals.steps, bags) if self._is_sketched else None

    def _pool_cells(self, bags: Bags) -> Floats | None:
        if self._uncertainty is None:
            return None
        return self._uncertainty.goodness.pool(self._uncertainty.scores_in(bags))

    def _report(
        self,
        keys: Keys | None,
        sizes: Floats,
        solution: Solution,
        bags: Bags | None,
        scores: Floats | None,
        cells: Floats | None,
        level: float,
    ) -> Estimates:
        shares = solution.shares
        status = np.zeros(len(sizes), np.uint8) if solution.status is None else solution.status
        if self._doubt is not None:
            models.warn_of_doubts(Solution(shares, None), self._doubt)
            status[status != Status.NOT_IDENTIFIABLE] = self._doubt.status

        if self._uncertainty is None or cells is None:
            warn(
                "This quantifier has no checked interval, so low and high are NaN and the fit is "
                "not tested. Intervals need a classifier's held-out scores: use a method such as "
                "PACC or EMQ, with cv set."
            )
            low, high = np.full_like(shares, np.nan), np.full_like(shares, np.nan)
        else:
            intervals = self._uncertainty.intervals
            if scores is None:
                assert bags is not None
                steps, bags = intervals.steps, self._uncertainty.scores_in(bags)
            elif intervals.adaptive:
                steps, bags = (), sketch.stand_ins(scores)
            else:
                steps, bags = (), Bags(scores, np.arange(len(scores) + 1))
            low, high, unbounded = intervals.bounds(steps, bags, shares, sizes, level)
            status[unbounded] = Status.NOT_IDENTIFIABLE
            poor_fit = self._uncertainty.goodness.rejects(cells, shares, sizes)
            status[poor_fit & (status != Status.NOT_IDENTIFIABLE)] = Status.POOR_FIT

        unknown = status == Status.NOT_IDENTIFIABLE
        low[unknown], high[unknown] = 0, 1
        return Estimates._of(keys, self._classes, sizes, status, shares, low, high, level)

    @cached_property
    def _fingerprint(self) -> str:
        """A hash of the fitted values alone, so that it survives a trip through a model file."""
        digest = hashlib.sha256(repr(self._classes.tolist()).encode())
        for data in _fitted_values((self._model, self._uncertainty)):
            digest.update(data)
        return digest.hexdigest()[:32]


def _fitted_values(value: Any) -> Iterator[bytes]:
    if isinstance(value, str):
        yield value.encode()
    elif isinstance(value, np.ndarray | np.number | int | float):
        if (array := np.asarray(value)).dtype.kind in "biuf":
            yield array.astype("<f8").tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _fitted_values(item)
    elif is_dataclass(value):
        yield from _fitted_values(tuple(getattr(value, field.name) for field in fields(value)))
