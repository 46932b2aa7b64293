"""QuaPy and mlquantify as black boxes, each on its fastest documented route from scores.

Methods go by priorshift's names. Where a peer has a setting for it, it solves our problem:
bandwidth 0.1, 8 bins, Hellinger for DMy, Topsoe for DyS, Manhattan for the energy distance.
Everything else keeps the peer's default.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from mlquantify import counting, likelihood, matching, neighbors
from quapy.method import aggregative, non_aggregative
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import MinMaxScaler

from data import Split

HISTOGRAM_SWEEP = np.arange(10, 111, 10)


@dataclass(frozen=True)
class Route:
    """How a fitted peer gets from one bag to its class shares. Only `predict` is timed."""

    predict: Callable[[np.ndarray], np.ndarray]
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray

    def __call__(self, bag: np.ndarray) -> np.ndarray:
        return self.predict(self.prepare(bag))


class Passthrough(ClassifierMixin, BaseEstimator):
    """A classifier whose input is already its posteriors, since both peers fit through one."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """The positive posterior: threshold methods depend only on the order of the scores."""
        return np.ascontiguousarray(X[:, 1])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X.argmax(axis=1)


QUAPY_ON_SCORES = {
    "ACC": aggregative.ACC,
    "PACC": aggregative.PACC,
    # Inverts and clips instead of solving least squares on the simplex. It is far quicker than
    # QuaPy's default, but a different estimator once the solution leaves the simplex.
    "PACC inverse": partial(aggregative.PACC, solver="exact-cc"),
    "T50": aggregative.T50,
    "TX": aggregative.X,
    "MAX": aggregative.MAX,
    "MS": aggregative.MS,
    "MS2": aggregative.MS2,
    "HDy": aggregative.HDy,
    "DyS": partial(aggregative.DyS, n_bins=8, divergence="topsoe"),
    "DMy": partial(aggregative.DMy, nbins=8, divergence="HD"),
    "EDy": partial(aggregative.EDy, distance="manhattan"),
    "KDEyML": partial(aggregative.KDEyML, bandwidth=0.1),
    "KDEyHD": partial(aggregative.KDEyHD, bandwidth=0.1, random_state=0),
    "KDEyCS": partial(aggregative.KDEyCS, bandwidth=0.1),
    # Its default, "soft", adjusts mean posteriors; ours adjusts counts of predictions.
    "RLLS": partial(aggregative.RLLS, mode="hard"),
}


def quapy(method: str, split: Split) -> Route | None:
    """QuaPy's route, or None if it lacks the method. `classify` stays outside the timing."""
    X, y = split.train, split.train_labels
    scorer = Passthrough().fit(X, y)
    if method in QUAPY_ON_SCORES:
        model = QUAPY_ON_SCORES[method](scorer, fit_classifier=False, val_split=(X, y))
    elif method in {"CC", "PCC", "EMQ"}:
        model = getattr(aggregative, method)(scorer, fit_classifier=False)
    elif method == "EDx":
        return Route(non_aggregative.EDx(distance="manhattan").fit(X, y).predict)
    elif method == "HDx":
        family = non_aggregative.DMx
        model = family.HDx() if split.n_classes == 2 else family(nbins=8, divergence="HD")
        # QuaPy drops values outside the training range; clipped, they count as they do for us.
        clip = partial(np.clip, a_min=X.min(axis=0), a_max=X.max(axis=0))
        return Route(model.fit(X, y).predict, clip)
    else:
        return None
    model.fit(X, y)
    return Route(model.aggregate, model.classify)


# After `fit`, these take a bag's scores alone in `aggregate`, which skips the classifier.
MLQUANTIFY_BY_AGGREGATE = {
    "CC": counting.CC,
    "PCC": counting.PCC,
    "PACC": counting.GPACC,
    "EMQ": likelihood.EMQ,
    "EMQ converged": partial(likelihood.EMQ, tol=1e-12, max_iter=100_000),
    "DMy": partial(matching.GHDy, bins=8, loss="hellinger"),
    "EDy": partial(matching.EDy, metric="cityblock"),
    "KDEyML": partial(matching.KDEyML, bandwidth=0.1),
    "KDEyHD": partial(matching.KDEyHD, bandwidth=0.1, random_state=0),
    "KDEyCS": partial(matching.KDEyCS, bandwidth=0.1),
}
# For the histogram methods `aggregate` wants the training scores on every call, and `predict`
# through the pass-through classifier is no slower. The ternary search is exact, as ours is, and
# is no slower than the grid.
MLQUANTIFY_BY_PREDICT = {
    "ACC": counting.GACC,
    "HDy": partial(matching.HDy, bins_size=HISTOGRAM_SWEEP, solver="ternary"),
    "DyS": partial(matching.DyS, bins_size=[8], distance="topsoe", solver="ternary"),
    "SORD": matching.SORD,
}
# Here `aggregate` is the quicker route although it too takes the training scores each time.
# The API has no way to keep that work outside the timing.
MLQUANTIFY_THRESHOLDS = {
    "T50": counting.T50,
    "TX": counting.TX,
    "MAX": counting.TMAX,
    "MS": counting.MS,
    "MS2": counting.MS2,
}


def mlquantify(method: str, split: Split) -> Route | None:
    """mlquantify's route, or None if it lacks the method."""
    X, y = split.train, split.train_labels
    if method in MLQUANTIFY_BY_AGGREGATE:
        return Route(MLQUANTIFY_BY_AGGREGATE[method](Passthrough()).fit(X, y).aggregate)
    if method in MLQUANTIFY_BY_PREDICT:
        return Route(MLQUANTIFY_BY_PREDICT[method](Passthrough()).fit(X, y).predict)
    if method in MLQUANTIFY_THRESHOLDS:
        model = MLQUANTIFY_THRESHOLDS[method](Passthrough()).fit(X, y)
        return Route(lambda bag: model.aggregate(bag, X, y))
    if method == "EDx":
        return Route(matching.EDx(metric="cityblock").fit(X, y).predict)
    if method == "PWK":
        return Route(neighbors.PWK(n_neighbors=10, alpha=1.0).fit(X, y).predict)
    if method == "HDx":
        # Its HDx bins [0, 1] whatever the data, so the training range is mapped onto that. With
        # more classes GHDx is the nearer to ours, and far quicker than HDx's one-against-rest.
        scaler = MinMaxScaler(clip=True).fit(X)
        model = matching.HDx(HISTOGRAM_SWEEP) if split.n_classes == 2 else matching.GHDx(bins=8)
        return Route(model.fit(scaler.transform(X), y).predict, scaler.transform)
    return None


PEERS = {"QuaPy": quapy, "mlquantify": mlquantify}
