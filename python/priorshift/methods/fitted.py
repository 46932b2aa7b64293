"""The state of a fitted quantifier."""

from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from priorshift._typing import Floats
from priorshift.backend import devices
from priorshift.backend.batch import Bags, InvalidRowError, Solution
from priorshift.backend.parts import record
from priorshift.estimation import models
from priorshift.estimation.reporting import Reporter
from priorshift.estimation.uncertainty import Uncertainty
from priorshift.inputs.errors import RowError
from priorshift.inputs.sources import Source, scored_class


@record
class Fitted:
    """All that a quantifier learns. It is replaced whole, so a failed fit changes nothing."""

    classes: NDArray[Any]
    source: Source
    model: models.Model
    doubt: models.Doubt | None
    uncertainty: Uncertainty | None = None

    @cached_property
    def reporter(self) -> Reporter:
        positive = scored_class(self.source)
        return Reporter(self.classes, self.model, self.doubt, self.uncertainty, positive)

    def on(self, device: str) -> "Fitted":
        """The same state, solving on that GPU."""
        if device not in self._on_devices:
            self._on_devices[device] = _FittedOnDevice(self, device)
        return self._on_devices[device]

    @cached_property
    def _on_devices(self) -> dict[str, "Fitted"]:
        return {}

    def solve(self, bags: Bags) -> Solution:
        try:
            return models.solve(self.model, bags)
        except InvalidRowError as error:
            row = devices.to_host(bags.rows[error.row])
            raise RowError(error.row, self.source.problem(row)) from None

    def shares(self, bags: Bags) -> Floats:
        """As `solve`, with doubts as warnings."""
        solution = self.solve(bags)
        if solution.status is not None or self.doubt is not None:
            models.warn_of_doubts(solution, self.doubt)
        return solution.shares


class _FittedOnDevice(Fitted):
    """Never saved, so that ``device`` can change without a refit."""

    def __init__(self, fitted: Fitted, device: str) -> None:
        super().__init__(
            fitted.classes, fitted.source, fitted.model, fitted.doubt, fitted.uncertainty
        )
        self._device = device
        vars(self)["reporter"] = fitted.reporter

    def solve(self, bags: Bags) -> Solution:
        with devices.using(self._device):
            return super().solve(bags)
