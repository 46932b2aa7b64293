#!/usr/bin/env bash
# Builds and tests priorshift with every declared dependency, build tools included, at its lowest
# or its highest version. The extras that need PyTorch or CuPy are left out: they take gigabytes.
#
#   scripts/check_versions.sh [lowest | highest] [pytest arguments]
#
# Needs uv and a C++ compiler. UV_PYTHON names another Python to test.
set -euo pipefail
cd "$(dirname "$0")/.."
end=${1:-lowest}
export VIRTUAL_ENV=$PWD/build/$end/venv

uv venv --quiet --clear --python "${UV_PYTHON:-$(command -v python)}" "$VIRTUAL_ENV"
"$VIRTUAL_ENV/bin/python" - <<'END' >"build/$end/build.in"
import tomllib
with open("pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["build-system"]["requires"], "cmake>=3.20", sep="\n")
END
uv pip compile --quiet --resolution "${end/lowest/lowest-direct}" --only-binary :all: \
  --extra dask --extra plot --extra skops pyproject.toml "build/$end/build.in" \
  --output-file "build/$end/pins.txt" --upgrade
uv pip install -r "build/$end/pins.txt" hypothesis ninja pandas polars pytest

export PATH=$VIRTUAL_ENV/bin:$PATH
uv pip install --no-deps --no-build-isolation --no-cache -C "build-dir=build/$end/cmake" .
priorshift demo
# Old libraries call what their own dependencies, which stay new, have since deprecated.
[ "$end" = lowest ] && deprecations=ignore || deprecations=error
python -m pytest -q -W "$deprecations::DeprecationWarning" \
  --ignore tests/backend/cuda --ignore tests/interface.py tests "${@:2}"
