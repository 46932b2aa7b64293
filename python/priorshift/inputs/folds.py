"""Splits of the labelled items into those that train and those that are held out."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from priorshift._typing import Integers, Table
from priorshift.inputs.errors import listing, warn
from priorshift.inputs.labels import Labels
from priorshift.inputs.parameters import check_integer, check_number

Fold: TypeAlias = tuple[Integers, Integers]


def split_folds(cv: Any, X: Table, labels: Labels, random_state: int | None) -> list[Fold]:
    """The (train, test) row numbers that ``cv`` stands for, with every class in training."""
    if cv is None:
        return []
    if isinstance(cv, Integral):
        folds = _stratified_folds(labels, check_integer("cv", cv, low=2))
    elif isinstance(cv, Real):
        share = check_number("cv, as a hold-out fraction,", cv, 0, 1, strict=True)
        folds = [hold_out(labels, share, random_state)]
    elif isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(
            "cv must be a number of folds, a hold-out fraction, a scikit-learn splitter or a list "
            f"of (train, test) indices; got {cv!r}."
        )
    else:
        splits = cv.split(X, labels.codes) if hasattr(cv, "split") else cv
        numbers = np.arange(len(labels.codes))  # A split may be masks, or count from the end.
        folds = _testing_each_once((numbers[train], numbers[test]) for train, test in splits)

    for rows, part in [
        *((train, "a training fold") for train, _ in folds),
        (tested_rows(folds), "the test folds"),
    ]:
        if len(absent := labels.classes[labels.take(rows).counts == 0]):
            raise ValueError(
                f"cv leaves the class {listing(absent)} out of {part}. Use a stratified split, or "
                "label more items of that class."
            )
    return folds


def tested_rows(folds: list[Fold]) -> Integers:
    return np.concatenate([test for _, test in folds] or [np.zeros(0, np.int64)])


def probe_rows(labels: Labels, folds: list[Fold], size: int) -> list[Integers]:
    """A random few of each class among each fold's training rows: about ``size`` in all."""
    rng, each = np.random.default_rng(0), size // max(len(folds) * len(labels.classes), 1) + 1
    return [
        train[_rank_in_class(labels.take(train), rng.permutation(len(train))) < each]
        for train, _ in folds
    ]


def _testing_each_once(folds: Iterable[Fold]) -> list[Fold]:
    """A second score of an item is no new evidence, and counting it would narrow the intervals."""
    kept: list[Fold] = []
    tested = np.zeros(0, np.int64)
    for train, test in folds:
        if len(fresh := np.setdiff1d(test, tested)):
            kept.append((train, fresh))
            tested = np.append(tested, fresh)
    return kept


def _stratified_folds(labels: Labels, n_folds: int) -> list[Fold]:
    """Each class is cut into consecutive runs, so neighbouring rows tend to share a fold."""
    counts = labels.counts
    if len(scarce := labels.classes[counts < n_folds]):
        warn(
            f"The class {listing(scarce)} has fewer labelled items than the {n_folds} folds, so "
            "the classifier's errors on it are barely measured. Label more of it."
        )
    fold = _rank_in_class(labels, np.arange(len(labels.codes))) * n_folds // counts[labels.codes]
    alone = counts[labels.codes] == 1  # Must stay in training, or its column would vanish.
    return [
        (np.flatnonzero((fold != k) | alone), np.flatnonzero(fold == k)) for k in np.unique(fold)
    ]


def hold_out(labels: Labels, share: float, random_state: int | None) -> Fold:
    """A stratified random split, with items on both sides for every class that has two."""
    counts = labels.counts
    wanted = np.minimum(np.maximum(np.round(share * counts), 1), counts - 1)
    shuffled = np.random.default_rng(random_state).permutation(len(labels.codes))
    held = _rank_in_class(labels, shuffled) < wanted[labels.codes]
    return np.flatnonzero(~held), np.flatnonzero(held)


def _rank_in_class(labels: Labels, keys: Integers) -> Integers:
    order = np.lexsort((keys, labels.codes))
    starts = np.cumsum(labels.counts) - labels.counts
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - starts[labels.codes[order]]
    return rank
