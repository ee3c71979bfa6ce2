#!/usr/bin/env bash
# Lints the benchmark, and runs every row at a tiny size so that it keeps working. Its figures mean nothing here.
set -euo pipefail
source .ci/common.sh
need python3 python3 python3-venv
need make make
need /usr/bin/time time

tools=target/python-tools
[ -x $tools/bin/mypy ] || { python3 -m venv $tools && $tools/bin/pip install --quiet 'ruff==0.17.8' 'mypy==2.5.0'; }
$tools/bin/ruff format --no-cache --check benches
$tools/bin/ruff check --no-cache benches
$tools/bin/mypy --strict --cache-dir target/mypy benches

cargo build --locked --bins --example validate_baseline
benches/run.py --binaries target/debug --scale 0.01 --rounds 1 --peers make
