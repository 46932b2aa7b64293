"""A file's bytes, decompressed, a piece at a time."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

PIECE_BYTES = 4 << 20

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5/\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22M\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}


def pieces(file: BinaryIO, advance: Callable[[float], None]) -> Iterator[bytes]:
    """``advance`` is told how many of the file's own bytes have been read."""
    start = file.read(16)
    stream: Any = io.BufferedReader(_Metered(start, file, advance))
    for mark, decompress in _DECOMPRESSORS.items():
        if re.match(mark, start):
            stream = decompress(stream)
    with stream:
        yield from iter(partial(stream.read, PIECE_BYTES), b"")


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
