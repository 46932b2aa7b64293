"""Finds the objects whose contents make no sense: a checksum shows only that they are unchanged."""

import collections.abc
import warnings
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from sklearn.base import BaseEstimator

from priorshift._typing import Rows
from priorshift.estimation.patterns import PatternSource
from priorshift.estimation.summaries import Summary
from priorshift.inputs.grouped import grouped
from priorshift.inputs.sources import ScoreSource, Source
from priorshift.io.psq import classes
from priorshift.methods.base import Quantifier
from priorshift.methods.fitted import Fitted
from priorshift.methods.neighbors import WeightedNeighbors
from priorshift.methods.network_sources import TextSource

_SCALARS: dict[Any, Any] = {int: Integral, float: Real, bool: bool | np.bool_, str: str}
_CLASSIFIER_METHODS = ("predict", "predict_proba", "decision_function")
# Fields that size an allocation, with no array in the file to bound them.
_MOST = dict.fromkeys(("n_bins", "n_classes", "n_cols", "length", "width"), 10**7)
_MOST |= {"n_features": 2**28}  # Hashed, sparse features may be this many.
_WIDEST_TRIAL = 2**20


def check(instance: Any) -> None:
    """Raises if the instance could not have been saved. Its parts have been checked already."""
    cls: type = type(instance)
    name = cls.__name__
    if isinstance(instance, Quantifier) and not isinstance(
        vars(instance).get("_state"), Fitted | None
    ):
        raise ValueError(f"the fitted state of {name} has the wrong type")
    # An estimator's parameters are the user's own until fit checks them.
    if not isinstance(instance, BaseEstimator):
        for field, annotation in _annotations(cls).items():
            if not _conforms(value := getattr(instance, field), annotation):
                raise ValueError(f"{name}.{field} has the wrong type")
            if annotation is int and value > _MOST.get(field, value):
                raise ValueError(f"{name}.{field} is past the limit of {_MOST[field]:,}")
    if isinstance(instance, ScoreSource) and instance.classifier is not None:
        method = instance.method
        if method not in _CLASSIFIER_METHODS or not hasattr(instance.classifier, method):
            raise ValueError(f"it would call the classifier's {method!r}")
    if isinstance(instance, WeightedNeighbors):
        _check_voters(instance)
    if isinstance(instance, PatternSource):
        _check_patterns(instance)
    if isinstance(instance, Summary):
        _check_summary(instance)
    if isinstance(instance, Fitted):
        _try_out(instance)


@cache
def _annotations(cls: type) -> dict[str, Any]:
    try:
        hints = get_type_hints(cls)
    except NameError:  # It names a type that only the type checker imports.
        return {}
    return {name: hints[name] for name in classes.field_names(cls) if name in hints}


def _conforms(value: Any, annotation: Any) -> bool:
    """Whether a value suits an annotation. What cannot be checked passes."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin is Literal:
        return isinstance(value, str | int | None) and value in arguments
    if origin is np.ndarray:
        return isinstance(value, np.ndarray) and _has_dtype(value, get_args(arguments[1])[0])
    if origin is tuple and arguments[1:] == (...,):
        return isinstance(value, tuple) and all(_conforms(item, arguments[0]) for item in value)
    cls = origin or annotation
    if cls is Any or not isinstance(cls, type) or cls.__module__ == collections.abc.__name__:
        return True
    if getattr(cls, "_is_protocol", False):
        wanted = [name for name in vars(cls) if not name.startswith("_")]
        return all(hasattr(value, name) for name in wanted)
    return isinstance(value, _SCALARS.get(cls, cls))


def _has_dtype(array: Any, scalar: Any) -> bool:
    if scalar not in (np.float64, np.int64):
        return True
    return array.ndim > 0 and array.dtype.kind in ("biuf" if scalar is np.float64 else "biu")


def _check_voters(voters: WeightedNeighbors) -> None:
    codes, n = voters.codes_, len(voters.classes_)
    shapes = (codes.shape, voters.vote_.shape) == ((voters.neighbors_.n_samples_fit_,), (n,))
    if not shapes or codes.dtype.kind != "i" or codes.min() < 0 or codes.max() >= n:
        raise ValueError("its neighbours do not each have a class")


def _check_patterns(source: PatternSource) -> None:
    """SciPy would follow these indices unchecked."""
    members, starts = source.members, source.starts
    rising = starts[0] == 0 and starts[-1] == len(members) and (starts[:-1] <= starts[1:]).all()
    if not (rising and 0 <= members.min() <= members.max() < len(source.bits.columns)):
        raise ValueError("its patterns name features that it does not have")


def _check_summary(summary: Summary) -> None:
    sizes = summary._sizes
    count = min(len(sizes), 1) if summary._keys is None else len(summary._keys.table)
    if sizes.shape != (count,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError("its groups do not each have a size")
    for sums in filter(None, summary._sums):
        if sums.values.ndim != 2 or len(sums.values) != count or not (sums.values < np.inf).all():
            raise ValueError("its groups do not each have their sums")
    for rows, weights, counts, groups in summary._chunks:
        cuts = (
            counts.shape == groups.shape and counts.min() > 0 and sum(counts.tolist()) == len(rows)
        )
        weighted = weights is None or weights.shape == (len(rows),)
        if not (cuts and weighted and rows.ndim == 2 and 0 <= groups.min() <= groups.max() < count):
            raise ValueError("its rows do not each have a group")
        if not np.isfinite(rows).all():
            raise ValueError("its rows are not all numbers")


def _try_out(fitted: Fitted) -> None:
    """Estimates a small bag, which makes the core check that all the parts' shapes agree."""
    if fitted.classes.ndim != 1 or len(fitted.classes) < 2:
        raise ValueError("it does not have two or more classes")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Doubts about a made-up bag are of no interest.
        if (rows := _made_up_rows(fitted.source)) is None:
            return
        with grouped(fitted.source, rows, None, None) as bag:
            fitted.solve(bag.bags)  # A summary may leave some of the model's parts unused.
            summary = fitted.reporter.summarize(bag)
        shares = fitted.reporter.estimate_summary(summary, level=0.95).prevalence
    if shares.shape != (1, len(fitted.classes)) or not np.isfinite(shares).all():
        raise ValueError("its model does not give one share for each class")


def _made_up_rows(source: Source) -> Rows | None:
    """None if only the user knows what the source takes."""
    if isinstance(source, ScoreSource):
        scores = source.format
        is_label = scores.kind == "label"
        return scores.rows(scores.classes[:2] if is_label else _even_rows(scores.columns.count))
    if isinstance(source, TextSource) or not _is_plain(source):
        return None
    with suppress(TypeError, ValueError):  # It may take labels, texts or wide sparse matrices.
        return source.rows(_even_rows(source.columns.count))
    return None


def _even_rows(count: int | None) -> Rows:
    """Two rows that pass as features, and as any kind of score."""
    if (width := count or 1) > _WIDEST_TRIAL:
        raise ValueError(f"it claims {count} columns")
    return np.full((2, width), 1 / width)


def _is_plain(value: Any) -> bool:
    """Whether it holds no estimator, whose idea of valid input is its own."""
    if is_dataclass(value) and not isinstance(value, BaseEstimator):
        value = tuple(classes.take_apart(value).values())
    return all(map(_is_plain, value)) if isinstance(value, tuple) else not hasattr(value, "fit")
