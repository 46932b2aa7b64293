"""Rebuilds objects from nodes. Anything may be wrong with them: the caller explains any error."""

import sys
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from priorshift.io.psq import checks, classes, embedded, migrations
from priorshift.io.psq.archive import Archive, RefusedError
from priorshift.io.psq.kinds import COLLECTIONS, METRICS, MOST_DEPTH, RAW_DTYPE, TEXTUAL

# Nodes that each refer twice to the one before would take for ever to hash or to print.
_MOST_EXPANDED_NODES = 50_000_000


def decode(archive: Archive, trusted: Sequence[str]) -> Any:
    decoder = _Decoder(archive, trusted)
    for node in archive.manifest["nodes"]:
        decoder.add(node)
    return decoder.value(archive.manifest["root"])


class _Decoder:
    def __init__(self, archive: Archive, trusted: Sequence[str]) -> None:
        self._version = archive.manifest["version"]
        self._blobs = dict(enumerate(archive.blobs))
        self._trusted = trusted
        self._built: list[tuple[Any, int, int]] = []  # Each object, its depth and expanded size.
        self._depth = self._size = 1

    def add(self, node: dict[str, Any]) -> None:
        self._depth = self._size = 1
        self._built.append((self._build(node), self._depth, self._size))

    def value(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if not 0 <= value["node"] < len(self._built):
            raise ValueError(f"node {value['node']} is used before it is defined")
        built, depth, size = self._built[value["node"]]
        self._depth, self._size = max(self._depth, depth + 1), self._size + size
        if self._depth > 2 * MOST_DEPTH or self._size > _MOST_EXPANDED_NODES:
            raise ValueError("its objects are nested too deeply")
        return built

    def _build(self, node: dict[str, Any]) -> Any:
        match kind := node["kind"]:
            case "object":
                return self._object(node["class"], self._fields(node["fields"]))
            case "enum":
                return self._enum(node["class"], node["name"])
            case "array":
                return self._array(node["dtype"], node["shape"], node["order"], node["blob"])
            case "objects":
                return np.fromiter(self._items(node["items"]), object).reshape(node["shape"])
            case "scalar":
                return self.value(node["array"]).reshape(())[()]
            case "dict":
                keys, values = self._items(node["keys"]), self._items(node["values"])
                return dict(zip(keys, values, strict=True))
            case "range":
                return range(*node["items"])
            case "metric":
                return METRICS[node["name"]]
            case "bytes":
                return self._blob(node["blob"])
            case "csr":
                matrix = sparse.csr_matrix(tuple(self._items(node["items"])), tuple(node["shape"]))
                matrix.check_format(full_check=True)
                return matrix
            case "neighbors":
                return NearestNeighbors(n_neighbors=node["count"]).fit(self.value(node["points"]))
            case "skops":
                return embedded.loads(self._blob(node["blob"]), self._trusted)
        if kind in COLLECTIONS:
            return COLLECTIONS[kind](self._items(node["items"]))
        if kind in TEXTUAL:
            return TEXTUAL[kind][2](node["text"])
        raise _unknown(f"a node of the kind {kind!r}")

    def _object(self, name: str, fields: dict[str, Any]) -> Any:
        name, fields = migrations.upgrade(name, fields, self._version)
        cls = _class(name)
        if unknown := classes.unknown_fields(cls, fields):
            raise _unknown(f"the field {name}.{unknown[0]}")
        instance = classes.rebuild(cls, fields)
        checks.check(instance)
        return instance

    def _enum(self, name: str, member: str) -> Enum:
        cls = _class(migrations.upgrade(name, {}, self._version)[0])
        if not issubclass(cls, Enum) or member not in cls.__members__:
            raise _unknown(f"the value {name}.{member}")
        return cls[member]

    def _array(self, dtype: str, shape: list[int], order: Any, blob: int) -> Any:
        if not RAW_DTYPE.fullmatch(dtype):
            raise ValueError(f"an array has the type {dtype!r}")
        flat = np.frombuffer(self._blob(blob), dtype)
        if flat.dtype.kind == "U" and flat.view("<u4").max(initial=0) > sys.maxunicode:
            raise ValueError("an array of text holds something that is not a character")
        return flat.astype(flat.dtype.newbyteorder("=")).reshape(shape, order=order)

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.value(value) for name, value in fields.items()}

    def _items(self, items: list[Any]) -> list[Any]:
        return [self.value(item) for item in items]

    def _blob(self, number: int) -> bytes:
        """Each serves once, so the file's size bounds the memory that loading takes."""
        if number not in self._blobs:
            raise ValueError(f"blob {number} is missing, or is used twice")
        return self._blobs.pop(number)


def _class(name: str) -> type:
    try:
        return classes.named(name)
    except KeyError:
        raise _unknown(f"the class {name!r}") from None


def _unknown(what: str) -> RefusedError:
    return RefusedError(
        f"holds {what}, which this priorshift does not know. If a newer release wrote the file, "
        "upgrade priorshift; otherwise it was altered."
    )
