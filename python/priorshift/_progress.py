"""A progress bar for long work: shown on a terminal, and silent anywhere else."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS = 1.0  # Work that ends sooner shows nothing.
_screen = threading.Lock()  # One bar at a time: nested work stays quiet.


class Progress:
    def __init__(self, description: str, total: float | None, visible: bool) -> None:
        self._description = description
        self._total = total
        self._done = 0.0
        self._show_at = time.monotonic() + _QUIET_SECONDS if visible else float("inf")
        self._bar: Any = None

    def advance(self, amount: float = 1, note: str = "") -> None:
        self._done += amount
        if self._bar is None and time.monotonic() >= self._show_at:
            from rich import console, progress

            self._bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task("", total=self._total)
            self._bar.start()
        if self._bar is not None:
            from rich.markup import escape

            text = escape(f"{self._description} {note}".strip())
            self._bar.update(self._task, completed=self._done, description=text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Progress]:
    """Call ``advance`` on the result as the work goes; ``total`` is None if it is unknown."""
    on_terminal = getattr(sys.stderr, "isatty", bool)() and not multiprocessing.parent_process()
    visible = on_terminal and _screen.acquire(blocking=False)
    bar = Progress(description, total, visible)
    try:
        yield bar
    finally:
        bar.close()
        if visible:
            _screen.release()
