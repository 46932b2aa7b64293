"""The CPU backend: each function is one call into the compiled core."""

from dataclasses import fields
from typing import Any
from weakref import WeakKeyDictionary

from priorshift import _core
from priorshift._typing import Floats, Rows
from priorshift.backend.batch import Bags, InvalidRowError, Solution
from priorshift.backend.parts import Estimator, Part, Pooling, Solver, Steps

_built: WeakKeyDictionary[Part, Any] = WeakKeyDictionary()


def transform(steps: Steps, rows: Rows) -> Floats:
    """Every row after the steps."""
    return _call(_core.transform, _native(steps), rows)


def pool(steps: Steps, pooling: Pooling, bags: Bags) -> Floats:
    """Each bag's features, as (n_bags, n_features)."""
    return _call(_core.pool, _native(steps), _native(pooling), *bags)


def solve(solver: Solver, features: Floats) -> Solution:
    """The shares for features that are already pooled."""
    return Solution(*_core.solve(_native(solver), features))


def estimate(estimator: Estimator, bags: Bags) -> Solution:
    """Each bag's shares."""
    return Solution(*_call(_core.estimate, _native(estimator), *bags))


def _call(function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except _core.InvalidRow as error:
        raise InvalidRowError(int(str(error))) from None


def _native(value: Any) -> Any:
    """The core has one factory for each part, with the part's name and fields."""
    if isinstance(value, tuple):
        return [_native(item) for item in value]
    if not isinstance(value, Part):
        return value
    native = _built.get(value)
    if native is None:
        arguments = {field.name: _native(getattr(value, field.name)) for field in fields(value)}
        native = _built[value] = getattr(_core, type(value).__name__)(**arguments)
    return native
