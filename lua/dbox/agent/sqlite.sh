#!/bin/sh
# In the container: the hooks of agent.sqlite, which adds a call of `enter` or of `leave`.
#
# SQLite corrupts a database whose locks fail, as they do on a folder that a virtual machine shares
# with its host. So all runs of a profile work on one copy, in a volume(). A run that finds itself
# alone, at its start or its end, makes that copy and the profile's own agree.
set -eu
umask 077
exec >&2

volume=$HOME/.sqlite
work=$volume/files
# Each run's hooks have one parent, even where two runs share a container.
holder=/tmp/dbox-sqlite.$PPID
# Not -shm, which SQLite makes anew from the WAL.
journals='-wal -journal'

# stamp DATABASE: a text that changes whenever the database does. It is empty if there is none.
stamp() {
    for suffix in '' $journals; do
        [ ! -e "$1$suffix" ] || TZ=UTC0 stat -L -c "$suffix %s %y" "$1$suffix"
    done
}

# last_write DATABASE
last_write() {
    for suffix in '' $journals; do
        [ ! -e "$1$suffix" ] || stat -L -c %Y "$1$suffix"
    done | sort -n | tail -n 1
}

# copy FROM TO. The main file goes first and comes last, so it never meets another's journal.
copy() {
    for suffix in $journals ''; do
        rm -f "$2$suffix.dbox-draft"
        [ -e "$1$suffix" ] || continue
        cp -L "$1$suffix" "$2$suffix.dbox-draft"
        touch -r "$1$suffix" "$2$suffix.dbox-draft"
        sync "$2$suffix.dbox-draft"
    done
    for suffix in '' $journals -shm; do rm -f "$2$suffix"; done
    for suffix in $journals ''; do
        [ ! -e "$1$suffix" ] || mv "$2$suffix.dbox-draft" "$2$suffix"
    done
}

# supersede NEWER OLDER: for a database that has changed in both places.
supersede() {
    if [ -e "$2" ]; then
        aside=$(mktemp -d "$own/superseded.XXXXXX")
        copy "$2" "$aside/${2##*/}"
        echo "dbox: warning: ${2##*/} was changed on two engines. The later one is used, and the other is in $aside"
    fi
    copy "$1" "$2"
}

# reconcile NAME. Each side's stamp is kept from the last time that they agreed.
reconcile() {
    agreed=$volume/agreed/$1
    own_then=$(cat "$agreed.own" 2>/dev/null || true) own_now=$(stamp "$own/$1")
    work_then=$(cat "$agreed.work" 2>/dev/null || true) work_now=$(stamp "$work/$1")
    if [ "$own_now" = "$own_then" ]; then
        [ "$work_now" != "$work_then" ] || return 0
        # If the working copy was removed, the profile's stays: dbox deletes nothing of a profile.
        [ ! -e "$work/$1" ] || copy "$work/$1" "$own/$1"
    elif [ "$work_now" = "$work_then" ]; then
        copy "$own/$1" "$work/$1"
    elif [ ! -e "$work/$1" ] || { [ -e "$own/$1" ] && [ "$(last_write "$own/$1")" -gt "$(last_write "$work/$1")" ]; }; then
        supersede "$own/$1" "$work/$1"
    else
        supersede "$work/$1" "$own/$1"
    fi
    stamp "$own/$1" >"$agreed.own"
    stamp "$work/$1" >"$agreed.work"
}

# Every run has a shared lock on `users`. The lock on `turn` lets one hook go at a time.
reconcile_if_alone() {
    exec 8>>"$volume/turn" 9>>"$volume/users"
    flock 8
    flock -n 9 || return 0
    for side in "$own" "$work"; do
        cd "$side"
        for path in $pattern; do
            [ ! -e "$path" ] || reconcile "$path"
        done
    done
}

# enter FOLDER PATTERN
enter() {
    own=$1 pattern=$2
    # If both are on one disk, as on Linux, the locks are as good on the profile's own files.
    if [ ! -e "$work" ] && [ "$(stat -L -c %d "$own")" = "$(stat -c %d "$volume")" ]; then
        ln -sn "$own" "$work" 2>/dev/null || [ -L "$work" ]
    fi
    [ ! -L "$work" ] || return 0
    for program in flock setsid; do
        command -v "$program" >/dev/null && continue
        echo "dbox: error: this image needs $program, from util-linux, to keep $DBOX_TOOL's databases safe"
        exit 125
    done
    mkdir -p "$work" "$volume/agreed"
    reconcile_if_alone
    flock -s 9
    # It keeps the lock. In the run's own session, it would get the signals that are for the agent.
    setsid sleep 2147483647 </dev/null >/dev/null 2>&1 8>&- &
    echo $! >"$holder"
}

# leave FOLDER PATTERN
leave() {
    own=$1 pattern=$2
    [ -e "$holder" ] || return 0
    read -r pid <"$holder"
    rm "$holder"
    # The agent may have ended it already.
    kill -KILL "$pid" 2>/dev/null || true
    while [ -e "/proc/$pid/fd/9" ]; do sleep 0.05; done
    reconcile_if_alone
}
