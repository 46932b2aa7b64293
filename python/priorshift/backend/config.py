"""The core's instruction set and threads: set once, on import, from the environment."""

import os
import platform
from importlib import metadata
from pathlib import Path

import joblib
import threadpoolctl

from priorshift import _core


def show_config() -> None:
    """Print the instruction set and the number of threads that the kernels use.

    ``PRIORSHIFT_ISA`` (``baseline``, ``avx2`` or ``avx512``) caps the instruction set.
    ``OMP_NUM_THREADS`` and ``threadpoolctl.threadpool_limits`` cap the threads. The number of
    threads never changes an answer.

    Examples
    --------
    >>> import priorshift as ps
    >>> ps.show_config()  # doctest: +ELLIPSIS
    priorshift ...
    instruction set: ...
    """
    machine = platform.machine()
    baseline = {"x86_64": " (SSE2)", "aarch64": " (NEON)", "arm64": " (NEON)"}.get(machine, "")
    active = _core.active_isa().name
    print(f"priorshift {metadata.version('priorshift')} on {machine}, compiler {_core.compiler}")
    print(f"instruction set: {active}{baseline if active == 'baseline' else ''}")
    print(f"this CPU runs:   {', '.join(instruction_sets())}")
    print(f"threads:         {_core.get_num_threads()}")


def instruction_sets() -> list[str]:
    """The names of the sets that this CPU runs, lowest first."""
    best = _core.best_isa().value
    return [name for name, isa in _core.Isa.__members__.items() if isa.value <= best]


def use_instruction_set(name: str) -> None:
    """Use the named set or, if this CPU lacks it, the best one below."""
    if name not in _core.Isa.__members__:
        options = ", ".join(_core.Isa.__members__)
        raise ValueError(f"PRIORSHIFT_ISA is {name!r}; set it to one of {options}, or unset it.")
    _core.use_isa(min(_core.Isa.__members__[name], _core.best_isa(), key=lambda isa: isa.value))


def _default_threads() -> int:
    # OpenMP allows a list, for nested regions; the first entry is the outermost.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    return joblib.cpu_count()  # Respects the process's affinity and its container's quota.


class _ThreadController(threadpoolctl.LibController):
    user_api = internal_api = "priorshift"
    filename_prefixes = (Path(_core.__file__).name.lower(),)
    check_symbols = ("priorshift_get_num_threads",)

    def get_num_threads(self) -> int:
        return _core.get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        _core.set_num_threads(num_threads)

    def get_version(self) -> None:
        return None


_core.set_num_threads(_default_threads())
threadpoolctl.register(_ThreadController)
if _requested := os.environ.get("PRIORSHIFT_ISA"):
    use_instruction_set(_requested.lower())
