"""Finds out, before a long read, that a result could not or should not go where it is sent."""

import os
from collections.abc import Sequence
from pathlib import Path

from typer import BadParameter

from priorshift._optional import require
from priorshift.io.tables.paths import STDIN
from priorshift.io.tables.results import WRITERS

_PICTURES = (".png", ".svg", ".pdf")


def check_psq(path: Path, inputs: Sequence[Path]) -> None:
    _check_path(path, inputs)
    if path.suffix.lower() in WRITERS:
        raise BadParameter("this writes a .psq file, not a table.", param_hint="--output")


def check_table(path: Path | None, inputs: Sequence[Path]) -> None:
    if path is not None and path != STDIN:
        _check_extension(path, [*WRITERS, ""], "--output")
        _check_path(path, inputs)


def check_plot(path: Path | None, inputs: Sequence[Path]) -> None:
    if path is not None:
        _check_extension(path, _PICTURES, "--plot")
        _check_path(path, inputs)
        require("matplotlib", "plot").use("agg")


def _check_extension(path: Path, known: Sequence[str], flag: str) -> None:
    if path.suffix.lower() not in known:
        endings = ", ".join(filter(None, known))
        raise BadParameter(f"the name must end in one of {endings}.", param_hint=flag)


def _check_path(path: Path, inputs: Sequence[Path]) -> None:
    if path == STDIN or path.is_dir():
        raise BadParameter(f"give the name of a file to write; got {path}.")
    if not path.parent.is_dir():
        raise BadParameter(f"cannot write {path}, since there is no folder {path.parent}.")
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise BadParameter(f"{path} is also an input. Write the result somewhere else.")
