"""The labelled items that a method learns a scorer's errors from."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorshift._typing import Floats, Integers, Rows
from priorshift.backend import cpu, parts
from priorshift.backend.batch import Bags
from priorshift.inputs.labels import Labels
from priorshift.inputs.scores import ScoreFormat
from priorshift.inputs.sources import ScoreSource, Source, transform_rows


class Refit(NamedTuple):
    """A source's rows for the same training items, from the folds' models and from the final one.

    There is a bag for each class.
    """

    before: Bags
    after: Bags


@parts.record
class Audit:
    """Labelled items that no scorer was trained on, as a method sees them.

    ``values`` is what ``steps`` make of the source's rows: at first, features, or a probability or
    a margin for each class. A method adds steps with `then`, and later runs them all on each bag.
    """

    labels: Labels
    values: Floats
    steps: parts.Steps
    format: ScoreFormat | None
    """None for features."""
    n_refits: int = 0
    """How many models behind the values come from folds, so that bags meet slightly other ones."""
    refit: Refit | None = None
    """How the classifier changed, if it was trained again on everything."""

    @staticmethod
    def read(source: Source, rows: Rows, labels: Labels) -> "Audit":
        score_format = source.format if isinstance(source, ScoreSource) else None
        steps = () if score_format is None else score_format.steps()
        empty = np.zeros((0, len(labels.classes)))
        values = transform_rows(source, steps, rows) if len(rows) else empty
        return Audit(labels, values, steps, score_format)

    def then(self, *steps: parts.Step) -> "Audit":
        values = cpu.transform(steps, self.values) if len(self.values) else self.values
        return replace(self, values=values, steps=(*self.steps, *steps))

    @property
    def n_classes(self) -> int:
        return len(self.labels.classes)

    @property
    def has_margins(self) -> bool:
        return self.format is not None and self.format.kind == "margin"

    @property
    def prior(self) -> Floats | None:
        """The class mix that the probabilities assume, if it is known."""
        return None if self.format is None else self.format.prior

    @property
    def positive(self) -> int:
        return 1 if self.format is None else self.format.positive

    @cached_property
    def by_class(self) -> tuple[Floats, Integers]:
        """The values sorted by class, and the offsets at which classes start and end."""
        order = np.argsort(self.labels.codes, kind="stable")
        return self.values[order], np.concatenate([[0], np.cumsum(self.labels.counts)])

    @cached_property
    def calibrated(self) -> dict[str, "Audit"]:
        """What each calibration has made of it, since a method and its intervals may both ask."""
        return {}

    def class_bags(self, rows: Rows) -> Bags:
        """One bag for each class, from a row for each of the items."""
        return Bags(rows, self.by_class[1], np.argsort(self.labels.codes, kind="stable"))

    def class_features(self, pooling: parts.Pooling, steps: parts.Steps = ()) -> Floats:
        """The matrix whose column ``j`` is class ``j``'s items, pooled as one bag."""
        return cpu.pool(steps, pooling, Bags(*self.by_class)).T
