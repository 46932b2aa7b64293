from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from priorshift._typing import Floats, Integers, Rows

_Int32s: TypeAlias = NDArray[np.int32]
_Report: TypeAlias = Callable[[int], None]

class Features:
    @overload
    def __init__(self, matrix: Rows) -> None: ...
    @overload
    def __init__(self, indptr: Any, indices: Any, data: Rows, n_cols: int) -> None: ...

class SvmLoss:
    __members__: ClassVar[dict[str, SvmLoss]]

class SvmSettings:
    def __init__(
        self,
        loss: SvmLoss,
        beta: float,
        C: float,
        tolerance: float,
        max_cuts: int,
        center: Floats,
        gain: Floats,
        has_intercept: bool,
    ) -> None: ...

def train_svms(
    features: Features,
    labels: Integers,
    samples: Sequence[Integers],
    settings: SvmSettings,
    report: _Report,
) -> list[tuple[Floats, float, int, bool]]: ...
def scores(features: Features, weights: Floats, intercept: float) -> Floats: ...
def most_violated(
    loss: SvmLoss, beta: float, positives: Floats, negatives: Floats
) -> tuple[int, int, float, float]: ...

class Criterion:
    __members__: ClassVar[dict[str, Criterion]]

class Stop:
    __members__: ClassVar[dict[str, Stop]]

class TreeSettings:
    def __init__(
        self,
        criterion: Criterion,
        squared: bool,
        stop: Stop,
        max_depth: int,
        min_leaf_size: int,
        max_features: int,
        row_fraction: float,
    ) -> None: ...

def grow_trees(
    features: Features,
    labels: Integers,
    n_classes: int,
    samples: Sequence[Integers],
    jobs: Sequence[tuple[int, int]],
    settings: TreeSettings,
    report: _Report,
) -> list[tuple[_Int32s, Floats, _Int32s]]: ...

class Forest:
    def __init__(
        self,
        features: _Int32s,
        thresholds: Floats,
        targets: _Int32s,
        starts: Integers,
        n_features: int,
        n_classes: int,
    ) -> None: ...
    def votes(self, features: Features) -> NDArray[np.float32]: ...
    def vote_shares(self, features: Features) -> Floats: ...
