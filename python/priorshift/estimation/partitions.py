"""Summarises a Dask collection, partition by partition, wherever its scheduler runs."""

from collections.abc import Callable, Mapping
from typing import Any

from priorshift._optional import require
from priorshift.estimation.summaries import Summary
from priorshift.inputs.errors import RowError

_MERGED_AT_ONCE = 8


def is_partitioned(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def summarize_partitions(summarize: Callable[..., Summary], X: Any, *aligned: Any) -> Summary:
    """``aligned`` holds further arguments of ``summarize``: None, or partitioned as X is."""
    dask = require("dask", "dask")
    if X.ndim > 1 and len(getattr(X, "chunks", ((),))[-1]) > 1:
        raise ValueError("A Dask array must keep each row whole: pass X.rechunk({1: -1}).")
    parts = [_partitions(collection, X.npartitions) for collection in (X, *aligned)]

    # The model enters the graph once, not once for each partition.
    shared = dask.delayed(summarize, traverse=False)
    summaries = [
        dask.delayed(_summarize_one)(shared, number, *arguments)
        for number, arguments in enumerate(zip(*parts, strict=True))
    ]
    while len(summaries) > 1:
        starts = range(0, len(summaries), _MERGED_AT_ONCE)
        summaries = [dask.delayed(sum)(summaries[at : at + _MERGED_AT_ONCE]) for at in starts]
    return summaries[0].compute()


def _partitions(collection: Any, count: int) -> list[Any]:
    """A list or dict of columns gives a list or dict for each partition."""
    if collection is None:
        return [None] * count
    if isinstance(collection, Mapping):
        parts = _partitions(list(collection.values()), count)
        return [dict(zip(collection, part, strict=True)) for part in parts]
    if isinstance(collection, list | tuple) and collection and is_partitioned(collection[0]):
        return list(map(list, zip(*(_partitions(c, count) for c in collection), strict=True)))
    if not is_partitioned(collection) or collection.npartitions != count:
        raise ValueError(
            "With a Dask X, groups and sample_weight must be Dask columns with the same "
            "partitions: take them from the same data frame."
        )
    return list(getattr(found := collection.to_delayed(), "flat", found))


def _summarize_one(summarize: Callable[..., Summary], number: int, *arguments: Any) -> Summary:
    try:
        return summarize(*arguments)
    except RowError as error:
        raise ValueError(f"In partition {number}, row {error.row}, {error.problem}") from None
