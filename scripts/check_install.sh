#!/usr/bin/env bash
# Installs the wheel, the sdist and the last commit's git URL, each with no extras in a new
# environment outside the checkout, and runs the demo there.
#
# Needs what `make dist` leaves in dist/, git and a C++ compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

strays=$(tar -tzf dist/*.tar.gz | cut -d/ -f2- | grep -vxFf <(git ls-files; echo PKG-INFO) || true)
if [ -n "$strays" ]; then
  printf 'The sdist holds files that git does not track:\n%s\n' "$strays" >&2
  exit 1
fi

cd "$scratch"
unset PYTHONPATH
for source in "$root"/dist/*.whl "$root"/dist/*.tar.gz "git+file://$root"; do
  echo "== $source"
  python -m venv --clear venv
  venv/bin/pip install --quiet --no-compile "$source"
  venv/bin/pip check
  venv/bin/python -c 'import priorshift; priorshift.show_config()'
  venv/bin/priorshift demo
done
