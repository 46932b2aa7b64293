"""What a quantifier keeps from its audit, to say how sure each answer is."""

from contextlib import suppress

import numpy as np

from priorshift.backend import parts
from priorshift.backend.batch import Bags
from priorshift.estimation.calibration import CalibrationError, as_probabilities, calibrate
from priorshift.estimation.goodness import GoodnessOfFit
from priorshift.estimation.intervals import IntervalModel
from priorshift.estimation.models import Model
from priorshift.inputs.sources import Audit


@parts.record
class Uncertainty:
    intervals: IntervalModel
    goodness: GoodnessOfFit
    n_columns: int | None = None
    """Where rows join several scorers' outputs, the audited scorer has this many, at the end."""

    def scores_in(self, bags: Bags) -> Bags:
        return (
            bags if self.n_columns is None else bags._replace(rows=bags.rows[:, -self.n_columns :])
        )

    @staticmethod
    def fit(audit: Audit, model: Model) -> "Uncertainty | None":
        """None if there are no held-out scores to measure errors on."""
        if audit.format is None or len(audit.values) == 0:
            return None
        probabilities = as_probabilities(audit)
        if isinstance(model, parts.Likelihood):
            intervals = IntervalModel.fit(_likelihoods(audit, model), adaptive=True)
        else:
            intervals = IntervalModel.fit(probabilities, adaptive=False)
        return Uncertainty(intervals, GoodnessOfFit.fit(probabilities))


def _likelihoods(audit: Audit, model: parts.Likelihood) -> Audit:
    """The model's own likelihoods, unless they are densities: those flatter the audit's items."""
    if not any(isinstance(step, parts.LogDensities | parts.LineTable) for step in model.steps):
        return audit.then(*model.steps[len(audit.steps) :])
    with suppress(CalibrationError):
        audit = calibrate(audit, "bcts")
    n = audit.n_classes
    return as_probabilities(audit).then(parts.Affine(1 / audit.labels.prevalence, np.zeros(n)))
