# shellcheck shell=sh disable=SC2154 # /aos/job/settings sets the other variables.
# Sends a pod's output to its supervisor. run.sh sources it, and pod_log.rs reads what it prints.
# Kubernetes merges a container's stdout and stderr, and may drop some of it. So each stream goes to a file in
# /aos/streams, and only `relay` prints: a chunk of one file, then a line that says which bytes of it those were.

chunk_bytes=262144 margin_bytes=8192
# If more of a stream than this is unsent, its oldest part is skipped.
backlog_bytes=8388608
sampled_at=0 searched_at=0 last_ticks=
: >/aos/streams/said

# `print_chunk FILE START END` prints those bytes. It masks a margin too, since a secret may cross either end.
print_chunk() {
    from=$(($2 > margin_bytes ? $2 - margin_bytes : 0))
    tail -c +$((from + 1)) "$1" | head -c $(($3 - from + margin_bytes)) | masked |
        tail -c +$(($2 - from + 1)) | head -c $(($3 - $2))
}

# `partial_secret_bytes FILE SIZE` prints how many last bytes could begin a secret that is still being written.
partial_secret_bytes() {
    from=$(($2 > margin_bytes ? $2 - margin_bytes : 0))
    { tail -c +$((from + 1)) "$1" | head -c $(($2 - from)) | tr '\0' '\n' && echo; } | LC_ALL=C awk '
        { last = $0 }
        END {
            while ((getline secret <"/aos/secrets") > 0)
                for (n = length(secret) - 1; n > most + 0; n--)
                    if (substr(last, length(last) - n + 1) == substr(secret, 1, n)) most = n
            print most + 0
        }'
}

# `relay [all]` prints what is new in each stream. Without `all`, it keeps back a possible start of a secret, and stops
# after 16 chunks of a stream, so that heavy output does not delay the check of the time limit.
relay() {
    (cd /aos/streams && stat -L -c '%n %s' -- * 2>/dev/null) | while read -r name size; do
        sent=0 chunks=0
        [ ! -e "/aos/sent/$name" ] || read -r sent <"/aos/sent/$name"
        if [ $# = 0 ] && [ "$sent" -lt "$size" ] && [ -s /aos/secrets ]; then
            size=$((size - $(partial_secret_bytes "/aos/streams/$name" "$size" 2>/dev/null)))
        fi
        [ $((size - sent)) -le $backlog_bytes ] || sent=$((size - backlog_bytes))
        while [ "$sent" -lt "$size" ] && { [ $((chunks += 1)) -le 16 ] || [ $# = 1 ]; }; do
            end=$((size - sent > chunk_bytes ? sent + chunk_bytes : size))
            print_chunk "/aos/streams/$name" "$sent" "$end" 2>/dev/null
            printf '\n%s %s %s %s\n' "$marker" "$name" "$sent" "$end"
            sent=$end
            echo "$sent" >"/aos/sent/$name"
        done
    done
}

# Adds each new session file of the agent CLI as a stream, since it has token usage that the output gives late or never.
find_sessions() {
    [ -z "$session_folder" ] || find "$session_folder" -name '*.jsonl' -newer /aos/run 2>/dev/null | while IFS= read -r file; do
        link=/aos/streams/session:$(printf %s "$file" | tail -c 200 | tr -c 'A-Za-z0-9.-' _)
        [ -L "$link" ] || ln -s "$file" "$link"
    done
}

# `sample_usage NOW` looks for session files once a second, and adds to the `cpu` stream every `cpu_every_s`.
sample_usage() {
    [ "$1" = "$searched_at" ] || { searched_at=$1 && find_sessions; }
    [ $(($1 - sampled_at)) -ge "$cpu_every_s" ] || return 0
    sampled_at=$1
    ticks=$(cat /proc/[0-9]*/stat 2>/dev/null |
        awk '$1 != 1 { sub(/.*\) /, ""); sum += $12 + $13 + $14 + $15 } END { printf "%.0f", sum }')
    [ "$ticks" = "$last_ticks" ] || echo "$ticks" >>/aos/streams/cpu
    last_ticks=$ticks
}
