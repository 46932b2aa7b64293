"""Bags whose true class shares are known: drawn by a protocol, or ready-made."""

from collections.abc import Iterator, Sized
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from priorshift._typing import Floats, Table
from priorshift.evaluation.batches import Batch, DrawnBatch, Pool, given_batches
from priorshift.inputs.errors import listing, warn
from priorshift.inputs.labels import Labels, codes_among, encode_labels, require_one_for_each_row
from priorshift.inputs.shares import as_shares, order_by_name
from priorshift.inputs.tables import as_frame
from priorshift.protocols import NPP, BagProtocol

_BATCH_ITEMS = 2**20
_BATCH_SHARES = 2**13  # Solves slow down with the classes, and the progress bar should still move.


class DrawnTrial(NamedTuple):
    """``labels`` has only the classes that occur; ``true`` has a column for every class."""

    X: Table
    labels: Labels
    protocol: BagProtocol
    true: Floats

    def batches(self) -> Iterator[Batch]:
        pool = Pool(self.X)
        n_bags = _BATCH_SHARES // self.true.shape[1]
        n_items = min(_BATCH_ITEMS, n_bags * self.protocol.bag_size)
        # A method's own steps, such as KDE, run over the pool for each batch, so keep them few.
        n_items = max(n_items, 8 * len(self.labels.codes))
        for draw in self.protocol._chunks(self.labels, n_items):
            yield DrawnBatch(pool, draw.indices)


class GivenTrial(NamedTuple):
    bags: Any
    true: Floats

    def batches(self) -> Iterator[Batch]:
        count = 0
        for batch in given_batches(self.bags):
            count += len(batch.sizes)
            if count > len(self.true):
                raise _unequal(f"more than {len(self.true)}", len(self.true))
            yield batch
        if count < len(self.true):
            raise _unequal(count, len(self.true))


Trial: TypeAlias = DrawnTrial | GivenTrial


def read_trial(X: Table, y: ArrayLike, protocol: Any, classes: NDArray[Any]) -> Trial:
    """What `evaluate` was given, with the true shares in the order of ``classes``."""
    if protocol is None:
        return given_trial(X, y, classes)
    labels = encode_labels(y)
    require_one_for_each_row(labels, X)
    return drawn_trial(X, labels, protocol, classes)


def drawn_trial(X: Table, labels: Labels, protocol: Any, classes: NDArray[Any]) -> DrawnTrial:
    if not isinstance(protocol, BagProtocol):
        raise TypeError(
            f"protocol must be an APP, UPP or NPP, such as UPP(bag_size=100); got {protocol!r}."
        )
    if protocol.random_state is None:  # Every pass must see the same bags.
        protocol = replace(protocol, random_state=int(np.random.default_rng().integers(2**63)))

    codes_among(labels.classes[labels.codes], classes)  # Names the row of an unknown label.
    occurs = labels.counts > 0
    labels = Labels(labels.classes[occurs], (np.cumsum(occurs) - 1)[labels.codes])
    prevalences = protocol._prevalences(labels)
    columns = codes_among(labels.classes, classes)
    if len(columns) < len(classes) and not isinstance(protocol, NPP):
        warn(
            f"No held-out item has the class {listing(np.delete(classes, columns))}, so its true "
            "share is 0 in every bag. Label more of it to measure it."
        )
    true = np.zeros((len(prevalences), len(classes)))
    true[:, columns] = prevalences
    return DrawnTrial(X, labels, protocol, true)


def given_trial(bags: Any, prevalences: Any, classes: NDArray[Any]) -> GivenTrial:
    if (frame := as_frame(prevalences)) is not None:
        prevalences = frame.to_numpy()[:, order_by_name("prevalences", frame.columns, classes)]
    if np.ndim(prevalences) != 2 or np.shape(prevalences)[1] != len(classes):
        raise ValueError(
            f"Ready-made bags need their prevalences, of shape (n_bags, {len(classes)}); got "
            f"{np.shape(prevalences)}. To draw bags from labelled items, give a protocol."
        )
    true = as_shares("the prevalences", prevalences).copy()
    if isinstance(bags, Sized) and not hasattr(bags, "tocsr") and len(bags) != len(true):
        raise _unequal(len(bags), len(true))
    return GivenTrial(bags, true)


def _unequal(n_bags: object, n_prevalences: int) -> ValueError:
    return ValueError(
        f"There are {n_bags} bags, but {n_prevalences} rows of prevalences. Give one for each bag."
    )
