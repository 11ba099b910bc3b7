#!/bin/sh
# In the container: the hooks of agent.login_hint and agent.path_flags, which add the calls.

# warn MESSAGE ADVICE
warn() {
    printf 'dbox: warning: %s\n  %s\n' "$1" "$2" >&2
}

# end_if_set VARIABLE...
end_if_set() {
    for name; do
        eval "[ -z \"\${$name-}\" ]" || exit 0
    done
}

# end_if_found PATTERN FILE...
end_if_found() {
    ! grep -Eqs "$@" || exit 0
}

# is_mounted PATH. A folder on the image's own file system, such as /tmp, only has the host's name.
is_mounted() {
    [ -e "$1" ] && { [ ! -d "$1" ] || [ "$(stat -L -c %d "$1")" != "$(stat -c %d /)" ]; }
}
