"""Numbers as spreadsheets write them: with either decimal mark, or as percentages."""

import re
from collections.abc import Callable, Collection

import pyarrow as pa
import pyarrow.compute as pc

from priorshift.io.tables.request import Chunk, Request, TableError

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_COULD_BE_THOUSANDS = r"^[+\x{2212}-]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACE = r"[ \x{a0}\x{202f}']"
_NAMES = {".": "point", ",": "comma"}


class NumberParser:
    """Parses one file's numbers. The first value that shows the decimal mark settles it.

    ``usual`` is the mark to assume for a value like 1.234, if the file's form makes one safe.
    """

    def __init__(self, request: Request, usual: str | None) -> None:
        self._columns = request.numbers
        self._mark = request.decimal
        self._is_declared = request.decimal is not None
        self._usual = usual

    def parse(self, chunk: Chunk) -> Chunk:
        """The chunk with its numbers as floats, and with null for the blank ones."""
        table = chunk.table
        texts = {name: table[name] for name in self._columns if table[name].type == pa.string()}
        if self._mark is None:
            self._mark = self._find_mark(texts.values())
        columns = {name: table[name] for name in table.column_names}
        for name, text in texts.items():
            columns[name] = self._floats(text, _complainer(chunk, name))
        return chunk._replace(table=pa.table(columns))

    def _find_mark(self, columns: Collection[pa.Array]) -> str | None:
        """Once a value has been read with the usual mark, later blocks must keep to that."""
        if evident := next(filter(None, map(_evident_mark, columns)), None):
            return evident
        if self._usual and any(pc.any(pc.match_substring(c, self._usual)).as_py() for c in columns):
            return self._usual
        return None

    def _floats(self, text: pa.Array, refuse: Callable[[pa.Array, str], None]) -> pa.Array:
        mark = self._mark or self._usual
        if mark == ".":
            try:
                return text.cast(pa.float64())
            except pa.ArrowInvalid:
                pass

        text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\N{MINUS SIGN}", "-")
        text = pc.if_else(pc.equal(text, ""), None, text)
        is_percentage = pc.ends_with(text, "%")
        text = pc.utf8_rtrim_whitespace(pc.if_else(is_percentage, _without_last(text), text))
        if self._mark is None:
            refuse(
                pc.match_substring_regex(text, _COULD_BE_THOUSANDS),
                "could hold a decimal mark or a thousands separator. Say which mark this file's "
                "decimals have, with --decimal point or --decimal comma.",
            )
        text = self._with_points(text, mark or ".", refuse)
        refuse(
            pc.invert(pc.match_substring_regex(text, _NUMBER)),
            "is not a number. Correct it, or drop the row.",
        )
        values = text.cast(pa.float64())
        return pc.if_else(is_percentage, pc.divide(values, 100.0), values)

    def _with_points(
        self, text: pa.Array, mark: str, refuse: Callable[[pa.Array, str], None]
    ) -> pa.Array:
        other = "," if mark == "." else "."
        if self._is_declared:
            separator = rf"(?:{re.escape(other)}|{_SPACE})"
            grouped = rf"^[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+({re.escape(mark)}\d*)?$"
            plain = pc.replace_substring_regex(text, separator, "")
            text = pc.if_else(pc.match_substring_regex(text, grouped), plain, text)
        refuse(
            pc.match_substring_regex(
                text, rf"^[+-]?[\d.,]*(\d{_SPACE}|{re.escape(other)})\d[\d.,]*$"
            ),
            f"does not suit the decimal {_NAMES[mark]} of this file's numbers. Correct it or, if "
            f"it has thousands separators, pass --decimal {_NAMES[mark]}.",
        )
        return pc.replace_substring(text, ",", ".") if mark == "," else text


def _evident_mark(text: pa.Array) -> str | None:
    """The mark in the first value whose mark cannot be a thousands separator."""
    for sample in (text[:100], text):
        sample = pc.utf8_trim(sample, " \t%\N{NO-BREAK SPACE}")
        marked = pc.match_substring_regex(sample, r"^[+\x{2212}-]?\d*[.,]\d+([eE][+-]?\d+)?$")
        doubtful = pc.match_substring_regex(sample, _COULD_BE_THOUSANDS)
        if (row := pc.index(pc.and_not(marked, doubtful), True).as_py()) >= 0:
            return "," if "," in sample[row].as_py() else "."
    return None


def _without_last(text: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(text, 0, -1)


def _complainer(chunk: Chunk, name: str) -> Callable[[pa.Array, str], None]:
    def refuse(is_bad: pa.Array, problem: str) -> None:
        if (row := pc.index(is_bad, True).as_py()) >= 0:
            value = chunk.table[name][row].as_py()[:60]
            raise TableError(f"{chunk.place(row)}, column {name!r}: {value!r} {problem}")

    return refuse
