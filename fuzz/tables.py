"""CSV, TSV, JSON Lines and Parquet, compressed or not. An input's first byte picks the flags.

Two parsers share each text format, pyarrow's for tidy blocks and Python's for the rest. They must
give the same rows.
"""

from pathlib import Path
from typing import Any
from unittest.mock import patch

from fuzz.outcomes import unless_refused
from priorshift.io.tables import delimited, files, json_lines
from priorshift.io.tables.request import Request
from tests.io.test_tables import FORMS, REFUSALS

_FLAGS: tuple[dict[str, Any], ...] = (
    {},
    {"keys": ()},
    {"keys": (), "texts": ("site",)},
    {"decimal": ","},
    {"decimal": "."},
    {"delimiter": " "},
    {"encoding": "shift_jis"},
    {"quoted": False},
)


def seeds() -> list[bytes]:
    samples = [s.encode() if isinstance(s, str) else s for s in (*FORMS.values(), *REFUSALS)]
    return [b"\0" + sample for sample in samples if len(sample) < 4096]


def check(data: bytes, folder: Path) -> None:
    flags = _FLAGS[data[0] % len(_FLAGS) if data else 0]
    request = Request(**{"numbers": ("p",), "keys": ("site",), **flags})
    (path := folder / "table").write_bytes(data[1:])
    rows = unless_refused(lambda: _rows(path, request), path)
    with (
        patch.object(delimited._Parser, "_parse_tidy", lambda *_: None),
        patch.object(json_lines._Parser, "parse_uniform", lambda *_: None),
    ):
        assert unless_refused(lambda: _rows(path, request), path) == rows


def _rows(path: Path, request: Request) -> list[tuple[str, str]]:
    """As text, in which NaN equals NaN."""
    return [
        (chunk.place(k), repr(row))
        for chunk in files.read([path], request)
        for k, row in enumerate(chunk.table[:100].to_pylist())
    ]
