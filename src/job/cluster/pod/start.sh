#!/bin/sh
# A pod's command, which manifest.rs puts into the Job. It fetches the bundle and runs the run.sh in it. The bundle is a
# commit with the code, the prompt and the other scripts, so that no user's text is in the manifest.
# `refs` is the prefix of the job's two refs on the remote, and `format` is git's hash format.
remote=$1 refs=$2 bundle=$3 format=$4 retry_limit_s=$5
export GIT_TERMINAL_PROMPT=0
trap 'exit 143' TERM

# Lists each line of each Secret in /aos/secrets, the longest first, and builds a sed script that replaces them with
# stars. It keeps their lengths, so offsets into the output stay valid.
mask=$(awk 'BEGIN { for (name in ENVIRON) if (name ~ /^AOS_SECRET_/) print ENVIRON[name] }' |
    awk 'length >= 8 { print length, $0 }' | sort -rn | cut -d ' ' -f 2- | tee /aos/secrets |
    LC_ALL=C sed 'h; s/[]\/$*.^[]/\\&/g; x; s/./*/g; H; x; s|\n|/|; s|.*|s/&/g|') || exit 127
printf '%s\n' "$mask" >/aos/mask
# shellcheck disable=SC2046 # Splitting is wanted, since these are variable names.
unset $(awk 'BEGIN { for (name in ENVIRON) if (name ~ /^AOS_SECRET_[A-Za-z0-9_]*$/) print name }') mask
masked() { LC_ALL=C sed -f /aos/mask; }

# Tries a command until it succeeds, for up to `retry_limit_s`. It runs in the background, since the shell would delay
# the TERM trap until a command in the foreground had ended.
retry() {
    gives_up_at=$(($(date +%s) + retry_limit_s))
    until "$@" 2>/aos/last_error & wait $!; do
        [ "$(date +%s)" -lt "$gives_up_at" ] || return 1
        sleep 1
    done
}

# Prints the last failed command's stderr, and exits.
give_up() {
    masked </aos/last_error >&2
    exit 1
}

git init --quiet --object-format="$format" /aos/work || exit 127
cd /aos/work || exit 127
retry git fetch --quiet --no-tags --depth=100 -- "$remote" "$refs/in" || give_up
# The script is read by the bundle's hash, and not by ref, so that someone who can push cannot run code here.
git cat-file blob "$bundle:job/run" >/aos/run 2>/aos/last_error || give_up
# shellcheck source=src/job/cluster/pod/run.sh
. /aos/run
