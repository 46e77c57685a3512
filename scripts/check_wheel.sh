#!/usr/bin/env bash
# Build the wheel from the tracked files, install it outside the checkout, and run the demo from it.
# The dependencies are borrowed from .venv.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$checkout/.venv/bin/python
uv=$checkout/.venv-uv/bin/uv
site='import sysconfig; print(sysconfig.get_path("purelib"))'
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir source
git -C "$checkout" ls-files kgc pyproject.toml README.md | tar -C "$checkout" -cT - | tar -C source -x
packaged=$(cd source && find kgc -type f)
"$uv" build --quiet --python "$python" --wheel --out-dir . source
"$uv" venv --quiet --python "$python" venv
"$uv" pip install --quiet --python venv --no-deps kgc_agent-*.whl
installed=$(venv/bin/python -c "$site")
"$python" -c "$site" > "$installed/borrowed.pth"
(cd "$installed" && xargs ls <<< "$packaged" > /dev/null)

OMP_NUM_THREADS=1 venv/bin/kgc demo --time 10s --base "$checkout/tests/released/base" > demo.txt
grep "Stages: retrieval" demo.txt
