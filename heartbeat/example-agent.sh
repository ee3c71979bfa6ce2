#!/bin/sh
# The example's agent. Like any agent, it is told its task in the environment,
# works in the current folder, and ends with a short summary.
set -eu

# It calls no model, so its true cost is zero. Left unsaid, the cost would show as unknown.
aos progress "working on $AOS_TASK_ID" --usd 0
# Slow enough to watch.
sleep 1

case $AOS_TASK_ID in
parse)
    # It overlooks the garbled lines, until a retry's prompt quotes the check that caught them.
    keep=1
    if grep -q '^line [0-9]* is not a request' "$AOS_TASK_PROMPT_FILE"; then keep='NF == 5'; fi
    awk -v OFS='\t' "$keep"' { print substr($1, 1, 2), $3, $4, $5 }' access.log >requests.tsv
    echo "Wrote $(awk 'END { print NR }' requests.tsv) requests to requests.tsv."
    ;;
pages)
    cut -f 2 requests.tsv | sort | uniq -c | sort -rn | awk '{ print "| " $2 " | " $1 " |" }' >pages.md
    echo "The busiest page is $(awk 'NR == 1 { print $2 }' pages.md)."
    ;;
errors)
    awk '$3 >= 500 { n[$2]++ } END { for (page in n) print "| " page " | " n[page] " |" }' requests.tsv | sort >errors.md
    echo "Pages with server errors: $(awk 'END { print NR }' errors.md)."
    ;;
latency)
    # The first attempt hangs: no output and no CPU, so the supervisor ends it.
    if [ "$AOS_ATTEMPT" = 1 ]; then sleep 3600; fi
    cut -f 4 requests.tsv | sort -n | awk '{ ms[NR] = $1 } END {
        print "| median | " ms[int(NR * 0.5)] " |"
        print "| 99th percentile | " ms[int(NR * 0.99)] " |"
    }' >latency.md
    echo "The median request took $(awk 'NR == 1 { print $4 }' latency.md) ms."
    ;;
report)
    table() { printf '\n## %s\n\n| %s | %s |\n| --- | --- |\n' "$1" "$2" "$3" && cat "$4"; }
    {
        printf '# Traffic report\n\nRequests: %s\n' "$(awk 'END { print NR }' requests.tsv)"
        table 'Pages' Page Requests pages.md
        table 'Server errors' Page Errors errors.md
        table 'Latency' Measure Milliseconds latency.md
        table 'By hour' Hour Requests hours.md
    } >report.md
    echo 'Wrote report.md.'
    ;;
*)
    echo "The example agent does not know the task $AOS_TASK_ID." >&2
    exit 1
    ;;
esac
