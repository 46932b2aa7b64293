"""PyTorch modules, from the ``[neural]`` extra. Only `SoftHistogram` is public."""

from priorshift._optional import require

require("torch", "neural")

from priorshift.neural.soft_histogram import SoftHistogram  # noqa: E402

__all__ = ["SoftHistogram"]


def __dir__() -> list[str]:
    return __all__
