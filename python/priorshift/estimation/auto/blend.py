"""Stacking (Wolpert, 1992): the weighted sum of candidates that best predicts held-out labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import linalg, optimize, special
from scipy.interpolate import PchipInterpolator

from priorshift._typing import Floats
from priorshift.backend import cpu, parts
from priorshift.estimation.auto.candidates import Candidate
from priorshift.estimation.auto.sample import Sample
from priorshift.inputs.audit import Audit
from priorshift.inputs.labels import Labels

Priors: TypeAlias = Sequence[tuple[float, float]]
"""The precisions of rival Gaussian priors: on the weights, and on the classes' offsets."""

# From doubting the scorer's probabilities to trusting them. Trust, where the evidence allows it,
# spares a small audit most of its noise.
KNOWN_MIX: Priors = ((3, 0.3), (3, 10), (30, 200))
# Where the mix that the scorer assumes is only a guess, the offsets must be free to correct it.
UNKNOWN_MIX: Priors = ((3, 1e-3), (30, 1e-3))
VAGUE: Priors = ((1e-3, 1e-3),)

_NEGLIGIBLE = 0.01  # in log-likelihood
_MOST_STEPS = 50
_TABLE_CELLS = 512


class Blend(NamedTuple):
    """The likelihoods are the softmax of the candidates' weighted sum, plus the offsets."""

    candidates: Sequence[Candidate]
    weights: Floats
    offsets: Floats
    held_out: Floats
    """The sample's likelihoods."""
    log_loss: float

    @staticmethod
    def fit(candidates: Sequence[Candidate], sample: Sample, priors: Priors) -> "Blend":
        """Averages the fits under the priors, by their evidence."""
        labels = sample.audit.labels
        loss = _LogLoss(candidates, labels)
        points, evidence = [np.zeros_like(loss.usual)], []
        for precisions in priors:
            point, log_evidence = _minimize(loss, loss.ridge(*precisions), start=points[-1])
            points.append(point)
            evidence.append(log_evidence)
        point = special.softmax(evidence) @ points[1:]
        for k, candidate in enumerate(candidates):
            if point[k] * candidate.held_out.std() <= _NEGLIGIBLE:
                point[k] = 0  # Each one kept costs time for every item.
        logs = loss.log_posteriors(point)
        weights, offsets = np.split(point, [len(candidates)])
        held_out = special.softmax(logs - np.log(labels.prevalence), axis=1)
        return Blend(candidates, weights, offsets, held_out, loss.value(logs))

    def likelihoods(self, audit: Audit) -> Audit:
        """The sample's audit, with the steps that give likelihoods, and their held-out values."""
        n, used = audit.n_classes, np.flatnonzero(self.weights).tolist()
        branches = tuple(self.candidates[k].steps for k in used)
        steps: parts.Steps = (
            parts.WeightedSum(n, branches, self.weights[used]),
            parts.Affine(np.ones(n), self.offsets),
        )
        if n == 2:
            steps = _tabulated(steps, audit.values)
        else:  # Only off a line do the densities differ much from those of their folds.
            audit = replace(audit, n_refits=audit.n_refits + 1)
        return replace(audit, steps=(*audit.steps, *steps, parts.Softmax()), values=self.held_out)


class _LogLoss:
    """A convex function of a point that holds the weights, followed by the offsets.

    Every item counts alike. Evening out the classes would waste what the many items of a common
    class say about its tail, on which a rare class's share depends.
    """

    def __init__(self, candidates: Sequence[Candidate], labels: Labels) -> None:
        self.n_items = len(labels.codes)
        self._terms = np.array([candidate.held_out for candidate in candidates])
        self._labelled = (np.arange(self.n_items), labels.codes)
        self._mix = labels.prevalence
        self._lengths = [len(candidates), len(self._mix)]
        self.lowest = np.repeat([0, -np.inf], self._lengths)
        self.usual = np.pad([each.usual_weight for each in candidates], (0, len(self._mix)))

    def ridge(self, on_weights: float, on_offsets: float) -> Floats:
        """A prior's precisions, on the scale of the mean loss."""
        return np.repeat([on_weights, on_offsets], self._lengths) / self.n_items

    def log_posteriors(self, point: Floats) -> Floats:
        weights, offsets = np.split(point, [len(self._terms)])
        logits = np.tensordot(weights, self._terms, 1) + (offsets + np.log(self._mix))
        return special.log_softmax(logits, axis=1)

    def value(self, logs: Floats) -> float:
        return float(-logs[self._labelled].mean())

    def derivatives(self, logs: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian."""
        p = np.exp(logs)
        mass = p / self.n_items
        terms = self._terms - np.einsum("eij,ij->ei", self._terms, p)[:, :, None]
        weighted = terms * mass
        mixed, totals = weighted.sum(axis=1), mass.sum(axis=0)
        among_terms = weighted.reshape(len(terms), -1) @ terms.reshape(len(terms), -1).T
        return (
            np.append(-terms[:, *self._labelled].mean(axis=1), totals - self._mix),
            np.block([[among_terms, mixed], [mixed.T, np.diag(totals) - mass.T @ p]]),
        )


def _minimize(loss: _LogLoss, ridge: Floats, start: Floats) -> tuple[Floats, float]:
    """The likeliest point under a prior, by Newton's method, and Laplace's log-evidence for it.

    Every step lowers the loss, so even the last of `_MOST_STEPS` is a sound blend.
    """

    def at(point: Floats) -> tuple[Floats, Floats, float]:
        logs = loss.log_posteriors(point := np.maximum(point, loss.lowest))
        return point, logs, loss.value(logs) + ridge @ (point - loss.usual) ** 2 / 2

    point, logs, value = at(start)
    for _ in range(_MOST_STEPS):
        gradient, hessian = loss.derivatives(logs)
        gradient += ridge * (point - loss.usual)
        root = linalg.cholesky(hessian + np.diag(ridge))
        wanted = -linalg.solve_triangular(root, gradient, trans="T")
        step = optimize.lsq_linear(root, wanted, (loss.lowest - point, np.inf), "bvls", 1e-14).x
        origin, before, promise = point, value, -gradient @ step
        for length in 0.5 ** np.arange(30):
            point, logs, value = at(origin + length * step)
            if value <= before - 0.1 * length * promise + 1e-14:
                break
        if promise < 1e-10:
            break
    return point, np.sum(np.log(np.sqrt(ridge) / np.diag(root))) - loss.n_items * value


def _tabulated(steps: parts.Steps, probabilities: Floats) -> parts.Steps:
    """Two classes' log-likelihoods as a table along the log-ratio, level far beyond the audit."""
    log_ratios = (parts.CenteredLog(),)
    seen = cpu.transform(log_ratios, probabilities)[:, 1]
    limit = cpu.transform(log_ratios, np.eye(2))[1, 1]
    margin = np.ptp(seen) / 2 + 1e-6
    knots = np.linspace(
        max(seen.min() - margin, -limit), min(seen.max() + margin, limit), _TABLE_CELLS - 1
    )
    values = cpu.transform(steps, special.expit(np.outer(knots, [-2, 2])))
    levelled = np.pad(values, [(1, 1), (0, 0)], "edge")
    curve = PchipInterpolator(np.arange(_TABLE_CELLS + 1), levelled)
    cell = (knots[-1] - knots[0]) / (len(knots) - 1)
    coefficients = curve.c.transpose(1, 0, 2).reshape(_TABLE_CELLS, 8)
    table = parts.LineTable(float(knots[0] - cell), float(knots[-1] + cell), coefficients)
    return (*log_ratios, table)
