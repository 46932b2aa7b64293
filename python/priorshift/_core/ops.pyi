from typing import TypeAlias

from priorshift._typing import Floats, Integers, Rows

_Settings: TypeAlias = tuple[int, float, float, float, bool]

def soft_histogram(
    rows: Rows, offsets: Integers, settings: _Settings, weights: Floats | None
) -> Rows: ...
def soft_histogram_backward(
    rows: Rows, offsets: Integers, settings: _Settings, dh: Rows
) -> Rows: ...
