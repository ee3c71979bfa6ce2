# shellcheck shell=sh disable=SC2154,SC2317 # start.sh and the parcel set other variables, and `persist` calls functions.
# The first process of a pod: it takes the job on, runs it within its time, and pushes what it made.

# Only the first process can end all the others, and no others.
[ $$ = 1 ] || { echo 'the container must have a process namespace of its own' >&2 && exit 127; }

# `part HOW CODE [COMMIT]`: Kubernetes keeps this receipt with the pod, where the remote cannot alter it.
part() {
    { echo "$1 $2 ${3:--}" && masked </aos/remark | head -c 1000; } >/dev/termination-log
    echo "$mark end 0 0"
    exit "$2"
}

# Git for files that are not the project's, with none of the project's conversions.
carrier() { GIT_DIR=/aos/carrier GIT_OBJECT_DIRECTORY=/aos/work/.git/objects git "$@"; }

commit() { git -c user.name=aos -c user.email=aos@localhost commit-tree --no-gpg-sign "$@"; }
push() { git push --quiet --no-verify --no-follow-tags --no-signed --recurse-submodules=no "$@"; }
strays() { git ls-files --others --exclude-standard "$@"; }

unpack() {
    git init --quiet --bare --object-format="$format" /aos/carrier &&
        mkdir -p /aos/carrier/info .git/info /aos/streams /aos/sent /aos/artifacts &&
        echo '* -text -filter -ident -working-tree-encoding' >/aos/carrier/info/attributes &&
        carrier read-tree "$parcel" && carrier -C /aos --work-tree=. checkout-index --all --force &&
        base=$(git rev-parse "$parcel^") && git checkout --quiet -B attempt "$base" &&
        cat /aos/job/exclude >>.git/info/exclude && chmod +x /aos/job/bin/aos
}

# An agent may not push. This git brings the settings that stop it, even if the agent's CLI passes on only PATH.
wrap_git() {
    [ -e /aos/job/gitconfig ] || return 0
    printf '#!/bin/sh\nexec %s -c include.path=/aos/job/gitconfig "$@"\n' "$(command -v git)" >/aos/job/bin/git &&
        chmod +x /aos/job/bin/git
}

# Whoever swaps the parcel for a ticket has the job. That keeps out a second pod, and one that comes after the ref was
# withdrawn or cleared away.
claim() {
    { push --force-with-lease="$refs/out:$parcel" -- "$remote" "$ticket:$refs/out" && echo "$ticket"; } >/aos/holder ||
        { git ls-remote -- "$remote" "$refs/out" >/aos/holder && ! grep -q "^$parcel" /aos/holder; }
}

# `attend ERRORS_STREAM OUTPUT_STREAM COMMAND...`: sets `code`, `has_exited`, and `how` if it is time to end.
attend() {
    errors=$1 output=$2
    shift 2
    rm -f /aos/code /aos/pipe.*
    # Through pipes, since a command that opens /dev/stderr would empty a file.
    for stream in $(printf '%s\n' "$errors" "$output" | uniq); do
        mkfifo "/aos/pipe.$stream"
        (trap '' TERM && exec cat "/aos/pipe.$stream" >>"/aos/streams/$stream") &
    done
    (
        trap - INT QUIT
        # shellcheck disable=SC1091
        . /aos/job/environment
        mkdir -p "$AOS_WORKSPACE" "$AOS_ARTIFACTS" && cd "$AOS_WORKSPACE" &&
            ("$@" </aos/job/stdin >"/aos/pipe.$output" 2>"/aos/pipe.$errors")
        echo $? >/aos/code
    ) 2>/dev/null &
    until [ -s /aos/code ]; do
        now=$(date +%s)
        read -r _ _ goal_left_s </aos-terms/terms
        [ $((now - began)) -le "$timeout_s" ] || how=${how:-timed_out}
        [ "$goal_left_s" = - ] || [ $((now - job_started_at)) -le "$goal_left_s" ] || how=${how:-out_of_time}
        [ -z "$how" ] || break
        sample "$now"
        relay
        sleep 0.2
    done
    has_exited=false code=143
    [ ! -s /aos/code ] || { read -r code </aos/code && has_exited=true; }
    end_all
    find_sessions
    relay all
}

