"""Rows sorted into one bag for each group."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from priorshift._typing import Floats, Rows
from priorshift.backend.batch import Bags, InvalidRowError
from priorshift.backend.grouping import sort_by_group
from priorshift.backend.parts import record
from priorshift.inputs.bags import at_most_one
from priorshift.inputs.errors import RowError
from priorshift.inputs.groups import Groups, Keys, encode_groups
from priorshift.inputs.sources import Source


@record
class GroupedRows:
    """One bag for each key, or one in all if there are no keys. ``sizes`` are total weights."""

    keys: Keys | None
    bags: Bags
    sizes: Floats


@contextmanager
def grouped(
    source: Source, rows: Rows, groups: Any, weights: Floats | None
) -> Iterator[GroupedRows]:
    """Within this, a row that the kernels refuse is reported by its place before sorting."""
    encoded = None if groups is None else encode_groups(groups, len(rows))
    kept = None if weights is None or weights.all() else np.flatnonzero(weights)
    if kept is not None and weights is not None:  # A row that is repeated zero times is not there.
        rows, weights = rows[kept], weights[kept]
        encoded = encoded and encoded._replace(codes=encoded.codes[kept])
    try:
        yield _sort(rows, encoded, weights)
    except InvalidRowError as error:
        row = error.row
        if encoded is not None:
            row = int(np.argsort(np.argsort(encoded.order)[encoded.codes], kind="stable")[row])
        raise RowError(row if kept is None else int(kept[row]), source.problem(rows[row])) from None


def _sort(rows: Rows, groups: Groups | None, weights: Floats | None) -> GroupedRows:
    keys, counts = None, np.array([len(rows)])
    if groups is not None:
        rows, counts = sort_by_group(rows, groups.codes, groups.order)
        keys = Keys.of(groups.table.take(groups.order[counts > 0]))
        if weights is not None:
            column, _ = sort_by_group(weights[:, None], groups.codes, groups.order)
            weights = np.asarray(column[:, 0], np.float64)
    counts = counts[counts > 0]
    offsets = np.concatenate([[0], np.cumsum(counts)])
    if weights is None or len(rows) == 0:
        return GroupedRows(keys, Bags(rows, offsets), counts.astype(np.float64))
    sizes = np.add.reduceat(weights, offsets[:-1])
    return GroupedRows(keys, Bags(rows, offsets, weights=at_most_one(weights), sizes=sizes), sizes)
