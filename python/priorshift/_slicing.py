"""Cuts long work into pieces of bounded size."""

from collections.abc import Iterator


def slices(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most this size, and at least one item, that cover ``count``."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def chunks(count: int, width: int) -> Iterator[slice]:
    """Runs of rows whose temporaries, at ``width`` values a row, take a few megabytes."""
    return slices(count, 2**19 // width)
