#!/usr/bin/env bash
# Lints the benchmark, and runs every row at a tiny size so that it keeps working. Its figures mean nothing here.
set -euo pipefail
source .ci/common.sh
need make make
need /usr/bin/time time

lint_python benches

cargo build --locked --bins --example validate_baseline
benches/run.py --binaries target/debug --scale 0.01 --rounds 1 --peers make
