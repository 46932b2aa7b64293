"""Launches kde.cu: densities and distances between items and a part's fixed points."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from priorshift._typing import Floats, Integers
from priorshift.backend import parts
from priorshift.backend.cuda.rows import segment_length, split
from priorshift.backend.cuda.runtime import (
    DeviceArray,
    ceil_div,
    empty,
    empty_columns,
    launch,
    once_per_device,
    upload,
)

CloudStep: TypeAlias = parts.LogDensities | parts.ManhattanDistances | parts.EuclideanDistances

# As kde.cu lays out a block.
_THREADS, _BLOCK_QUERIES, _SHARED_BYTES = 128, 256, 128 * 64


class Pairs(NamedTuple):
    queries: DeviceArray
    points: DeviceArray
    segments: DeviceArray
    n_queries: int
    n_points: int
    n_dims: int


class Cloud(NamedTuple):
    """A part's points in the kernels' coordinates, and the steps that take rows to the same."""

    points: DeviceArray
    dtype: np.dtype[Any]
    placing: parts.Steps
    scale: float
    classes: DeviceArray | None
    """A step's: each class's points, as a segment."""
    gains: DeviceArray | None
    """A pooling's, as powers of two."""


@once_per_device
def cloud_of(part: CloudStep | parts.DensityAt) -> Cloud:
    points, n_dims = part.points, part.points.shape[1]
    if isinstance(part, parts.LogDensities | parts.DensityAt):
        scale = 1 / (part.bandwidth * np.sqrt(2 * np.log(2)))
        dtype = np.dtype(np.float64 if part.float64 else np.float32)
    else:  # Squares stay finite, whatever the features' units.
        scale, dtype = 1 / max(1, np.abs(points).max()), np.dtype(np.float64)
    center = points.mean(axis=0)
    # Two steps, because scaling first would round away what the subtraction should leave.
    placing = (
        parts.Affine(np.ones(n_dims), -center),
        parts.Affine(np.full(n_dims, scale), np.zeros(n_dims)),
    )
    classes = gains = None
    if isinstance(part, parts.DensityAt):
        if part.log_gains.shape != (len(points),):
            raise ValueError("expected one gain for each point")
        gains = upload(part.log_gains / np.log(2), dtype)
    else:
        starts = np.asarray(part.starts)
        if starts[0] != 0 or starts[-1] != len(points) or (np.diff(starts) <= 0).any():
            raise ValueError("every class needs a run of points")
        classes, _ = split(starts[:-1], starts[1:], len(points))
    placed = upload(((points - center) * scale).T, dtype).T
    return Cloud(placed, dtype, placing, float(scale), classes, gains)


def reduce_classes(step: CloudStep, queries: DeviceArray) -> DeviceArray:
    """Applies a step to rows that its cloud has placed."""
    cloud = cloud_of(step)
    out = empty_columns(len(queries), len(step.starts) - 1)
    if isinstance(step, parts.LogDensities):
        _launch(f"log_densities_{cloud.dtype}", queries, cloud.points, cloud.classes, out)
    else:
        metric = "manhattan" if isinstance(step, parts.ManhattanDistances) else "euclidean"
        _launch(f"{metric}_distances", queries, cloud.points, cloud.classes, 1 / cloud.scale, out)
    return out


def kernel_sums(
    pooling: parts.DensityAt, items: DeviceArray, weights: DeviceArray | None, offsets: Integers
) -> Floats:
    """Each bag's sum of kernels at the pooling's points, for items that its cloud has placed."""
    cloud, n_points = cloud_of(pooling), len(pooling.points)
    length = segment_length(len(items), ceil_div(n_points, _BLOCK_QUERIES), 256)
    segments, cuts = split(offsets[:-1], offsets[1:], length)
    out = empty((len(segments), n_points))
    _launch(f"kernel_sums_{cloud.dtype}", cloud.points, items, segments, cloud.gains, weights, out)
    return np.add.reduceat(out.get(), cuts[:-1])


def _launch(
    name: str, queries: DeviceArray, points: DeviceArray, segments: DeviceArray, *arguments: Any
) -> None:
    pairs = Pairs(queries, points, segments, len(queries), *points.shape)
    blocks = len(segments) * ceil_div(len(queries), _BLOCK_QUERIES)
    launch(f"kde.{name}", blocks, pairs, *arguments, threads=_THREADS, shared=_SHARED_BYTES)
