"""Markdown output. Rows print as they are measured, so an interrupted run keeps its results."""

import platform
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import distributions
from pathlib import Path

from priorshift import _core

PACKAGES = ("priorshift", "QuaPy", "mlquantify", "numpy", "scipy", "scikit-learn")


class Table:
    """Prints its header at once. `columns` maps titles to widths, which align it in a terminal."""

    def __init__(self, columns: Mapping[str, int]) -> None:
        self._widths = [max(len(title), width) for title, width in columns.items()]
        print()
        self.add(columns)
        self.add("-" * width for width in self._widths)

    def add(self, cells: Iterable[object]) -> None:
        padded = (str(cell).ljust(width) for cell, width in zip(cells, self._widths, strict=True))
        print(f"| {' | '.join(padded)} |", flush=True)


def print_machine() -> None:
    """What a reader needs to repeat the figures."""
    installed = (found for name in PACKAGES for found in distributions(name=name))
    versions = ", ".join(f"{found.name} {found.version}" for found in installed)
    cpu = f"{_cpu_name()} ({_core.active_isa().name})"
    print(f"{cpu}, one thread. Python {platform.python_version()}, {versions}.")


def duration(seconds: float) -> str:
    """Three significant figures in the nearest unit."""
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{_figures(seconds / size)} {unit}"
    return f"{_figures(seconds * 1e6)} us"


def times(ratio: float) -> str:
    return f"{_figures(ratio)}x"


def verdict(holds: bool) -> str:
    return "yes" if holds else "NO"


def _figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()
