"""Imports of packages that only an extra installs."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """The module, or an ImportError that names the extra which brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").split(".")[0] != module.split(".")[0]:
            raise
        raise ImportError(
            f"This needs {error.name}, which priorshift's [{extra}] extra installs: "
            f'pip install ".[{extra}]" in a clone of priorshift.'
        ) from None
