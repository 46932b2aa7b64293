"""What counts as a clear error."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import priorshift

_T = TypeVar("_T")


def unless_refused(read: Callable[[], _T], path: Path) -> _T | None:
    """The result, or None after a ValueError that starts by naming the file."""
    try:
        return read()
    except ValueError as error:
        if not str(error).startswith(str(path)):
            raise
        return None


@contextmanager
def allowing_own_errors() -> Iterator[None]:
    """Those that priorshift raises itself were written for users. NumPy's, say, were not."""
    try:
        yield
    except (TypeError, ValueError) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_ours = Path(frame.filename).is_relative_to(Path(priorshift.__file__).parent)
        if not (is_ours and str(frame.line).startswith("raise")):
            raise
