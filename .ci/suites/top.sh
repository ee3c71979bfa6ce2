#!/usr/bin/env bash
# Uses `aos top` as a person would, in a tmux server of its own.
set -euo pipefail
source .ci/common.sh
need tmux tmux
cargo build --locked --bin aos
PATH="$(realpath "${CARGO_TARGET_DIR:-target}/debug"):$PATH"

scratch=$(mktemp -d)
export HOME=$scratch LC_ALL=C.UTF-8
cd "$scratch"
term() { tmux -u -f /dev/null -S "$scratch/tmux" "$@"; }
trap 'term kill-server || true; aos stop >/dev/null || true; rm -rf "$scratch"' EXIT

# await WHAT COMMAND...
await() {
    for _ in $(seq 600); do
        "${@:2}" && return
        sleep 0.2
    done
    echo "gave up waiting until $1:" && term capture-pane -p && exit 1
}
shows() { grep -qE -- "$1" <<<"$(term capture-pane -p)"; }
lacks() { ! shows "$1"; }
see() { await "the screen shows $1" shows "$1"; }
is_restored() { [ "$(term display -p '#{alternate_on}#{cursor_flag}')" = 01 ] && shows "^left with 0, icanon"; }

cat >plan.toml <<'PLAN'
title = "Watched"
budget = { max_wall_clock = "1h" }
[tasks.first]
command = "echo first words"
[tasks.count]
command = "seq -f 'line %g' 300; barrier count; echo counted; barrier end"
depends_on = ["first"]
PLAN
aos run plan.toml --detach >/dev/null
cat >watch.sh <<'WATCH'
while :; do
    sh -c 'echo $$ >top.pid; exec aos top'
    echo "left with $?, $(stty -a | grep -o -- '-\?icanon')"
    read -r _ && clear
done
WATCH
term new-session -d -x 100 -y 30 sh watch.sh

see '^line 300'
touch count.open && see '^counted'
term send-keys Tab g && see '^line 1$'
term send-keys Enter && await 'the output is zoomed' lacks '─ Tasks'
term send-keys Escape && see '─ Tasks' && see '^counted'
term send-keys Down && see '^first words'

for size in '1 1' '8 3' '30 6' '200 60'; do
    term resize-window -x "${size% *}" -y "${size#* }" && sleep 0.3
done
see '^first words'

touch end.open && see 'Watched  achieved'
sed -i 's/Watched/The next goal/; s/first words/other words/' plan.toml
aos apply plan.toml >/dev/null && see 'The next goal .*no heartbeat'
term send-keys q && await 'q restores the terminal' is_restored
term send-keys Enter && see '─ Tasks'
kill "$(cat top.pid)" && await 'SIGTERM restores the terminal' is_restored
echo 'aos top follows a run, takes keys and resizes, and gives the terminal back.'
