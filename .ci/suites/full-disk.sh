#!/usr/bin/env bash
# A disk that is really full: a small tmpfs, mounted where only this script can see it.
set -euo pipefail
cd "$(dirname "$0")/../.."
source .ci/common.sh

if [ "${1:-}" != --inside ]; then
    cargo build --quiet --locked --bins
    disk=$(mktemp -d)
    trap 'rmdir "$disk"' EXIT
    private=(unshare --mount)
    [ "$(id -u)" = 0 ] || private+=(--map-root-user)
    if ! refusal=$("${private[@]}" mount -t tmpfs tmpfs "$disk" 2>&1); then
        printf '\n!!! SKIPPED: the full disk was NOT tested. No tmpfs can be mounted here: %s\n\n' "$refusal" >&2
        exit 0
    fi
    "${private[@]}" bash "$PWD/.ci/suites/full-disk.sh" --inside "$disk"
    exit
fi

disk=$2
PATH="$(cd "${CARGO_TARGET_DIR:-target}/debug" && pwd):$PATH"
mount -t tmpfs -o size=2m tmpfs "$disk"
# What the test itself writes must stay off the full disk.
HOME=$(mktemp -d)
export HOME
trap 'aos stop >/dev/null 2>&1 || true; rm -rf "$HOME"' EXIT

fail() {
    printf 'FAILED: %s\nThe heartbeat printed:\n' "$1" >&2
    cat "$HOME/printed" >&2
    exit 1
}

# await WHAT COMMAND...
await() {
    local deadline=$((SECONDS + 120))
    until "${@:2}" 2>/dev/null; do
        [ "$SECONDS" -lt "$deadline" ] || fail "gave up waiting until $1"
        sleep 0.1
    done
}

fill() { ! cat /dev/zero >"$disk/ballast" 2>/dev/null; }
has_ended() { ! kill -0 "$1"; }

begin() {
    step "$1"
    rm -rf "$disk/project" "${HOME:?}"/*
    mkdir -p "$disk/project/.aos/heartbeat"
    cd "$disk/project"
    echo '{"interval_s": 1}' >.aos/heartbeat/config.json
    cat >plan.toml <<'PLAN'
title = "A full disk"
budget = { max_wall_clock = "1h" }

[tasks.first]
command = 'echo first >> "$HOME/ran"; barrier first; seq 20000'

[tasks.second]
command = 'echo second >> "$HOME/ran"'
depends_on = ["first"]
PLAN
    aos run plan.toml >"$HOME/printed" 2>&1 &
    heartbeat=$!
    await 'the first task runs' test -s "$HOME/first.reached"
}

# Each task ran once, and the root is sound.
conclude() {
    await 'the heartbeat exits' has_ended "$heartbeat"
    wait "$heartbeat" || fail "the heartbeat exited with $?"
    [ "$(xargs <"$HOME/ran")" = 'first second' ] || fail "what ran was: $(xargs <"$HOME/ran")"
    validate --strict .aos
    cd /
}

begin 'Nothing starts unrecorded, and work resumes when there is room'
fill
touch "$HOME/first.open"
await 'the heartbeat reports the full disk' grep -q 'No space left' "$HOME/printed"
! aos note "$(seq 5000)" 2>"$HOME/refusal" || fail 'a note that cannot fit was acknowledged'
grep 'No space left' "$HOME/refusal" || fail "the note was refused with: $(cat "$HOME/refusal")"
aos status >/dev/null || fail 'status needs room'
grep '✗ disk *only 0 MiB free' <(aos doctor) || fail 'doctor missed the full disk'
if grep -q second "$HOME/ran"; then
    grep '"task.started"' .aos/state/events.ndjson | grep -q '"second"' || fail 'a task started unrecorded'
fi
rm "$disk/ballast"
conclude

begin 'A heartbeat that is killed on a full disk is followed by another'
fill
kill -9 "$heartbeat"
wait "$heartbeat" 2>/dev/null || true
touch "$HOME/first.open"
! aos tick >>"$HOME/printed" 2>&1 || fail 'a tick with no room for its beat passed'
rm "$disk/ballast"
aos run >>"$HOME/printed" 2>&1 &
heartbeat=$!
conclude

begin 'aos stop ends a job though it has no room to say so'
fill
aos stop >>"$HOME/printed" 2>&1 || true
await 'the job has ended' has_ended "$(cat "$HOME/first.reached")"
await 'the heartbeat exits' has_ended "$heartbeat"
rm "$disk/ballast"
touch "$HOME/first.open"
aos run >>"$HOME/printed" 2>&1 || fail 'the goal did not go on'
aos show first | grep 'Attempts *1 of' || fail 'the stop cost an attempt'
validate --strict .aos
