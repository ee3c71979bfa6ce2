# shellcheck shell=bash disable=SC2016 # The commands in quotes are for aos to run.
# The first goal, in which each job ends in another way, and which is then cancelled.

cat >"$HOME/fakes/claude.sh" <<'END'
case $call in
1) begin; spend first; echo '{"type":"result","is_error":true,"subtype":"error_max_budget_usd"}' ;;
2) exit 1 ;;
*) begin; refuse 400 'Prompt is too long' ;;
esac
END
configure '.setup = "[ \"$AOS_TASK_ID\" != unfit ]"'
git branch aos-work
run mishaps.toml --base main
git branch --quiet --delete aos-work
git branch "aos-work/$(jq -r .id .aos/state/goal.json)/barred/way"
run
configure 'del(.setup)'
touch .aos/artifacts/unborn
aos add unborn --id unborn --command true --max-attempts 1

# A plan's marks, the roster, and an approval that no longer holds.
sed 's/done = false/done = true/' mishaps.toml >/mnt/ticked.toml
aos apply /mnt/ticked.toml
aos apply mishaps.toml
edit state/agents.json 'map(if .id == "spare" then .role = "tester" else . end)'
aos approve gated --yes
edit_task gated '.title = "Ship it"'
aos note --pin 'Mind the gap'
aos note --unpin "$(command aos search --pinned --json | jq .found[0].pinned)"

# A person's own commit on the branch.
git update-ref "refs/heads/$(branch)" "$(git commit-tree -p "$(branch)" -m Mine "$(branch)^{tree}")"
aos resume
run

configure '.stall_after = "2s"'
add silent --assignee local --max-attempts 1
run
configure 'del(.stall_after)'

stand_in bwrap 'echo "bwrap: no user namespaces" >&2; exit 1'
configure '.sandbox = {network: false, writable: ["~/.cache"]}'
add confined --assignee local
aos tick
is_paused() { aos tick && has "$1" paused; }
await is_paused 1
aos cancel confined
configure '.sandbox = false'
aos resume

stand_in kubectl 'echo "Error from server (Forbidden): no rights" >&2; exit 1'
git init --quiet --bare /mnt/remote
configure '.kubernetes = {context: "team", namespace: "agents", image: "agent", remote: "/mnt/remote", agents: ["local"],
    secrets: ["keys"], resources: {limits: {memory: "1Gi"}}, pod_template: {spec: {priority: 1}}, start_timeout: "1m"}'
add distant --assignee local
await is_paused 2
aos cancel distant
configure 'del(.kubernetes)'
aos resume

# Claims that come to nothing.
run
add returned --max-attempts 1
aos release --task returned --lease "$(command aos claim returned --json | jq .lease)" --reason 'Not for me'
configure '.lease = "1s"'
aos claim returned
run
configure 'del(.lease)'

# While a job runs: a second heartbeat, a lower budget, and edits that are not let in.
add steady --assignee local
start_heartbeat
await test -e "$HOME/steady.waits"
aos tick
aos budget --max-usd 1.8
configure '.max_parallel = 9'
await has 1 edit_held
configure '.max_parallel = 4'
await has 1 edit_withdrawn
edit_task gated '.command = "false"'
await has 2 edit_held
aos reject --edits
kill_heartbeat
for seconds_ago in 100 1000; do
    edit state/heartbeat.json ".ts = (now - $seconds_ago | todate)"
    aos tick
done

aos budget --max-usd 36
add lavish --assignee spare
aos tick
has_overspent() { command aos status | grep -q 'lavish .*stopped by the budget'; }
await has_overspent
aos cancel --yes
rm "$HOME/fakes/claude.calls"
