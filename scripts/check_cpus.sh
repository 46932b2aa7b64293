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

check() {  # FOLDER WHEEL ARCHITECTURE EMULATED_PYTHON...
  local folder=$1 wheel=$2 arch=$3
  rm -rf "$folder/site"
  uv pip install --quiet --python "$(command -v python)" --python-platform "$arch-manylinux_2_28" \
    --only-binary :all: --compile-bytecode --target "$folder/site" "$wheel" hypothesis pytest
  # Tests start sys.executable, which -0 makes this wrapper, so their children are emulated too.
  mkdir -p "$folder/usr/bin"
  local python=$folder/usr/bin/emulated
  printf '#!/bin/sh\nexec qemu-%s -0 "%s" %s "$@"\n' "$arch" "$python" "$(printf '%q ' "${@:4}")" >"$python"
  chmod +x "$python"

  export PYTHONPATH=$folder/site
  "$python" -c 'import priorshift; priorshift.show_config()' | tee "$folder/config.txt"
  grep -qx 'this CPU runs: *baseline' "$folder/config.txt"
  "$python" -m priorshift demo
  "$python" -m pytest -q --ignore tests/backend/cuda tests/backend tests/test_ops.py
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
