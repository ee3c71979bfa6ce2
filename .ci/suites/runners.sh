#!/usr/bin/env bash
# Runs the real test runners on the samples, and holds the readers of their output against what they print.
# `.ci/suites/runners.sh src/test_results/tests/output` records the committed copies anew.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/common.sh
need npm nodejs npm
need make make
lint_python tests/runners/record.py

tools=$PWD/target/runners
[ -x "$tools/python/bin/pytest" ] || { python3 -m venv "$tools/python" &&
    "$tools/python/bin/pip" install --quiet pytest==9.2.0 pytest-xdist==3.9.0; }
[ -x "$tools/node_modules/.bin/vitest" ] ||
    npm install --silent --prefix "$tools" --no-audit --no-fund --ignore-scripts jest@30.5.2 vitest@4.1.12
[ -x "$tools/go/bin/go" ] || ! command -v micromamba >/dev/null ||
    in_turn micromamba create --quiet --yes --prefix "$tools/go" --channel conda-forge go-nocgo=1.26.3
PATH=$tools/python/bin:$tools/go/bin:$PATH

skipped=()
command -v go >/dev/null || skipped+=(go- pytest-then-go)
command -v cargo-nextest >/dev/null || skipped+=(rust-nextest)
[ ${#skipped[@]} = 0 ] || printf '\n!!! SKIPPED: these runners are missing, and were NOT tested: %s\n\n' "${skipped[*]}" >&2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp src/test_results/tests/output/* "$scratch"
python3 tests/runners/record.py "$tools/node_modules" "${1:-$scratch}" "${skipped[@]}"
AOS_RUNNER_OUTPUT=$(realpath "${1:-$scratch}") cargo test --locked --lib -- test_results:: --skip misleading
