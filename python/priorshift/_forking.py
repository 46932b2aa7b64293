"""Keeps other libraries' OpenMP code from hanging in a forked process.

A child inherits GNU OpenMP's record of its threads but not the threads, and waits for them for
ever. The core starts its own threads in each call; scikit-learn and PyTorch do not.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_FIRST_PROCESS = os.getpid()


def fork_safe() -> AbstractContextManager[Any]:
    """Within this, OpenMP runs on one thread if the process is a forked one."""
    return nullcontext() if os.getpid() == _FIRST_PROCESS else _one_thread()


@contextmanager
def _one_thread() -> Iterator[None]:
    with ExitStack() as restore:
        # PyTorch gives MKL a count of its own, which overrides OpenMP's.
        if (torch := sys.modules.get("torch")) and (count := torch.get_num_threads()) > 1:
            torch.set_num_threads(1)
            restore.callback(torch.set_num_threads, count)
        with _openmp().limit(limits=1):
            yield


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")
