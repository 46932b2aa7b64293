import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priorshift.inputs.labels import encode_labels, encode_training_labels

WORDS, ORDER = ["mid", "low", "top", "low"], ["top", "mid", "low"]
ORDERED = pd.Categorical(WORDS, ORDER, ordered=True)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.integers(-(2**63), 2**63 - 1)) | st.lists(st.text("aé名1", min_size=1)))
def test_encoding_loses_nothing(y):
    labels = encode_labels(y)
    assert labels.classes.tolist() == sorted(set(y))
    assert labels.classes[labels.codes].tolist() == y


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.array(WORDS, "S"), sorted(ORDER)),
        (np.array(WORDS, object)[:, None], sorted(ORDER)),
        (pd.Series(WORDS, dtype="string"), sorted(ORDER)),
        (pd.Categorical(WORDS, ORDER), sorted(ORDER)),
        (pl.Series(WORDS, dtype=pl.Categorical), sorted(ORDER)),
        (pa.array(WORDS).dictionary_encode(), sorted(ORDER)),
        (ORDERED, ORDER),
        (pd.Series(ORDERED), ORDER),
        (pd.DataFrame({"y": ORDERED}), ORDER),
        (pl.Series(WORDS, dtype=pl.Enum(ORDER)), ORDER),
        (pa.array(ORDERED), ORDER),
        (pa.chunked_array([pa.array(ORDERED)]), ORDER),
    ],
)
def test_classes_are_sorted_unless_an_order_is_declared(y, classes):
    labels = encode_labels(y)
    assert labels.classes.tolist() == classes
    assert labels.classes[labels.codes].tolist() == WORDS


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", None],
        ["a", "b", np.nan],
        ["a", "b", " "],
        [0, 1, np.nan],
        np.ma.array([0, 1, 1], mask=[0, 0, 1]),
        pd.Series([0, 1, None], dtype="Int64"),
        pd.Series(["a", "b", None], dtype="string"),
        pd.Categorical(["a", "b", None], ordered=True),
        pl.Series([True, False, None]),
        pa.array(["a", "b", None]),
        pa.array(["a", "b", None]).dictionary_encode(),
    ],
)
def test_a_blank_label_is_named_by_its_row(y):
    with pytest.raises(ValueError, match="row 2, the label is blank"):
        encode_labels(y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", 1], "row 1, .*all strings or all numbers"),
        ([0, 0.5], "row 1, .*continuous"),
        (np.eye(2), "argmax"),
        ([], "labelled set is empty"),
        (["a", "a"], "only one class, 'a'"),
        (pd.Categorical(["a", "b"], ["a", "b", "c"], ordered=True), "class 'c'"),
    ],
)
def test_labels_that_cannot_train_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        encode_training_labels(y)
