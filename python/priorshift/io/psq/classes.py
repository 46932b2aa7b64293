"""The classes that a file may name, and how their instances are taken apart and rebuilt.

They are the records, named tuples, enums and estimators that the packages below define. A name in a
file is only ever looked up among these: it never chooses what is imported.
"""

import dataclasses
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

_HOMES = (
    "priorshift.backend",
    "priorshift.inputs",
    "priorshift.protocols",
    "priorshift.estimation",
    "priorshift.methods",
    "priorshift.evaluation",
)


def _is_home(module: str) -> bool:
    return module.startswith(_HOMES) and not module.startswith("priorshift.backend.cuda")


def is_saveable(cls: type) -> bool:
    return _is_home(cls.__module__) and (
        dataclasses.is_dataclass(cls)
        or issubclass(cls, Enum | BaseEstimator)
        or (issubclass(cls, tuple) and hasattr(cls, "_fields"))
    )


@cache
def named(name: str) -> type:
    """The saveable class of this name. Most files need no module that is not imported already."""
    for classes in (_imported, every_class):
        for cls in classes():
            if cls.__name__ == name:
                return cls
    raise LookupError(name)


def every_class() -> Iterator[type]:
    for home in _HOMES:
        for module in pkgutil.iter_modules(
            getattr(import_module(home), "__path__", []), f"{home}."
        ):
            if _is_home(module.name):
                import_module(module.name)
    return _imported()


def _imported() -> Iterator[type]:
    for name in filter(_is_home, list(sys.modules)):
        for value in list(vars(sys.modules[name]).values()):
            if inspect.isclass(value) and value.__module__ == name and is_saveable(value):
                yield value


@cache
def field_names(cls: Any) -> tuple[str, ...]:
    """What the constructor takes."""
    return tuple(inspect.signature(cls).parameters)


def take_apart(instance: Any) -> dict[str, Any]:
    """A record's fields; an estimator's parameters, and what it learnt."""
    cls: type = type(instance)
    if not isinstance(instance, BaseEstimator):
        return {name: getattr(instance, name) for name in field_names(cls)}
    return {
        name: value
        for name, value in instance.__getstate__().items()
        if not isinstance(getattr(cls, name, None), cached_property)
    }


def unknown_fields(cls: type, fields: dict[str, Any]) -> list[str]:
    """Beyond its parameters, an estimator has only learnt attributes, which hide no method."""

    def is_learnt(name: str) -> bool:
        marked = name.startswith("_") or name.endswith("_")
        return issubclass(cls, BaseEstimator) and marked and not hasattr(cls, name)

    return [name for name in fields if name not in field_names(cls) and not is_learnt(name)]


def rebuild(cls: type, fields: dict[str, Any]) -> Any:
    parameters = field_names(cls)
    instance = cls(**{name: value for name, value in fields.items() if name in parameters})
    for name, value in fields.items():
        if name not in parameters:
            setattr(instance, name, value)
    return instance
