#!/usr/bin/env bash
# Worktrees of repositories that use the real git-crypt and Git LFS, with and without the sandbox.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/common.sh

need git-crypt git-crypt
need git-lfs git-lfs
need bwrap bubblewrap
skipped=()
if ! refusal=$(bwrap --ro-bind / / --unshare-pid --proc /proc true 2>&1); then
    printf '\n!!! SKIPPED: filters were NOT tested in the sandbox. bubblewrap cannot start here: %s\n\n' "$refusal" >&2
    skipped=(--skip sandboxed_)
fi
if [ "$(id -u)" != 0 ]; then
    printf '\n!!! SKIPPED: files of another user were NOT tested. That needs root.\n\n' >&2
    skipped+=(--skip files_of_another_user)
fi
cargo test --locked --test e2e git_faults:: -- --ignored "${skipped[@]}"
