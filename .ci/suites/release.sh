#!/usr/bin/env bash
# Lints the GitHub workflow, and checks that the crate holds every file that the binaries are built from.
set -euo pipefail
source .ci/common.sh
target=${CARGO_TARGET_DIR:-target}

rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
grep -q "RUSTUP_TOOLCHAIN: \"$rust\." .github/workflows/ci.yml || { echo "the workflow must test Rust $rust" && exit 1; }

# The compiler's own list of what it read, which spares building the crate a second time.
cargo build --locked --bins
# It also names the folders that build.rs hashes, which stand for their files.
listed=$(cut -d: -f2- "$target"/debug/{aos,validate}.d | xargs realpath --relative-to=.)
read_by_compiler=$(xargs -I PATH find PATH -type f <<<"$listed" | sort -u)
grep -qx src/main.rs <<<"$read_by_compiler"
left_out=$(comm -23 <(echo "$read_by_compiler") <(cargo package --locked --list --allow-dirty | sort))
[ -z "$left_out" ] || { printf 'Add these to "include" in Cargo.toml:\n%s\n' "$left_out" && exit 1; }

PATH=$PATH:$target/actionlint/bin
if ! command -v actionlint >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        printf '\n!!! SKIPPED: the GitHub workflow was NOT linted. Install actionlint, or micromamba to fetch it.\n\n' >&2
        exit
    fi
    in_turn micromamba create --quiet --yes --prefix "$(realpath "$target")/actionlint" --override-channels \
        --channel conda-forge actionlint=1.7.12
fi
# actionlint hands each step's script to shellcheck, if it finds it.
need shellcheck shellcheck
actionlint
