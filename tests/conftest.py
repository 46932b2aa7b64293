"""Fixtures that any test may use."""

import pytest

from priorshift import _core
from priorshift.backend import config


@pytest.fixture(params=config.instruction_sets())
def isa(request):
    """Runs the test once on each instruction set that this CPU has."""
    before = _core.active_isa().name
    config.use_instruction_set(request.param)
    yield request.param
    config.use_instruction_set(before)
