"""The types that annotations use, named once."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FilePath: TypeAlias = str | os.PathLike[str]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[np.floating[Any]]
"""A float32 or float64 matrix with one row for each item, in any memory layout."""
Table: TypeAlias = Any
"""Items as users hold them: an array, a data frame, a sparse matrix or a sequence of texts."""
