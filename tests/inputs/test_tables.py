import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import priorshift as ps
from priorshift.inputs.tables import Columns

FRAME = pd.DataFrame({"age": [1.0, 5.0], "size": [2.0, 3.0]})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arrays_are_read_in_place(dtype):
    X = np.ones((6, 4), dtype)[::2, ::-1]
    assert np.shares_memory(Columns.of(X).matrix(X), X)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (
            pd.DataFrame({"size": [1, None], "age": [1, 2]}, dtype="Int64"),
            ValueError,
            "row 1, column 'size'",
        ),
        (pl.DataFrame({"age": [1, 2], "size": [1, None]}), ValueError, "row 1, column 'size'"),
        (pa.table({"age": [1, 2], "size": [True, None]}), ValueError, "row 1, column 'size'"),
        (np.ma.array(np.eye(2), mask=[[0, 0], [0, 1]]), ValueError, "row 1, column 'size'"),
        (pd.DataFrame({"age": [1], "size": ["2"]}), ValueError, "column 'size' is '2', not a"),
        (pl.DataFrame({"age": [1], "size": ["2"]}), ValueError, "column 'size' is '2', not a"),
        ([[1, 2], [1, 2j]], ValueError, "row 1, column 1 is 2j"),
        ([[1, 2], [1]], ValueError, "row 1, .*equally long"),
        (np.zeros((2, 3)), ValueError, "expecting 2 features"),
        (np.zeros((2, 2, 2)), ValueError, "use predict_bags"),
        (np.zeros((2, 2), "M8[ns]"), TypeError, "plain numbers"),
        (sparse.eye(2), TypeError, "toarray"),
        (pl.from_pandas(FRAME).lazy(), TypeError, "Collect"),
        ({"age": [1], "size": [2]}, TypeError, "got dict"),
        ("scores.csv", TypeError, "got str"),
    ],
)
def test_a_table_that_is_not_all_numbers_is_explained(X, error, message):
    with pytest.raises(error, match=message):
        ps.HDx().fit(FRAME, [0, 1]).predict(X)
