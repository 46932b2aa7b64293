"""Times `priorshift estimate` on a large Parquet file, against pyarrow reading the same columns.

    python bench/stream.py                  # 100,000,000 binary scores in 10,000 groups
    python bench/stream.py --rows 10000000  # a quick look

The targets: at most twice pyarrow's time, within 500 MB, and no more memory at ten times the rows.
Each measurement is a process of its own. Times are given without and with the process's start, and
the longer run reads the file ten times over, through hard links. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

ROWS_A_WRITE = 1 << 20  # pyarrow's own size for a row group


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    seconds_with_start: float


def scores(rng: np.random.Generator, is_positive: np.ndarray) -> np.ndarray:
    """Calibrated for an even mix, with an AUC of 0.92."""
    return 1 / (1 + np.exp(-2 * rng.normal(2.0 * is_positive - 1)))


def write_data(folder: Path, options: argparse.Namespace) -> np.ndarray:
    """An audit, and rows whose groups are in random order. Gives each group's true share."""
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 2
    parquet.write_table(pa.table({"p": scores(rng, labels), "y": labels}), folder / "audit.parquet")

    shares, ids = rng.random(options.groups), np.arange(options.groups)
    keys = pa.array([f"site-{k:06}" for k in ids] if options.keys == "text" else ids)
    schema = pa.schema({"p": options.dtype, "site": keys.type})
    with parquet.ParquetWriter(folder / "data.parquet", schema) as writer:
        for start in range(0, options.rows, ROWS_A_WRITE):
            site = rng.integers(options.groups, size=min(ROWS_A_WRITE, options.rows - start))
            p = scores(rng, rng.random(len(site)) < shares[site]).astype(options.dtype)
            writer.write_table(pa.table([p, keys.take(site)], schema=schema))
    return shares


def work(task: str, *arguments: str) -> None:
    """Runs in the child, and prints what the task cost once its imports were done."""
    if task == "pyarrow":
        import pyarrow.dataset  # noqa: F401  (or read_table would import it, on the clock)
    else:
        from priorshift.cli import main as command

    start, cpu_start = perf_counter(), process_time()
    if task == "pyarrow":
        parquet.read_table(arguments[0], columns=["p", "site"])
    else:
        try:
            command(arguments)
        except SystemExit as end:
            if end.code:
                raise
    print(json.dumps([perf_counter() - start, process_time() - cpu_start, peak_megabytes()]))


def peak_megabytes() -> float:
    """From Linux's own count, since getrusage's starts at the parent's size."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def measure(*task: object, repeats: int = 1) -> Cost:
    """The quickest of the runs."""
    costs = []
    for _ in range(repeats):
        start = perf_counter()
        command = [sys.executable, __file__, "--work", *map(str, task)]
        child = subprocess.run(command, capture_output=True, text=True)
        if child.returncode:
            sys.exit(child.stderr)
        costs.append(Cost(*json.loads(child.stdout), perf_counter() - start))
    return min(costs)


def report(name: str, cost: Cost, baseline: Cost, scale: int = 1, note: str = "") -> None:
    ratios = [ours / theirs / scale for ours, theirs in zip(cost, baseline, strict=True)]
    print(
        f"{name:<20}{cost.seconds:7.2f} s {ratios[0]:5.2f}x{cost.cpu_seconds:8.2f} s "
        f"{ratios[1]:5.2f}x{cost.seconds_with_start:8.2f} s {ratios[3]:5.2f}x"
        f"{cost.megabytes:7.0f} MB  {note}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--groups", type=int, default=10_000)
    parser.add_argument("--keys", choices=["text", "integer"], default="text")
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float64")
    parser.add_argument("--methods", nargs="+", default=["pacc", "auto", "emq", "kdeyml"])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shares = write_data(folder, options)
        data, model, out = (folder / n for n in ("data.parquet", "m.psq", "out.parquet"))
        (tenfold := folder / "tenfold").mkdir()
        for k in range(10):
            os.link(data, tenfold / f"{k}.parquet")

        print(
            f"{options.rows:,} {options.dtype} scores in {options.groups:,} {options.keys} groups"
        )
        print(f"{'':<20}{'time':>16}{'CPU time':>17}{'with start':>17}{'peak':>10}")
        baseline = measure("pyarrow", data, repeats=options.repeats)
        report("pyarrow read_table", baseline, baseline)
        for method in options.methods:
            audit = (folder / "audit.parquet", "--label", "y", "--score", "p")
            measure("priorshift", "fit", *audit, "--method", method, "-o", model)
            estimate = ("priorshift", "estimate", model, "--by", "site", "-o", out)
            cost = measure(*estimate, data, repeats=options.repeats)
            error = np.abs(parquet.read_table(out)["prevalence"].to_numpy()[1::2] - shares).mean()
            report(method, cost, baseline, note=f"mean error {error:.4f}")
            if method == options.methods[0]:
                report(f"{method}, 10x the rows", measure(*estimate, tenfold), baseline, scale=10)


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
