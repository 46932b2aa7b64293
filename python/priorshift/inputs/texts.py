"""Documents, and the encoder that a network reads them with."""

from collections.abc import Sequence

import numpy as np

from priorshift._typing import Integers, Rows, Table
from priorshift.backend.parts import record
from priorshift.inputs.errors import RowError, show
from priorshift.inputs.tables import as_frame, n_rows


@record
class EncoderData:
    """A Hugging Face encoder, whole: its configuration and tokenizer as JSON, and its weights."""

    config: str
    tokenizer: str
    names: tuple[str, ...]
    weights: tuple[Rows, ...]


def as_texts(X: Table) -> list[str]:
    """The strings in a sequence, or in a table of one column."""
    n_rows(X)
    frame = as_frame(X)
    values = np.asarray(X if frame is None else frame.to_numpy(), dtype=object)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"A text encoder takes one string for each item, but X has shape {values.shape}. Pass "
            "the column of texts alone."
        )
    texts = values.ravel().tolist()
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise RowError(row, f"the text is {show(text)}, not a string. Fill it in, or drop it.")
    return texts


def distinct_texts(texts: Sequence[str]) -> tuple[list[str], Integers]:
    """Each text once, and where to find every one of them."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return list(places), np.fromiter(map(places.__getitem__, texts), np.int64, len(texts))
