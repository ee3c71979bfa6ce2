#!/bin/sh
# Takes the place of each program through which aos reaches the machine: its service manager, sleep and desktop.
# A test that has made $HOME/fakes finds each call there, and may leave a script there that answers it.
name=${0##*/}
folder=$HOME/fakes
if [ -d "$folder" ]; then printf '%s\n' "$*" >>"$folder/$name.calls"; fi
# shellcheck source=/dev/null
if [ -f "$folder/$name.sh" ]; then . "$folder/$name.sh"; fi
