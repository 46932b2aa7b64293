#!/usr/bin/env bash
# Runs the demo and the kernel tests under qemu: on an x86-64 CPU without AVX, with the wheel in
# dist/, and on aarch64, with a wheel that it cross-compiles.
#
#   scripts/check_cpus.sh [nehalem] [neon]
#
# Needs x86-64 Linux, qemu-user, and scripts/requirements.txt installed. For aarch64, mmdebstrap
# fetches Debian 12's Python, which is 3.11, so this Python must be 3.11 too.
set -euo pipefail
cd "$(dirname "$0")/.."
export OPENBLAS_NUM_THREADS=1
unset OPENBLAS_CORETYPE  # It would force instructions that the emulated CPU lacks.

check() {  # FOLDER WHEEL ARCHITECTURE QEMU_ARGUMENTS...
  # Under any other name, Hypothesis takes the libraries for our own code, and parses them all.
  export PYTHONPATH=$1/site-packages
  rm -rf "$PYTHONPATH"
  uv pip install --quiet --python "$(command -v python)" --python-platform "$3-manylinux_2_28" \
    --only-binary :all: --compile-bytecode --target "$PYTHONPATH" "$2" hypothesis pytest

  local python=("qemu-$3" "${@:4}")
  "${python[@]}" -c 'import priorshift.cli; priorshift.show_config(); priorshift.cli.main(["demo"])'
  "${python[@]}" -m pytest -q tests/backend tests/test_ops.py \
    --ignore tests/backend/cuda --ignore tests/backend/test_runtime.py
}

nehalem() {
  check "$PWD/build/nehalem" dist/*.whl x86_64 -cpu Nehalem "$(realpath "$(command -v python)")"
}

neon() {
  local root=$PWD/build/neon
  [ -d "$root" ] || mmdebstrap --quiet --variant=extract --arch=arm64 \
    --include=python3,libstdc++6 bookworm "$root"
  rm -rf build/aarch64
  scripts/build_dist.sh build/aarch64 aarch64
  check "$root" build/aarch64/*.whl aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3"
}

[ $# -gt 0 ] || set -- nehalem neon
for cpu; do ("$cpu"); done
