"""What fitting a method yields: a model that solves bags, and any doubt about all its answers."""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from priorshift.backend import cpu, cuda, devices, parts
from priorshift.backend.batch import Bags, Solution, Status
from priorshift.inputs.errors import listing, show, warn
from priorshift.inputs.sources import Audit


class PythonModel(Protocol):
    """A model that is more than one compiled part."""

    def solve(self, bags: Bags) -> Solution: ...


Model: TypeAlias = parts.Estimator | PythonModel


class Doubt(NamedTuple):
    """Known at fit, and reported with every answer."""

    status: Status
    reason: str


class Fit(NamedTuple):
    model: Model
    doubt: Doubt | None = None


INDISTINGUISHABLE = Doubt(
    Status.NOT_IDENTIFIABLE,
    "on the labelled set, different class mixes look the same to this method. Use a better "
    "classifier or a richer method, or merge the classes that it cannot tell apart.",
)

_HEADLINES = {
    Status.NOT_IDENTIFIABLE: "The class shares are not identifiable",
    Status.NOT_CONVERGED: "The solver did not converge",
    Status.FALLBACK: "The method fell back on a simpler one",
}
_BAG_REASONS = {
    Status.NOT_IDENTIFIABLE: "other shares fit just as well, so the answer is one of many.",
    Status.NOT_CONVERGED: "the answer may be short of the optimum.",
}


def solve(model: Model, bags: Bags) -> Solution:
    """On the current device."""
    backend = devices.backend.get()
    if isinstance(model, parts.Estimator):
        return backend.estimate(model, bags)
    if backend is not cpu:
        raise cuda.no_device_version(model)
    return model.solve(bags)


def warn_of_doubts(solution: Solution, doubt: Doubt | None) -> None:
    """One warning for each kind of doubt, however many bags it touches."""
    if doubt is not None:
        warn(f"{_HEADLINES[doubt.status]}: {doubt.reason}")
    if solution.status is None:
        return
    for status, reason in _BAG_REASONS.items():
        bags = np.flatnonzero(solution.status == status)
        if len(bags) and (doubt is None or doubt.status != status):
            total = len(solution.status)
            which = f" for {len(bags)} of {total} bags ({listing(bags)})" if total > 1 else ""
            warn(f"{_HEADLINES[status]}{which}: {reason}")


def twin_classes(audit: Audit) -> Doubt | None:
    """Finds two classes whose labelled items look exactly alike, as under constant scores."""
    if len(audit.values) == 0:
        return None
    # Means of a few unrelated waves agree only where the distributions do.
    low = audit.values.min(axis=0)
    span = audit.values.max(axis=0) - low
    waves = np.random.default_rng(0).normal(scale=10, size=(len(low), 3))
    phases = (audit.values - low) @ (
        waves / np.where(span > 1e-12 * abs(low), span, np.inf)[:, None]
    )
    sums = [np.bincount(audit.labels.codes, np.sin(phase + 1)) for phase in phases.T]
    prints = np.array(sums).T / audit.labels.counts[:, None]

    order = np.argsort(prints[:, 0])
    for k in np.flatnonzero(np.abs(np.diff(prints[order], axis=0)).max(axis=1) < 1e-10)[:1]:
        first, second = (show(label) for label in audit.labels.classes[np.sort(order[k : k + 2])])
        what = "features" if audit.format is None else "scores"
        return Doubt(
            Status.NOT_IDENTIFIABLE,
            f"the labelled items of classes {first} and {second} have the same {what}, so nothing "
            f"tells them apart. Check that the {what} are not constant.",
        )
    return None
