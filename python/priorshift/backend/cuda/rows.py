"""How kernels see a matrix and its bags: the mirrors of rows.cuh and of common.cuh's Segment."""

from typing import NamedTuple

import numpy as np

from priorshift._typing import Integers
from priorshift.backend.cuda.runtime import DeviceArray, ceil_div, upload

# Enough blocks to fill a large card a few times. It is fixed, so that the order of a sum does not
# depend on the card.
_BLOCKS = 4096


class DeviceRows(NamedTuple):
    data: DeviceArray
    indices: DeviceArray | None
    n_positions: int
    n_cols: int
    row_stride: int
    col_stride: int
    is_float32: bool

    @staticmethod
    def of(matrix: DeviceArray, indices: DeviceArray | None = None) -> "DeviceRows":
        if matrix.dtype not in (np.float32, np.float64):
            raise ValueError("expected float32 or float64")
        size = matrix.dtype.itemsize
        row_stride, col_stride = (stride // size for stride in matrix.strides)
        count = len(matrix if indices is None else indices)
        return DeviceRows(
            matrix, indices, count, matrix.shape[1], row_stride, col_stride, size == 4
        )


def checked_offsets(offsets: Integers | None, count: int) -> Integers:
    if offsets is None:
        offsets = np.array([0, count])
    rising = len(offsets) > 0 and (np.diff(offsets) > 0).all()
    if not rising or offsets[0] != 0 or offsets[-1] != count:
        raise ValueError("offsets must rise from zero to the number of items, with no empty bag")
    return np.asarray(offsets, np.int64)


def upload_segments(firsts: Integers, lasts: Integers, bags: Integers) -> DeviceArray:
    return upload(np.column_stack([firsts, lasts, bags]), np.int64)


def split(firsts: Integers, lasts: Integers, length: int) -> tuple[DeviceArray, Integers]:
    """Bags as segments of at most this length, and the offsets of each bag's among them."""
    counts = ceil_div(lasts - firsts, length)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    bags = np.repeat(np.arange(len(firsts)), counts)
    starts = firsts[bags] + (np.arange(offsets[-1]) - offsets[bags]) * length
    return upload_segments(starts, np.minimum(starts + length, lasts[bags]), bags), offsets


def segment_length(n_positions: int, blocks_per_segment: int, least: int) -> int:
    """A multiple of `least` that gives the card enough blocks, and no more."""
    wanted = ceil_div(n_positions * blocks_per_segment, _BLOCKS * least)
    return least * max(1, int(wanted))
