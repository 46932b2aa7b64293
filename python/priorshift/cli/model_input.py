"""Which columns a model reads, and how they become its X."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from priorshift.cli.class_names import ClassNames
from priorshift.inputs.errors import listing
from priorshift.inputs.sources import FeatureSource, ScoreSource
from priorshift.io.tables.request import Chunk
from priorshift.methods.base import Quantifier


class ModelInput(NamedTuple):
    columns: tuple[str, ...]
    is_text: bool
    convert: Callable[[Chunk], Any]


def input_of(quantifier: Quantifier, given: tuple[str, ...]) -> ModelInput:
    source = quantifier._fitted.source
    count, names = source.columns.count, tuple(getattr(quantifier, "feature_names_in_", ()))
    is_scores = isinstance(source, ScoreSource) and source.classifier is None
    columns = given if given and set(given) != set(names) else names
    if not columns and is_scores and count == len(quantifier.classes_):
        columns = tuple(map(str, quantifier.classes_.tolist()))
    if len(columns) != (count or 1):
        known = f"({listing(names)})" if names else "with no name"
        raise ValueError(
            f"The model was fitted on {count or 1} column(s) {known}. Pass --columns with as many "
            "of the data's, in the same order."
        )

    if is_scores and isinstance(source, ScoreSource) and source.format.kind == "label":
        classes = ClassNames(quantifier.classes_)
        return ModelInput(columns, True, lambda chunk: classes.read(chunk, columns[0]))
    if count is None and not (is_scores or isinstance(source, FeatureSource)):
        return ModelInput(columns, True, lambda c: c.table[columns[0]].fill_null("").to_pylist())
    if len(columns) == 1 and is_scores:
        return ModelInput(columns, False, lambda chunk: chunk.table[columns[0]].to_numpy())
    if not (names or is_scores):
        return ModelInput(
            columns, False, lambda c: np.column_stack(c.table.select(columns).columns)
        )
    # Some of scikit-learn's transformers take no Arrow table.
    as_pandas = not (is_scores or isinstance(source, FeatureSource)) and find_spec("pandas")

    def as_named(chunk: Chunk) -> Any:
        table = chunk.table.select(columns).rename_columns(names or columns)
        return table.to_pandas() if as_pandas else table

    return ModelInput(columns, False, as_named)
