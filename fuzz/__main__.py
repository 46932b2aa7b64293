"""Runs each harness under Atheris, with caps on memory and time, and stops at the first find.

    python -m fuzz [HARNESS...] [--seconds 60]
    python -m fuzz HARNESS --replay build/fuzz/HARNESS/crash-...

The corpus stays in build/fuzz, so each run goes on from the last.
"""

import argparse
import resource
import subprocess
import sys
import warnings
from hashlib import sha1
from importlib import import_module
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from fuzz import HARNESSES

MOST_MEGABYTES = 2048
MOST_SECONDS_AN_INPUT = 20


def import_instrumented(name: str) -> ModuleType:
    """The harness, with priorshift reporting the branches that it takes."""
    import atheris

    # Atheris claims to instrument what an editable install's loader loads, but does not.
    sys.meta_path.insert(0, PathFinder)
    with atheris.instrument_imports(include=["priorshift"]):
        harness = import_module(f"fuzz.{name}")
    if not isinstance(loader := sys.modules["priorshift"].__loader__, SourceFileLoader):
        sys.exit(f"Atheris would get no coverage from priorshift, which {loader} loaded.")
    return harness


def fuzz(name: str, seconds: int, replay: Path | None) -> None:
    import atheris

    harness = import_instrumented(name)
    (corpus := Path("build/fuzz", name, "corpus").absolute()).mkdir(parents=True, exist_ok=True)
    for seed in harness.seeds():
        (corpus / sha1(seed).hexdigest()).write_bytes(seed)

    # libFuzzer looks at the memory once a second, by when one allocation may have taken it all.
    # This cap is looser, since Arrow reserves gigabytes that it never touches.
    resource.setrlimit(resource.RLIMIT_DATA, (4 * MOST_MEGABYTES << 20,) * 2)
    warnings.simplefilter("ignore")
    flags = [
        f"-rss_limit_mb={MOST_MEGABYTES}",
        f"-timeout={MOST_SECONDS_AN_INPUT}",
        f"-max_total_time={seconds}",
        f"-artifact_prefix={corpus.parent}/",
        "-verbosity=0",
        "-print_final_stats=1",
    ]
    # libFuzzer ends the process without unwinding, so the folder must not depend on a clean-up.
    (scratch := corpus.parent / "scratch").mkdir(exist_ok=True)
    atheris.Setup([name, *flags, str(replay or corpus)], lambda data: harness.check(data, scratch))
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("harnesses", nargs="*", help=f"any of {', '.join(HARNESSES)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each harness")
    parser.add_argument("--replay", type=Path, help="run one harness on this input alone")
    arguments = parser.parse_args()
    if len(arguments.harnesses) == 1:
        fuzz(arguments.harnesses[0], arguments.seconds, arguments.replay)
    for name in arguments.harnesses or HARNESSES:
        print(f"Fuzzing {name} for {arguments.seconds} s.", flush=True)
        command = [sys.executable, "-m", "fuzz", name, f"--seconds={arguments.seconds}"]
        if status := subprocess.call(command):
            sys.exit(status)


if __name__ == "__main__":
    main()
