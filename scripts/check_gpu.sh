#!/bin/sh
# Everything that needs an NVIDIA GPU: the tests, compute-sanitizer over them, and the benchmark.
set -eu
cd "$(dirname "$0")/.."
export PRIORSHIFT_REQUIRE_GPU=1  # A missing GPU fails the tests, where it would skip them.

python -m pytest -m gpu tests/backend/cuda

if ! command -v compute-sanitizer >/dev/null; then
  echo "compute-sanitizer is not on the PATH. It comes with the CUDA toolkit." >&2
  exit 1
fi
for tool in memcheck racecheck synccheck initcheck; do
  PRIORSHIFT_SANITIZING=1 compute-sanitizer --tool "$tool" --error-exitcode 1 \
    python -m pytest -q -m gpu -k "not full_size and not 32_bits" tests/backend/cuda
done

python bench/gpu.py
