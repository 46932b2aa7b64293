"""CSV and TSV. pyarrow parses each block; Python takes the untidy ones, and finds lines."""

import io
import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from priorshift.io.tables import text
from priorshift.io.tables.dialect import Header, find_header
from priorshift.io.tables.numbers import NumberParser
from priorshift.io.tables.request import Chunk, Request, TableError
from priorshift.io.tables.text import Block

_CLOSED = re.compile(rb'"(?:[^"]++|"")*+"')
_TOTAL = re.compile(r"\s*((grand|sub) ?)?(totals?|sum|summe|gesamt|average):?\s*", re.IGNORECASE)


def read(pieces: Iterator[bytes], name: str, request: Request) -> Iterator[Chunk]:
    """``pieces`` are UTF-8, and the first holds the header."""
    first = next(pieces)
    header = find_header(start := first.decode(), name, request)
    n_above = header.line - 1 + header.n_lines
    above = "".join(islice(io.StringIO(start, newline=""), n_above)).encode()

    parser = _Parser(header, name, request)
    is_continental = header.dialect.delimiter == ";"
    numbers = NumberParser(request, usual=None if is_continental else ".")
    for block in text.blocks(chain([first[len(above) :]], pieces), name, n_above + 1, parser.cut):
        yield numbers.parse(Chunk(parser.parse(block), partial(parser.place, block)))


class _Parser:
    def __init__(self, header: Header, name: str, request: Request) -> None:
        self._dialect = header.dialect
        self._width = len(header.cells)
        self._positions = header.positions(request, name)
        named = [i for i, cell in enumerate(header.cells) if cell.strip()]
        self._n_named = max([*named, *self._positions]) + 1
        self._name = name
        self._request = request
        # A quotation mark opens a field only at its start, and must close it at its end.
        edge = re.escape(self._dialect.delimiter.encode()) + rb"\r\n"
        space = b" " if self._dialect.spaced else b""
        with_quotes = rb'(?<![^%b])"(?:[^"]++|"")*+"(?= *(?:[%b]|\Z))|(?<=[^%b])"' % (
            edge + space,
            edge,
            edge + space,
        )
        self._well_quoted = re.compile(rb'(?:[^"]++|%b)*+' % with_quotes)
        self._whole_records = re.compile(rb'(?:(?:[^"\r\n]++|%b)*+[\r\n])*+' % with_quotes)

    def cut(self, data: bytes, line: int) -> int:
        """Where the last whole record ends: a line break within quotation marks ends none."""
        end = text.after_last_line(data)
        if (quote := self._open_quote(data, end)) is None:
            return end
        if _CLOSED.match(data, quote, end):
            raise self._misquoted(data, quote, line)
        return _reach(self._whole_records, data, quote)

    def parse(self, block: Block) -> pa.Table:
        if block.is_last:
            if (quote := self._open_quote(block.data, len(block.data))) is not None:
                raise self._misquoted(block.data, quote, block.line)
            self._refuse_total(block)
        table = self._parse_tidy(block)
        return self._parse_untidy(block) if table is None else table

    def place(self, block: Block, row: int) -> str:
        line, _ = next(islice(self._rows(block), row, None))
        return f"{self._name}, line {line}"

    def _refuse_total(self, block: Block) -> None:
        """A sheet's row of totals would count as an item. A group of that name has other cells."""
        data = block.data.rstrip(f"\r\n {self._dialect.delimiter}".encode())
        start = text.after_last_line(data)
        line = block.line + text.count_lines(data[:start])
        for _, record in self._dialect.records(data[start:].decode()):
            words = [cell for cell in record if re.search(r"[^\W\d_eE]", cell)]
            is_total = len(words) == 1 and _TOTAL.fullmatch(words[0]) and words[0] == record[0]
            if is_total and words[0].encode() not in data[:start]:
                raise TableError(
                    f"{self._name}, line {line}: this last row looks like a total, not an item. "
                    f"Remove it or, if {words[0]!r} is an item's own value, move it higher up."
                )

    def _open_quote(self, data: bytes, end: int) -> int | None:
        if not self._dialect.quoted or b'"' not in data:
            return None
        reach = _reach(self._well_quoted, data, end)
        return reach if reach < end else None

    def _misquoted(self, data: bytes, quote: int, line: int) -> TableError:
        return TableError(
            f"{self._name}, line {line + text.count_lines(data[:quote])}: a quotation mark opens a "
            "value, but none closes it at its end. Correct it or, if quotation marks are plain "
            "text in this file, pass --no-quotes."
        )

    def _parse_tidy(self, block: Block) -> pa.Table | None:
        """None if a row is ragged or may be empty."""
        if self._dialect.spaced:
            return None
        wanted = list(map(str, self._positions))
        try:
            table = csv.read_csv(
                pa.BufferReader(b"\n" + block.data),  # Or a leading U+FEFF would be dropped.
                csv.ReadOptions(
                    column_names=list(map(str, range(self._width))),
                    block_size=len(block.data) + 2,
                    use_threads=False,
                ),
                csv.ParseOptions(
                    delimiter=self._dialect.delimiter, quote_char=self._dialect.quoted and '"'
                ),
                csv.ConvertOptions(
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.string()),
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        has_blanks = pc.any(_is_blank(table[0])).as_py()
        if has_blanks and pc.any(reduce(pc.and_, map(_is_blank, table.columns))).as_py():
            return None
        return table.rename_columns(self._request.names)

    def _parse_untidy(self, block: Block) -> pa.Table:
        rows = []
        for line, record in self._rows(block):
            if len(record) < self._n_named or any(map(str.strip, record[self._width :])):
                raise self._ragged(line, record)
            rows.append(record)
        columns = [pa.array([row[i] for row in rows], pa.string()) for i in self._positions]
        return pa.table(columns, names=self._request.names)

    def _rows(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        records = self._dialect.records(block.data.decode(), block.line)
        return ((line, record) for line, record in records if any(map(str.strip, record)))

    def _ragged(self, line: int, record: list[str]) -> TableError:
        cure = "Is the row cut short, or is it a note? Complete it, or remove it."
        if len(record) > self._n_named:
            mark = self._dialect.delimiter
            cure = f"A value that holds {mark!r} must be within quotation marks."
        return TableError(
            f"{self._name}, line {line}: the row has {len(record)} value(s), but the header has "
            f"{self._n_named}. {cure}"
        )


def _reach(pattern: re.Pattern[bytes], data: bytes, end: int) -> int:
    return match.end() if (match := pattern.match(data, 0, end)) else 0


def _is_blank(column: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))
