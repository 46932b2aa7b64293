#!/usr/bin/env bash
# Builds an sdist and, from that sdist alone, a manylinux wheel for this Python.
#
#   scripts/build_dist.sh [FOLDER] [x86_64 | aarch64]
#
# Needs Linux, and scripts/requirements.txt installed.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-dist} arch=${2:-$(uname -m)}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The system's compiler would tie the wheel to the system's glibc and libstdc++. Zig's Clang links
# against any glibc that we name, for any CPU, and builds its own C++ library in.
# It compiles that library once for each set of flags, so even CMake's probes get the final ones.
export CXX="python-zig c++ -target $arch-linux-gnu.2.28 -O3 -s" SKBUILD_INSTALL_STRIP=false
if [ "$arch" != "$(uname -m)" ]; then
  suffix=$(python -c 'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))')
  export SETUPTOOLS_EXT_SUFFIX=${suffix/$(uname -m)/$arch} _PYTHON_HOST_PLATFORM=linux-$arch
fi

python -m build --installer uv --outdir "$scratch"
auditwheel repair --plat auto --wheel-dir "$out" "$scratch"/*.whl
cp "$scratch"/*.tar.gz "$out"
# auditwheel names the wheel for the oldest glibc that it runs on. A later one matches no file here.
twine check --strict "$out"/*.tar.gz "$out"/*manylinux_2_[12][0-8]_"$arch"*.whl
