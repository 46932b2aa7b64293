"""Summarises a Dask collection, partition by partition, wherever its scheduler runs."""

from collections.abc import Callable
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
    given = [X, *(column for column in aligned if column is not None)]
    if not all(is_partitioned(part) and part.npartitions == X.npartitions for part in given):
        raise ValueError(
            "With a Dask X, groups and sample_weight must be Dask columns with the same "
            "partitions: take them from the same data frame."
        )
    if any(len(getattr(part, "chunks", ((),))[-1]) > 1 for part in given if part.ndim > 1):
        raise ValueError("A Dask array must keep each row whole: pass X.rechunk({1: -1}).")

    def partitions(collection: Any) -> list[Any]:
        if collection is None:
            return [None] * X.npartitions
        return list(getattr(found := collection.to_delayed(), "flat", found))

    # The model enters the graph once, not once for each partition.
    shared = dask.delayed(summarize, traverse=False)
    summaries = [
        dask.delayed(_summarize_one)(shared, number, *arguments)
        for number, arguments in enumerate(zip(*map(partitions, (X, *aligned)), strict=True))
    ]
    while len(summaries) > 1:
        starts = range(0, len(summaries), _MERGED_AT_ONCE)
        summaries = [dask.delayed(sum)(summaries[at : at + _MERGED_AT_ONCE]) for at in starts]
    return summaries[0].compute()


def _summarize_one(summarize: Callable[..., Summary], number: int, *arguments: Any) -> Summary:
    try:
        return summarize(*arguments)
    except RowError as error:
        raise ValueError(f"In partition {number}, row {error.row}, {error.problem}") from None
