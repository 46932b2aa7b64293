"""Reads files, folders and standard input as one stream. Content decides the format, not names."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from priorshift._progress import progress
from priorshift.io.tables import delimited, json_lines, parquet, text
from priorshift.io.tables.request import Chunk, Request, TableError

STDIN = Path("-")
PIECE_BYTES = 4 << 20

_PARQUET = b"PAR1"
_TABLE_NAME = re.compile(
    r"\.(csv|tsv|tab|jsonl|ndjson|json|parquet|pq|psq)(\.(gz|bz2|xz|zst|lz4))?$", re.IGNORECASE
)
# After a comment or a Markdown fence it is still JSON, and is refused as such.
_JSON_OBJECT = re.compile(rb'\s*+((//|```)[^\n]*+\s*+)?\{\s*["}]')
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5/\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22M\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}
_OTHER_FORMATS = {
    b"PK\3\4": "is a zip, a workbook or a .psq file. Unpack it, or save the sheet as CSV.",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save the sheet as CSV.",
    b"ARROW1": "is an Arrow or Feather file. Save it as Parquet.",
}


def expand(paths: Sequence[Path], note: Callable[[str], None]) -> list[Path]:
    """The files, with each folder replaced by the tables that it holds at any depth."""
    files = [file for path in paths for file in (_walk(path, note) if path.is_dir() else [path])]
    seen: set[str] = set()
    for file in files:
        if (real := os.path.realpath(file)) in seen:
            raise TableError(f"{file} is given twice, so its rows would count twice.")
        seen.add(real)
    return files


def _walk(folder: Path, note: Callable[[str], None]) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    tables: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        # Hidden files, Spark's markers and Excel's locks are not data.
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        for name in (name for name in names if not name.startswith((".", "_", "~$"))):
            (tables if _TABLE_NAME.search(name) else others).append(Path(parent, name))
    if others:
        note(f"Skipped {len(others)} file(s) not named like tables, such as {min(others)}.")
    if not tables:
        raise TableError(f"{folder} holds no CSV, TSV, JSON Lines or Parquet file.")
    return sorted(tables)


def starts_with(path: Path, count: int) -> bytes:
    """A regular file's first bytes. A pipe cannot be looked at twice, so it gives none."""
    if path == STDIN or not path.is_file():
        return b""
    with open(path, "rb") as file:
        return file.read(count)


def read(files: Sequence[Path], request: Request) -> Iterator[Chunk]:
    """All the files' rows, in order, in chunks that are never empty."""
    if not _keys_agree(files, request):
        request = replace(request, texts=request.texts + request.keys, keys=())
    regular = all(path != STDIN and path.is_file() for path in files)
    total = sum(path.stat().st_size for path in files) if regular else None
    with progress("Reading", total) as bar:
        chunks = chain.from_iterable(_read_file(path, request, bar.advance) for path in files)
        # A thread that waits on a pipe could not be stopped, so only files are read ahead.
        yield from (chunk for chunk in (_ahead(chunks) if regular else chunks) if len(chunk.table))


def _keys_agree(files: Sequence[Path], request: Request) -> bool:
    if not all(starts_with(path, 4) == _PARQUET for path in files):
        return False
    try:
        return len({parquet.key_types(path, request) for path in files}) == 1
    except (pa.ArrowException, OSError):
        return False  # Reading the file will say what is wrong with it.


def _ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Parses each chunk while the caller works on the one before."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = thread.submit(next, chunks, None)
            yield chunk


def _read_file(path: Path, request: Request, advance: Callable[[float], None]) -> Iterator[Chunk]:
    name = "standard input" if path == STDIN else str(path)
    try:
        if starts_with(path, 4) == _PARQUET:
            size = path.stat().st_size
            with pa.OSFile(str(path)) as file:
                yield from parquet.read(file, name, request, lambda part: advance(part * size))
        else:
            with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
                yield from _read_stream(_pieces(file, advance), name, request)
    except (EOFError, OSError, lzma.LZMAError, pa.ArrowException, zlib.error) as error:
        if getattr(error, "filename", None):
            raise
        raise TableError(f"{name} is cut short or damaged: {error}") from None


def _read_stream(pieces: Iterator[bytes], name: str, request: Request) -> Iterator[Chunk]:
    first = next(pieces, b"")
    for mark, problem in _OTHER_FORMATS.items():
        if first.startswith(mark):
            raise TableError(f"{name} {problem}")
    if first.startswith(_PARQUET):  # Its index is at its end, so it must be stored first.
        with tempfile.TemporaryFile() as file:
            file.writelines(chain([first], pieces))
            yield from parquet.read(file, name, request, lambda part: None)
        return

    pieces = text.as_utf8(chain([first], pieces), name, request)
    first = next(pieces)
    if re.match(rb"\s*\[\s*[{\]]", first):
        raise TableError(
            f"{name} is one JSON array. Write an object on each line instead: jq -c '.[]' does so."
        )
    reader = json_lines if _JSON_OBJECT.match(first) else delimited
    yield from reader.read(chain([first], pieces), name, request)


def _pieces(file: BinaryIO, advance: Callable[[float], None]) -> Iterator[bytes]:
    """The stream's bytes, decompressed."""
    start = file.read(16)
    stream: Any = io.BufferedReader(_Metered(start, file, advance))
    for mark, decompress in _DECOMPRESSORS.items():
        if re.match(mark, start):
            stream = decompress(stream)
    return iter(partial(stream.read, PIECE_BYTES), b"")


class _Metered(io.RawIOBase):
    """Gives back the bytes that were looked at, and then the rest; reports how many pass."""

    def __init__(self, start: bytes, file: BinaryIO, advance: Callable[[float], None]) -> None:
        self._start, self._file, self._advance = io.BytesIO(start), file, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._start.readinto(buffer) or self._file.readinto(buffer)  # type: ignore[attr-defined]
        self._advance(count)
        return count
