"""A batch of bags, seen through a chain of steps, one piece at a time.

Pieces bound the memory that a call takes on the card, however large its input.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from priorshift._typing import Floats, Integers
from priorshift.backend import parts
from priorshift.backend.batch import Bags, InvalidRowError
from priorshift.backend.cuda.rows import DeviceRows, checked_offsets
from priorshift.backend.cuda.runtime import DeviceArray, cupy, empty_columns, upload
from priorshift.backend.cuda.steps import n_matrices, run_steps, widths

PIECE_BYTES = 2**30
_ALL_VALID = np.iinfo(np.int64).max


class Items:
    """A piece is a slice of the positions, and a run is a slice of the bags."""

    def __init__(self, steps: parts.Steps, bags: Bags) -> None:
        self._rows, offsets, self._indices, self._weights = bags[:4]
        self._steps = steps
        if self._rows.ndim != 2 or self._rows.shape[1] == 0:
            raise ValueError("expected a matrix with columns")
        if self._weights is not None and len(self._weights) != len(self._rows):
            raise ValueError("expected one weight a row")
        count = len(self._rows if self._indices is None else self._indices)
        self.offsets = checked_offsets(offsets, count)

        sizes = widths(steps, self._rows.shape[1])
        self.width = sizes[-1]
        # The rows and what the steps make of them; an index and a weight.
        self._row_bytes = 8 * ((1 + n_matrices(steps)) * max(sizes) + 2)
        if self._indices is not None and count:
            self._prepare_pool(self._indices)

    def _prepare_pool(self, indices: Integers) -> None:
        """Where bags draw more rows than the pool has, the steps run here, once for each row."""
        size = len(self._rows)
        if indices.min() < 0 or indices.max() >= size:
            raise IndexError("an index lies outside the pool")
        if len(indices) > size and size * self._row_bytes <= PIECE_BYTES:
            self._rows = cupy().asarray(self._rows)
            if self._steps:
                with _refusing(range(size)) as first_invalid:
                    self._rows = run_steps(self._steps, DeviceRows.of(self._rows), first_invalid)
                self._steps = ()

    @cached_property
    def total_weights(self) -> Floats:
        if self._weights is None:
            return np.diff(self.offsets).astype(np.float64)
        return np.add.reduceat(self._take(self._weights, slice(None)), self.offsets[:-1])

    def runs(self, bag_bytes: int) -> Iterator[slice]:
        """As many bags at a time as make one piece; a bag of several pieces runs alone."""
        n_bags = len(self.offsets) - 1
        used = self.offsets * self._row_bytes + np.arange(n_bags + 1) * bag_bytes
        first = 0
        while True:
            last = int(np.searchsorted(used, used[first] + PIECE_BYTES, side="right")) - 1
            last = min(max(last, first + 1), n_bags)
            yield slice(first, last)
            if (first := last) == n_bags:
                return

    def positions(self, run: slice) -> slice:
        return slice(int(self.offsets[run.start]), int(self.offsets[run.stop]))

    def pieces(self, run: slice) -> Iterator[slice]:
        whole, size = self.positions(run), max(1, PIECE_BYTES // self._row_bytes)
        for first in range(whole.start, whole.stop, size):
            yield slice(first, min(first + size, whole.stop))

    def offsets_in(self, piece: slice, run: slice) -> Integers:
        return (
            np.clip(self.offsets[run.start : run.stop + 1], piece.start, piece.stop) - piece.start
        )

    def weights(self, piece: slice) -> DeviceArray | None:
        """One for each position."""
        if self._weights is None:
            return None
        return upload(self._take(self._weights, piece), np.float64)

    @contextmanager
    def read(self, piece: slice) -> Iterator[tuple[DeviceRows, DeviceArray]]:
        """The items, in place if there are no steps, and where kernels name a bad one."""
        with self._load(piece) as (rows, first_invalid):
            if self._steps:
                rows = DeviceRows.of(run_steps(self._steps, rows, first_invalid))
            yield rows, first_invalid

    def copy(self, piece: slice, dtype: DTypeLike, then: parts.Steps = ()) -> DeviceArray:
        """The items with contiguous columns, after more steps that keep their width."""
        out = empty_columns(piece.stop - piece.start, self.width, dtype)
        self.copy_to(out, piece, then)
        return out

    def copy_to(self, out: DeviceArray, piece: slice, then: parts.Steps = ()) -> None:
        with self._load(piece) as (rows, first_invalid):
            run_steps((*self._steps, *then), rows, first_invalid, out)

    @contextmanager
    def _load(self, piece: slice) -> Iterator[tuple[DeviceRows, DeviceArray]]:
        if self._indices is None or isinstance(self._rows, np.ndarray):
            rows = DeviceRows.of(cupy().asarray(self._take(self._rows, piece)))
        else:
            rows = DeviceRows.of(self._rows, upload(self._indices[piece], np.int64))
        numbers = range(piece.start, piece.stop) if self._indices is None else self._indices[piece]
        with _refusing(numbers) as first_invalid:
            yield rows, first_invalid

    def _take(self, values: DeviceArray, piece: slice) -> DeviceArray:
        return values[piece if self._indices is None else self._indices[piece]]


@contextmanager
def _refusing(row_numbers: range | Integers) -> Iterator[DeviceArray]:
    """Waits for the kernels, which run to their end on any values, and raises for a bad row."""
    first_invalid = upload([_ALL_VALID], np.int64)
    yield first_invalid
    if (position := first_invalid.get()[0]) != _ALL_VALID:
        raise InvalidRowError(int(row_numbers[position]))
