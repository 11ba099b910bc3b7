#!/bin/sh
# Sets a run's variables and sources its env files, in order, then hands back to dbox-inside.
# Usage: entrypoint STEPS PROGRAM STATE
#
# STEPS has a letter for each step, and step N has its text in the variable dbox_N:
#   e  export NAME=VALUE    u  unset NAME    s  source a file    i  keep the aliases for `d -s`
# Env files are sourced into this very shell, so every name here starts with dbox_.
# shellcheck disable=SC2317,SC2016 # the steps are text for eval

dbox_letters=$1 dbox_program=$2 dbox_state=$3 dbox_steps='' dbox_count=0 dbox_value=''

# Other shells exit at a syntax error, but bash goes on without the rest of the file.
dbox_check_syntax() {
    [ "$1" = 0 ] || [ -z "${BASH_VERSION-}" ] || "$BASH" -n -O extglob "$dbox_value" 2>/dev/null ||
        exit
}

dbox_env_failed() {
    set +aeu
    printf 'dbox: error: the %s env file has a syntax error, or called exit\n' "${dbox_value##*/}" >&2
    exit 125
}

# $1 is the signal that cut the steps short, or 0.
dbox_resume() {
    trap - EXIT
    exec "$dbox_program" resume "$dbox_state $1"
}

# Only numbers pass through eval, never the values. A file is not sourced from a function, inside
# which its `declare` would be local. Bash refuses UID and a few more; dbox-inside sets those after.
while [ -n "$dbox_letters" ]; do
    eval "dbox_text_$dbox_count=\$dbox_$dbox_count; unset dbox_$dbox_count"
    dbox_steps="$dbox_steps dbox_value=\$dbox_text_$dbox_count;"
    case $dbox_letters in
    e*) dbox_steps=$dbox_steps' command export "$dbox_value" 2>/dev/null;' ;;
    u*) dbox_steps=$dbox_steps' command unset "$dbox_value" 2>/dev/null;' ;;
    s*) dbox_steps=$dbox_steps' set -a; . "$dbox_value"; dbox_check_syntax $?; set +aeu;' ;;
    i*) dbox_steps=$dbox_steps' DBOX_ALIASES=$(alias); export DBOX_ALIASES;' ;;
    esac
    dbox_letters=${dbox_letters#?} dbox_count=$((dbox_count + 1))
done

set --
trap dbox_env_failed EXIT
trap 'dbox_resume 1' HUP
trap 'dbox_resume 2' INT
trap 'dbox_resume 3' QUIT
trap 'dbox_resume 15' TERM
eval "$dbox_steps" </dev/null
dbox_resume 0
