#!/usr/bin/env bash
# Imports and runs public plan files from Taskmaster, beads, Spec Kit and Ralph, if they are at hand.
set -euo pipefail
source .ci/common.sh
data=${AOS_PLANS_DATA:-../shared/data/plans}
if [ ! -f "$data/SOURCES.tsv" ]; then
    echo "No public plan files in $data, so those are skipped."
    exit
fi
need python3 python3
cargo build --locked --bins
python3 tests/plans/public.py "${CARGO_TARGET_DIR:-target}/debug" "$data"
