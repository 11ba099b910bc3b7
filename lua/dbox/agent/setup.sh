#!/bin/sh
# In the container: the first half of an agent's pre hook. Its tools/*/setup.sh is the second.
set -eu
umask 077
exec >&2

# replace FILE COMMAND...: FILE becomes the command's output, whole or not at all, and private.
replace() {
    target=$1
    shift
    draft=$(mktemp "$target.XXXXXX")
    "$@" >"$draft" && mv "$draft" "$target" && return
    rm -f "$draft"
    return 1
}

# edit_json FILE FILTER: a missing or empty file counts as {}.
edit_json() {
    if [ -s "$1" ]; then replace "$1" jq "$2" "$1"; else replace "$1" jq -n "$2"; fi
}

# json_default FILE KEY VALUE: whatever the user has chosen for the dotted KEY stays.
json_default() {
    grep -qs "\"${2##*.}\"" "$1" || edit_json "$1" ".$2 = $3" ||
        echo "dbox: warning: could not set $2 in $1"
}

# follow_host FILE MODEL DENY: brings from_host()'s model and deny rules to those paths of a JSON file.
# The file notes what came from the host, so that this goes again, and the profile's own choices stay.
follow_host() {
    [ -n "${DBOX_HOST_SETTINGS-}" ] || grep -qs '"dboxFromHost"' "$1" || return 0
    # shellcheck disable=SC2016 # these are jq's variables
    filter="def model: $2; def deny: $3;"'
        (env.DBOX_HOST_SETTINGS // "{}" | fromjson) as $host | .dboxFromHost as $old | del(.dboxFromHost)
        | if $old.model and model == $old.model then del(model) else . end
        | if $old.deny and deny then deny -= $old.deny else . end
        | {model: (if model then null else $host.model end), deny: (($host.deny // []) - (deny // []))} as $new
        | if $new.model then model = $new.model else . end
        | if $new.deny != [] then deny += $new.deny else . end
        | if $host == {} then . else .dboxFromHost = $new end'
    [ "$(jq ". == ($filter)" "$1" 2>/dev/null)" = true ] || edit_json "$1" "$filter" ||
        echo "dbox: warning: could not bring your model and deny rules into $1"
}

# follow_host_rules FILE: the same for an agent that has its rules in files.
follow_host_rules() {
    if [ -n "${DBOX_HOST_RULES-}" ]; then
        mkdir -p "${1%/*}"
        replace "$1" printf '%s\n' "$DBOX_HOST_RULES"
    elif [ -e "$1" ]; then
        rm -f "$1"
    fi
}

# ask PROMPT PATTERN COMPLAINT: sets `answer` to a line that matches. Ctrl-D ends the run.
ask() {
    while :; do
        printf '%s' "$1"
        read -r answer || { echo; exit 130; }
        printf '%s\n' "$answer" | grep -Eiqx "$2" && return
        echo "$3"
    done
}

ask_unseen() {
    modes=$(stty -g)
    trap 'stty "$modes"' EXIT
    trap 'exit 130' INT
    stty -echo
    ask "$@"
    stty "$modes"
    echo
}

# offer_endpoint FOLDER EXAMPLE_URL: asks once, at a terminal, and calls the tool's save_endpoint.
# The answers are exported as URL, KEY and MODEL, which keeps the key out of every argv.
offer_endpoint() {
    [ -t 0 ] && "${may_ask:?}" && [ ! -e "$1/.dbox-asked" ] || return 0
    ask "Use a third-party endpoint for $DBOX_TOOL-$DBOX_PROFILE? [y/N] " '(y|yes|n|no)?' \
        'Answer y, or n to log in as usual.'
    case $answer in
    [yY]*)
        ask "Base URL, such as $2: " 'https?://[[:graph:]]+' 'It starts with https:// or http://.'
        export URL="$answer"
        ask_unseen 'API key (not shown): ' '[[:graph:]]*' ' A key has no spaces.'
        export KEY="$answer"
        ask "Model (Enter for $DBOX_TOOL's own default): " '[[:print:]]*' 'Use printable text.'
        export MODEL="$answer"
        save_endpoint
        echo "dbox: saved in this profile's data/${1##*/.}"
        echo "dbox: if it is on your own network, open that on the host: d --allow-host HOST"
        ;;
    esac
    : >"$1/.dbox-asked"
}
