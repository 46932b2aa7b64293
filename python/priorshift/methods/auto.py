"""The default quantifier, which works out for itself how to read the scores."""

from typing import get_args

from scipy.stats import entropy

from priorshift.backend import parts
from priorshift.backend.batch import Status
from priorshift.estimation.auto.blend import KNOWN_MIX, UNKNOWN_MIX, Blend
from priorshift.estimation.auto.candidates import candidates
from priorshift.estimation.auto.posterior import Error, PosteriorShares
from priorshift.estimation.auto.report import BlendReport
from priorshift.estimation.auto.sample import Sample
from priorshift.estimation.calibration import as_probabilities
from priorshift.estimation.models import Doubt, Fit
from priorshift.inputs.audit import Audit
from priorshift.inputs.parameters import check_choice
from priorshift.methods.audit_base import ScoreQuantifier
from priorshift.methods.base import quantifier

_NO_BETTER_THAN_GUESSING = Doubt(
    Status.NOT_IDENTIFIABLE,
    "on the labelled set, the scores tell the classes apart no better than guessing. Use a better "
    "classifier, or label more items.",
)


@parts.record
class AutoModel(PosteriorShares):
    report: BlendReport


@quantifier
class AutoQuantifier(ScoreQuantifier):
    """The method to start with: it blends several others, as the labelled set suggests.

    Calibrated probabilities, kernel densities and a kernel regression each model how the classes'
    scores are distributed. They are weighted by how well they predict held-out labels, and the
    answer is the mix with the least expected error under the blend. The classifier is trained as
    often as for any other method.

    Parameters
    ----------
    error : {"ae", "rae"}
        The error to keep low: absolute, or relative to the true share. Relative error favours
        reporting a doubtful rare class as absent.

    Attributes
    ----------
    weights_ : dict of str to float
        Each candidate's weight in the blend.
    report_ : str
        A table of those weights, and of each candidate's errors alone.

    Examples
    --------
    >>> import priorshift as ps
    >>> q = ps.AutoQuantifier("precomputed").fit([0.1, 0.2, 0.8, 0.9] * 25, [0, 0, 1, 1] * 25)
    >>> q.predict([0.1, 0.2] * 35 + [0.8, 0.9] * 15).round(2)
    array([0.7, 0.3])
    >>> print(q.report_)  # doctest: +ELLIPSIS
    Model of the scores          Weight  Log-loss       AE
    probabilities ...
    """

    error: Error = "ae"

    @property
    def weights_(self) -> dict[str, float]:
        return {name: weight for name, weight, *_ in self._report.trials if weight is not None}

    @property
    def report_(self) -> str:
        return str(self._report)

    @property
    def _report(self) -> BlendReport:
        model = self._fitted.model
        assert isinstance(model, AutoModel)
        return model.report

    def _fit_model(self, audit: Audit) -> Fit:
        check_choice("error", self.error, get_args(Error))
        priors = UNKNOWN_MIX if audit.prior is None or audit.has_margins else KNOWN_MIX
        audit, n = as_probabilities(audit), audit.n_classes
        mix = audit.labels.prevalence if audit.prior is None else audit.prior
        sample = Sample.draw(audit, self.random_state)
        blend = Blend.fit(candidates(sample, mix), sample, priors)
        likelihoods = blend.likelihoods(sample.audit)
        report = BlendReport.of(blend, sample, self.error, self.random_state)
        guessing = entropy(sample.audit.labels.counts)
        doubt = _NO_BETTER_THAN_GUESSING if blend.log_loss > 0.999 * guessing else None
        model = AutoModel(likelihoods.steps, n, self.error, len(sample.ranks), report)
        return Fit(model, doubt, lambda: likelihoods)
