"""The fused histogram against the plain formula in PyTorch, eager and compiled, on one thread.

python bench/soft_histogram.py [--shapes T1A T1B]
"""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from priorshift.neural import SoftHistogram

N_BINS, GAMMA, N_INPUTS = 32, 1000.0, 300


class Shape(NamedTuple):
    n_bags: int
    n_items: int
    extractor: tuple[int, ...]
    head: tuple[int, ...]


# T1B reaches its batch of 500 bags by accumulation; eager PyTorch needs 2 GB for four of them.
SHAPES = {
    "T1A": Shape(21, 250, (798, 118), (906, 1554, 38, 2)),
    "T1B": Shape(4, 1000, (1024, 512), (4096, 28)),
}


def plain_formula(x: Tensor) -> Tensor:
    width = 1 / N_BINS
    distance = x[..., None] - (torch.arange(N_BINS, dtype=x.dtype) + 0.5) * width
    lower, upper = (torch.sigmoid(GAMMA * (distance + side * width / 2)) for side in (1, -1))
    return (lower - upper).mean(dim=1)


def variant(name: str) -> Callable[[Tensor], Tensor]:
    if name == "fused":
        return SoftHistogram(N_BINS, GAMMA)
    return torch.compile(plain_formula) if name == "compiled" else plain_formula


def inputs(shape: Shape) -> tuple[Tensor, Tensor]:
    torch.manual_seed(0)
    x = torch.randn(shape.n_bags, shape.n_items, shape.extractor[-1]).sigmoid()
    return x.requires_grad_(), torch.randn(shape.n_bags, shape.extractor[-1], N_BINS)


def both_passes(op: Callable[[Tensor], Tensor], x: Tensor, dh: Tensor) -> tuple[Tensor, Tensor]:
    h = op(x)
    return h.detach(), torch.autograd.grad(h, x, dh)[0]


def cpu_ms(work: Callable[[], object], seconds: float = 1.0) -> float:
    """The fastest of at least three runs, after one to warm up."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1e3 * min(times)


def dense(widths: tuple[int, ...]) -> nn.Module:
    layers = [(nn.Linear(*pair), nn.LeakyReLU(), nn.Dropout(0.5)) for pair in pairwise(widths)]
    return nn.Sequential(*[module for layer in layers for module in layer][:-2])


def training_step(shape: Shape, op: Callable[[Tensor], Tensor]) -> Callable[[], None]:
    extractor = dense((N_INPUTS, *shape.extractor))
    head = dense((shape.extractor[-1] * N_BINS, *shape.head))
    optimizer = torch.optim.AdamW([*extractor.parameters(), *head.parameters()], fused=True)
    bags = torch.randn(shape.n_bags, shape.n_items, N_INPUTS)

    def step() -> None:
        optimizer.zero_grad()
        head(op(extractor(bags).sigmoid()).flatten(1)).softmax(1)[:, 0].mean().backward()
        optimizer.step()

    return step


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(shape: Shape, name: str) -> list[str]:
    """Runs in a process of its own, so that the peak memory is this variant's."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        op, (x, dh) = variant(name), inputs(shape)
        both_passes(variant("fused"), x[:1, :1], dh[:1])  # Loads PyTorch's lazy modules.
        before = peak_mb()
        results = both_passes(op, x, dh)
        memory = peak_mb() - before
        op_ms = cpu_ms(lambda: both_passes(op, x, dh))
        step_ms = cpu_ms(training_step(shape, op))
    # Each bag's values depend on that bag alone, so one bag serves to measure the error.
    exact = both_passes(plain_formula, x[:1].double(), dh[:1].double())
    error = max(
        float((ours[:1] - true).abs().max() / true.abs().max())
        for ours, true in zip(results, exact, strict=True)
    )
    return [f"{op_ms:.2f}", f"{memory:.0f}", f"{error:.0e}", f"{step_ms:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    print("| Shape | Histogram | Both passes, ms | Times fused | Extra MB | Error | Step, ms |")
    print("|---|---|--:|--:|--:|--:|--:|")
    spawn = multiprocessing.get_context("spawn")
    for label in parser.parse_args().shapes:
        fused_ms = 0.0
        for name in ("fused", "eager", "compiled"):
            with ProcessPoolExecutor(1, spawn) as process:
                op_ms, *rest = process.submit(measure, SHAPES[label], name).result()
            fused_ms = fused_ms or float(op_ms)
            cells = [label, name, op_ms, f"{float(op_ms) / fused_ms:.0f}", *rest]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
