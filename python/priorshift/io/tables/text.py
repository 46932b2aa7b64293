"""From a stream of bytes, in any encoding, to blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from priorshift.io.tables.request import Request, TableError

MOST_LINE_BYTES = 16 << 20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16's, which it starts with.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NON_ASCII = re.compile(rb"[\x80-\xff]+")


class Block(NamedTuple):
    """Whole lines, of which the first has the number ``line``."""

    data: bytes
    line: int
    is_last: bool = False
    """The last is all that was left, so a record in it may be unfinished."""


def count_lines(data: bytes) -> int:
    """How many line ends there are, of any of the three kinds."""
    count = data.count(b"\n")
    return count + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else count


def after_last_line(data: bytes, end: int | None = None) -> int:
    """Where the last whole line before ``end`` stops. A final CR may be half of a CRLF."""
    end = len(data) if end is None else end
    newline = data.rfind(b"\n", 0, end)
    return max(newline, data.rfind(b"\r", newline + 1, min(end, len(data) - 1))) + 1


def blocks(
    pieces: Iterable[bytes], name: str, line: int, cut: Callable[[bytes, int], int]
) -> Iterator[Block]:
    """Joins and cuts pieces. ``cut(data, line)`` says where the last whole record ends."""
    rest = b""
    for piece, following in pairwise(chain(filter(None, pieces), [b""])):
        data = rest + piece
        if not following:
            yield Block(data if data.endswith(b"\n") else data + b"\n", line, is_last=True)
            return
        end = cut(data, line)
        rest = data[end:]
        if end:
            yield Block(whole := data[:end], line)
            line += count_lines(whole)
        if len(rest) > MOST_LINE_BYTES:
            raise TableError(
                f"{name}, line {line}: the line is longer than the limit of "
                f"{MOST_LINE_BYTES >> 20} MiB. Is this a table, and is every quotation mark closed?"
            )


def as_utf8(pieces: Iterator[bytes], name: str, request: Request) -> Iterator[bytes]:
    """Text without a mark is UTF-8, unless its first bytes beyond ASCII are not: then cp1252."""
    first = next(pieces, b"")
    encoding = _declared_encoding(first, request.encoding)
    decoder = None if encoding is None else codecs.getincrementaldecoder(encoding)()
    line = 1
    for piece in chain([first], pieces, [b""]):
        if decoder is None and not piece.isascii():
            piece += next(pieces, b"") if piece[-1] >= 0x80 else b""
            encoding = _guess_encoding(piece, name, request)
            decoder = codecs.getincrementaldecoder(encoding)()
        if decoder is not None:
            try:
                piece = decoder.decode(piece, final=not piece).encode()
            except UnicodeError as error:
                raise _undecodable(error, str(encoding), name, line) from None
        line += piece.count(b"\n")
        yield piece


def _declared_encoding(start: bytes, given: str | None) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if given is not None:
        return given
    # Without a mark, UTF-16 shows by the zeros in every other byte.
    even, odd = start[0:200:2], start[1:200:2]
    if odd.count(0) > len(odd) / 2:
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) / 2 else None


def _guess_encoding(piece: bytes, name: str, request: Request) -> str:
    # A file that mixes the two is not guessed at: it fails as UTF-8, at the line in question.
    for run in _NON_ASCII.finditer(piece):
        if "\ufffd" not in run[0].decode(errors="replace"):
            return "utf-8"
    request.note(f"{name} is not UTF-8, so it is read as cp1252. If that is wrong, use --encoding.")
    return "cp1252"


def _undecodable(error: UnicodeError, encoding: str, name: str, line: int) -> TableError:
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
    return TableError(
        f"{name}, line {line}: the text is not valid {encoding}. Give its encoding with "
        "--encoding, or save the file as UTF-8."
    )
