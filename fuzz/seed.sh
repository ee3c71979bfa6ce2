#!/usr/bin/env bash
# Fills a folder, by default fuzz/corpus, with first inputs, made by running the example goal and the starter plan.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -n "${AOS:-}" ] || cargo build --quiet --bin aos
aos=${AOS:-target/debug/aos}
corpus=${1:-fuzz/corpus}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$corpus"/{log,files,plan,results} "$work/starter"

joined() { for file in "$@"; do cat "$file" && printf '\036'; done; }
unsealed() { sed -E 's/"prev":"[0-9a-f]+"/"prev":"*"/' "$1/state/events.ndjson"; }

printf 'title = "Seed"\nbudget = { max_usd = 5 }\n' | cat - src/plan/starter/{command,more}.toml >"$work/starter.toml"
sed -E 's/^# (\[|[a-z_]+ = )/\1/' "$work/starter.toml" >"$work/full.toml"
joined "$work/starter.toml" "$work/full.toml" >"$corpus"/plan/grown
joined "$work/full.toml" "$work/starter.toml" >"$corpus"/plan/shrunk
cat "$work/full.toml" - >"$corpus"/plan/every-table <<'PLAN'
[defaults]
timeout = "30m"
inputs = { from = 2026-03-04 }
[agents.writer]
command = "cat"
[[success_criteria]]
requires = ["fix"]
PLAN

for sample in tests/plans/*.{json,jsonl,md}; do
    sed -E 's/\[ \]/[x]/; s/pending|open/deferred/; s/false/true/' "$sample" >"$work/changed"
    joined "$sample" "$work/changed" "$sample" >"$corpus/plan/${sample##*/}"
done

for printed in src/test_results/tests/output/*.txt; do
    report=${printed%.txt}.xml
    [ -e "$report" ] || report=/dev/null
    { joined "$printed" && cat "$report"; } >"$corpus/results/${printed##*/}"
done

"$aos" demo "$work/demo" >/dev/null
"$aos" --root "$work/starter" run --exit-when idle "$work/full.toml" >/dev/null || [ $? = 3 ]
for request in "note hello" "cancel fix" "retry fix" pause resume; do
    # shellcheck disable=SC2086
    "$aos" --root "$work/starter" $request >/dev/null || [ $? = 3 ]
done
unsealed "$work/demo" >"$corpus"/log/demo
unsealed "$work/starter" >"$corpus"/log/starter
unsealed "$work/demo" | sed -n '1,/"task.created"/p' >"$corpus"/log/opening

example=(heartbeat/config.json state/{agents,tasks,goal}.json)
starter=(heartbeat/config.json "$work"/starter/state/{agents,tasks,goal}.json)
joined "${example[@]}" "${example[@]/#/$work/demo/}" >"$corpus"/files/demo
joined "${starter[@]}" "${starter[@]}" >"$corpus"/files/starter
least='{"title":"t","budget":{"max_usd":1}}'
printf '{}\036[{"id":"w"}]\036[{"id":"a","command":"x"},{"id":"b","depends_on":["a"]}]\036%s\036' "$least"{,,} >"$corpus"/files/least
