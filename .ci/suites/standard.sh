#!/usr/bin/env bash
# Has other programs read what we publish, then runs the standard's public state folders if they are at hand.
set -euo pipefail
source .ci/common.sh
need python3 python3
cargo build --locked --bins
bin=${CARGO_TARGET_DIR:-target}/debug
fail() { echo "$1" >&2 && exit 1; }

step "The spec's own reader, and the JUnit report"
python3 - "$bin/validate" <<'PYTHON'
import subprocess, sys, xml.etree.ElementTree as xml

exec(open("SPEC.md", encoding="utf-8").read().split("```python")[1].split("```")[0])
log = "conformance/fixtures/{}/events.ndjson".format
assert [event["seq"] for event in chained_events(log("valid/chained"))] == list(range(1, 33))
assert len(list(chained_events(log("valid/unfinished-write")))) == 1
try:
    list(chained_events(log("invalid/chain-link")))
except AssertionError:
    pass
else:
    sys.exit("the reader missed a broken chain")

command = [sys.argv[1], "--format=junit", "conformance/fixtures/invalid/dependency-cycle"]
report = xml.fromstring(subprocess.run(command, capture_output=True).stdout)
assert [case.get("name") for case in report.findall(".//testcase[failure]")] == ["dependency-cycle"]
PYTHON

data=${AOS1_DATA:-../shared/data/aos-1}
if [ ! -f "$data/EXPECTED.tsv" ]; then
    echo "No public state folders in $data, so those are skipped."
    exit
fi
contents() { find "$data" -exec stat -c '%n %s %y' {} + | sort; }
before=$(contents)

# expect CODE FIRST_FAILING_FILE ARGUMENT...
expect() {
    local code=$1 file=$2 report got=0
    shift 2
    report=$("$bin/validate" "$@") || got=$?
    [ "$got" = "$code" ] || fail "validate $* exited with $got, not $code: $report"
    [ "$code" = 0 ] || [[ $(grep -m1 '^FAIL: ' <<<"$report") == "FAIL: $file:"* ]] ||
        fail "validate $* must fail first for $file: $report"
}

step "The standard's verdicts, on both clocks"
count=0
while IFS=$'\t' read -r folder code file _ code_now; do
    after_beat=$(python3 - "$data/$folder/heartbeat.json" <<'PYTHON'
import datetime, json, os, sys
ts = json.load(open(sys.argv[1]))["ts"] if os.path.exists(sys.argv[1]) else "2026-01-01T00:00:00Z"
print((datetime.datetime.fromisoformat(ts.replace("Z", "+00:00")) + datetime.timedelta(seconds=5)).isoformat())
PYTHON
    )
    expect "$code" "$file" "$data/$folder" --now "$after_beat"
    expect "$code_now" "$file" "$data/$folder"
    count=$((count + 1))
done < <(tail -n +2 "$data/EXPECTED.tsv")
[ "$count" -gt 0 ] || fail 'EXPECTED.tsv lists nothing'
expect 0 - "$data/reference-run" --strict
echo "$count folders agree."

step "Another engine's folders"
for folder in "$data"/other-engine/*/; do
    report=$("$bin/validate" --allow-extensions --strict "$folder") || true
    [ "$(grep '^FAIL' <<<"$report" | grep -cv file-missing)" = 0 ] || fail "only two files may be at fault: $report"
    grep -q 'warn: .*human.approve' <<<"$report" || fail "an extension must warn: $report"
    # A blocked goal exits with 3.
    { "$bin/aos" --root "$folder" status --all || [ $? = 3 ]; } | grep t1 >/dev/null
    "$bin/aos" --root "$folder" show t1 | grep t1 >/dev/null
    "$bin/aos" --root "$folder" events --all -n 100 | grep orch.worker.started >/dev/null
done
[ "$(contents)" = "$before" ] || fail 'looking changed the folders'