end_all() {
    kill -TERM -1 2>/dev/null
    kill -CONT -1 2>/dev/null
    waited=0
    while kill -0 -1 2>/dev/null && [ $((waited += 1)) -le 100 ]; do sleep 0.05; done
    kill -KILL -1 2>/dev/null
}

# What `setup` wrote is not work, unless the agent goes on to change it.
disown_changes() {
    git reset --quiet --hard "$base"
    strays | sed -n 's|.*/$|/&|p' >/aos/nested && cat /aos/nested >>.git/info/exclude
    strays -z | GIT_INDEX_FILE=/aos/litter git update-index --add --info-only -z --stdin
}

drop_litter() {
    GIT_INDEX_FILE=/aos/litter git ls-files -z --modified >/aos/paths &&
        GIT_INDEX_FILE=/aos/litter git update-index --force-remove -z --stdin </aos/paths &&
        GIT_INDEX_FILE=/aos/litter git ls-files -z >/aos/paths || return
    [ ! -s /aos/paths ] ||
        git --literal-pathspecs reset --quiet --pathspec-from-file=/aos/paths --pathspec-file-nul "$head"
}

# Prints a commit whose files are the artifacts, and whose first parent is the work.
pack() {
    rm -f .git/index.lock /aos/carrier/index
    strays | sed -n 's|/$|/ is a git repository of its own, so its files cannot be committed|p' >/aos/remark
    head=$(git rev-parse --quiet --verify HEAD) || head=$base
    strays -z --modified >/aos/paths && git update-index --add --remove --replace -z --stdin </aos/paths &&
        drop_litter && tree=$(git write-tree) || return
    [ "$tree" = "$(git rev-parse "$head^{tree}")" ] || head=$(commit -p "$head" -m 'Work so far' "$tree") || return
    mkdir -p "$artifacts"
    if [ "$(du -sk "$artifacts" | cut -f 1)" -gt "$max_artifacts_kib" ]; then
        echo "its artifacts are larger than $((max_artifacts_kib / 1024)) MiB" >>/aos/remark
    elif [ -n "$(find "$artifacts" -name .git)" ]; then
        echo 'its artifacts hold a git repository, which cannot be sent unless it is packed with tar' >>/aos/remark
    else
        carrier -C "$artifacts" --work-tree=. add --all --force . || return
    fi
    commit -p "$head" -p "$ticket" -m "What $HOSTNAME made" "$(carrier write-tree)"
}

{ unpack && wrap_git; } 2>/aos/complaint || give_up
# shellcheck disable=SC1091
. /aos/job/settings
# shellcheck source=src/job/cluster/pod/relay.sh
. /aos/job/relay
: >/aos/remark
read -r HOSTNAME </proc/sys/kernel/hostname
ticket=$(commit -m "$HOSTNAME has the job" "$(git mktree </dev/null)" 2>/aos/complaint) || give_up
persist claim || give_up
grep -q "^$ticket" /aos/holder || part taken 1
git -c user.useConfigOnly=true var GIT_COMMITTER_IDENT >/dev/null 2>&1 ||
    { git config user.name aos && git config user.email aos@localhost; }

began=$(date +%s) how=
trap 'how=${how:-stopped}' TERM
echo "$mark begin 0 0"
if [ -n "$setup" ]; then
    attend setup setup /bin/sh -c -- "$setup"
    [ -z "$how" ] || part "$how" "$code"
    [ "$code" = 0 ] || [ "$forgives_setup" = true ] || part setup_failed "$code"
    disown_changes
fi
attend "$errors_stream" out "$@"

trap '' TERM
[ "$has_exited" = false ] || how=
echo "$mark over 0 0"
# The lease fails once our refs are cleared away, so late work is not even stored.
if result=$(pack 2>/aos/complaint) &&
    persist push --force-with-lease="$refs/out:$ticket" -- "$remote" "$result:$refs/out"; then
    part "${how:-exited}" "$code" "$result"
fi
cp /aos/complaint /aos/remark
part unsent 1
