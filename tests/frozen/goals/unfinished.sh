# shellcheck shell=bash disable=SC2016 # The commands in quotes are for aos to run.
# The goal that is frozen: another tool's plan, with a roster and tasks of our own added to it.

cat >"$HOME/fakes/claude.sh" <<'END'
begin
case $call in
1) refuse 429 'Limit hit' ;;
2) echo search >search.txt; finish 0.5 ;;
*) refuse 401 'Not logged in' ;;
esac
END
echo 'KEY=made-up' >.env
configure '. + {setup: "mkdir -p build", copy: [".env"], cache: ["build"], test_guard: "strict", review_quorum: 1,
    prices: {"small*": {input: 1, output: 5, cache_read: 0.1}}, watchdog: {max_repeats: 4}, plan_rounds: 2,
    notify_command: "cat >>\"$HOME/notices\"", team: "shop"}'
aos apply tasks.json --write-back --check 'test -e NEWS' --max-usd 20 --max-wall-clock 8h
edit state/agents.json '[{id: "one", can_delegate: true}, {id: "two"}, {id: "three"}, {id: "me", guest: true},
    {id: "cli", runtime: "claude", model: "small", escalation: ["big"], args: ["--quiet"], access: "edit"}] | map({role: "builder", capabilities: []} + .)'
aos tick
edit state/tasks.json '. + [{id: "store", title: "Which database?", kind: "decision", recommended: "SQLite"}]'
edit_task 2 '.assignee = "one"'
edit_task 3 '.assignee = "one"'
aos tick
run
aos answer store --recommended
aos note 'Keep it simple'
add cart --assignee one --depends-on store --scope 'cart.*'
add left --assignee two
add right --assignee three
add prune --assignee one
add stack --assignee one
add search --assignee cli
add design --assignee me
add dropped --assignee me
aos cancel dropped
aos add broken --id broken --command false --max-attempts 1
run

claim=$(command aos claim design --agent me --json)
echo design >"$(jq -r .folder <<<"$claim")/design.txt"
aos submit --task design --lease "$(jq -r .lease <<<"$claim")" --no-wait 'Drew it'
aos pause
aos resume
echo '[' >.aos/state/tasks.json
aos tick
aos repair
edit state/goal.json '.budget.max_tokens = 900000 | .ticket = "SHOP-7"'
run
# The tip has moved since its checks.
aos approve prune --yes
run

# What is left waiting.
add guide --assignee one --approval after
add survey --assignee one
add filter --assignee cli
add polish --assignee me
run
aos reject guide 'Say more'
run
aos add stage --id stage --command 'echo stage >>"$HOME/ran"' --approval before --depends-on cart
add slow --assignee two
add late --assignee three
aos add deploy --id deploy --command 'echo deploy >>"$HOME/ran"' --approval before --depends-on slow --depends-on guide
aos claim polish --agent me

start_heartbeat
await test -e "$HOME/never.waits" -a -e "$HOME/late.waits"
edit_task guide '.max_attempts = 5'
await has 1 edit_held
aos approve --edits --yes
edit_task broken '.command = "true"'
await has 2 edit_held
kill_heartbeat
aos approve stage --yes
touch "$HOME/late"
has_ended_unseen() { command aos status | grep -q 'late .*has yet to record'; }
await has_ended_unseen
