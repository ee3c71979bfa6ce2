#!/bin/sh
# Takes the place of each agent CLI, so that no test here can reach a real one. It is missing unless a test has left a
# script for it, which finds its prompt in $prompt and the number of this call in $call, and may print as Claude Code.
name=${0##*/}
folder=$HOME/fakes
[ -f "$folder/$name.sh" ] || { echo "$name: not found" >&2 && exit 127; }
case $1 in --version) echo 1.2.3 && exit ;; auth | login) [ ! -e "$folder/$name.logged-out" ]; exit ;; esac
printf '%s\n' "$*" >>"$folder/$name.calls"
call=$(($(wc -l <"$folder/$name.calls")))
prompt=$folder/$name.$call.prompt
cat >"$prompt"

begin() { printf '{"type":"system","subtype":"init","session_id":"session-%s","model":"small"}\n' "$call"; }
# spend ID: one call of 1,000 tokens.
spend() { printf '{"type":"assistant","message":{"id":"%s","model":"small","usage":{"input_tokens":1000}}}\n' "$1"; }
# finish DOLLARS [FIELDS]
finish() {
    printf '{"type":"result","is_error":false,"result":"All done.",'
    printf '"modelUsage":{"small":{"inputTokens":1000,"costUSD":%s}}%s}\n' "$1" "${2:+,$2}"
}
# refuse STATUS WORDS
refuse() { printf '{"type":"result","is_error":true,"api_error_status":%s,"result":"%s"}\n' "$1" "$2" && exit 1; }
# shellcheck source=/dev/null
. "$folder/$name.sh"
