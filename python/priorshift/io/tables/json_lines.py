"""JSON Lines. pyarrow parses each block; Python's parser takes those whose keys or types vary."""

import json
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from priorshift.io.tables import text
from priorshift.io.tables.numbers import NumberParser
from priorshift.io.tables.request import (
    Chunk,
    Request,
    TableError,
    find_columns,
    matches,
    missing_column,
)
from priorshift.io.tables.text import Block

# A number that serves as a group keeps its spelling, so only whole ones may be parsed.
_TEXT_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}


def read(pieces: Iterator[bytes], name: str, request: Request) -> Iterator[Chunk]:
    parser, numbers = _Parser(name, request), NumberParser(request, usual=".")
    for block in text.blocks(pieces, name, 1, lambda data, _: text.after_last_line(data)):
        table = parser.parse_uniform(block)
        table = parser.parse_varied(block) if table is None else table
        parser.require_keys(request.numbers)
        yield numbers.parse(Chunk(table, partial(parser.place, block)))
    parser.require_keys(request.names)


class _Parser:
    def __init__(self, name: str, request: Request) -> None:
        self._name = name
        self._request = request
        self._first_keys: tuple[str, ...] | None = None
        self._unseen = set(request.names)
        self._positions = lru_cache(1024)(self._find_positions)

    def parse_uniform(self, block: Block) -> pa.Table | None:
        """None unless every line has the first one's keys and types."""
        try:
            first = json.loads(block.data[: block.data.index(b"\n")])
            keys = [list(first)[i] for i in find_columns(self._request.names, list(first), "")]
            n = len(self._request.numbers)
            types = [pa.float64()] * n + [_TEXT_TYPES[type(first[key])] for key in keys[n:]]
            schema = pa.schema(zip(keys, types, strict=True))
            table = arrow_json.read_json(
                pa.BufferReader(block.data),
                arrow_json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
                arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except (KeyError, RecursionError, TypeError, ValueError):
            return None
        has_gaps = any(column.null_count for column in table.columns)
        n_lines, n_starts = text.count_lines(block.data), 1 + block.data.count(b"\n{")
        if has_gaps or not table.num_rows == n_lines == n_starts:
            return None
        self._unseen.clear()
        columns = table.columns[:n] + [column.cast(pa.string()) for column in table.columns[n:]]
        return pa.table(columns, names=self._request.names)

    def parse_varied(self, block: Block) -> pa.Table:
        rows = [self._row(data, f"{self._name}, line {line}") for line, data in _lines(block)]
        names = self._request.names
        columns = [pa.array([row[i] for row in rows], pa.string()) for i in range(len(names))]
        return pa.table(columns, names=names)

    def place(self, block: Block, row: int) -> str:
        return f"{self._name}, line {next(islice(_lines(block), row, None))[0]}"

    def require_keys(self, names: tuple[str, ...]) -> None:
        """A key may be absent from some lines, as a blank value, but not from all."""
        for name in names:
            if name in self._unseen and self._first_keys is not None:
                raise missing_column(name, self._first_keys, self._name)

    def _row(self, data: bytes, where: str) -> list[bytes | None]:
        pairs = _pairs(data, where)
        keys = tuple(key for key, _ in pairs)
        self._first_keys = self._first_keys or keys
        row = []
        for name, found in zip(self._request.names, self._positions(keys), strict=True):
            if len(found) > 1:
                raise TableError(f"{where}: the key {name!r} is there twice. Remove one.")
            value = pairs[found[0]][1] if found else None
            if isinstance(value, _Fraction) and name in self._request.numbers:
                value = value.replace(".", self._request.decimal or ".")
            row.append(_text(value, f"{where}, column {name!r}"))
        return row

    def _find_positions(self, keys: tuple[str, ...]) -> list[list[int]]:
        found = {name: matches(name, keys) for name in self._request.names}
        self._unseen -= {name for name, positions in found.items() if positions}
        return list(found.values())


def _lines(block: Block) -> Iterator[tuple[int, bytes]]:
    return (pair for pair in enumerate(block.data.splitlines(), block.line) if pair[1].strip())


class _Fraction(str):
    """A JSON number as it is spelt. Its point is a decimal mark, whatever --decimal says."""


_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=_Fraction, parse_int=str, parse_constant=str
)


def _pairs(data: bytes, where: str) -> tuple[tuple[str, Any], ...]:
    cure = "JSON Lines has one whole object on each line."
    try:
        pairs = _DECODER.decode(data.decode())
    except json.JSONDecodeError as error:
        raise TableError(f"{where}, character {error.colno}: {error.msg}. {cure}") from None
    except RecursionError:
        raise TableError(f"{where}: the value is nested too deeply.") from None
    if not isinstance(pairs, tuple):
        raise TableError(f"{where}: this is not an object. {cure}")
    return pairs


def _text(value: Any, where: str) -> bytes | None:
    if isinstance(value, list | tuple):
        raise TableError(f"{where}: this is a list or an object. Give each value its own key.")
    if isinstance(value, bool):
        return b"true" if value else b"false"
    try:
        return None if value is None else value.encode()
    except UnicodeEncodeError:
        raise TableError(f"{where}: {value[:60]!a} holds half of a character.") from None
