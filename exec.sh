#!/bin/sh
# The entrypoint of every run: env files, pre hooks, the command, post hooks.
# Usage: entrypoint ID          a run, or a service
#        entrypoint ID spare S  first wait up to S seconds for a line on stdin
#        entrypoint ID pane     the command alone, inside tmux
#
# What to do comes from the file `plan` beside this one, which src/launch/stage.c describes.
# Env files are sourced into this very shell, so every name here starts with dbox_.
# shellcheck disable=SC2317 # most functions are called through eval

# Only a bash that starts with -m keeps hold of the terminal while its stderr is redirected.
case ${BASH-} in
*/bash) set +m ;;
*) if command -v bash >/dev/null 2>&1; then
    [ -t 2 ] || exec bash "$0" "$@"
    # Podman's init leaves the signals of job control blocked, which no shell can undo.
    env --default-signal true 2>/dev/null &&
        exec env --default-signal=TSTP,TTIN,TTOU bash -m "$0" "$@"
    exec bash -m "$0" "$@"
fi ;;
esac

dbox_id=$1 dbox_dir=${0%/*} dbox_signal='' dbox_count=0
dbox_args='' dbox_steps='' dbox_pre='' dbox_post=''
dbox_mode='' dbox_size='' dbox_tmux='' dbox_shell='' dbox_forward='' dbox_unguarded=''
dbox_nl='
'
# Not a function, inside which a `declare` in the env file would be local.
# shellcheck disable=SC2016
dbox_source='set -a; . "$dbox_file"; dbox_check_syntax $?; set +aeu;'
# shellcheck source=sandbox/processes
. "$dbox_dir/processes"

dbox_say() {
    printf 'dbox: %s\n' "$1" >&2
}

# Tells the host something, inside the output: see src/launch/marker.c.
dbox_mark() {
    case $dbox_mode in new | exec) printf '\377%s%s%03d' "${dbox_id##*.}" "$1" "${2:-0}" ;; esac
}

dbox_await_claim() {
    (sleep "$1" && kill -s KILL $$) </dev/null >/dev/null 2>&1 &
    read -r _ || exit 0
    dbox_find_by parent $!
    { kill -s KILL $!; dbox_signal_found KILL; wait $!; } 2>/dev/null
}

# Each value lands in a numbered variable. Only the numbers pass through eval, never the values.
dbox_read_plan() {
    dbox_value=''
    while IFS= read -r dbox_line; do
        dbox_value=$dbox_value${dbox_line#?}
        case $dbox_line in
        +*) dbox_value=$dbox_value$dbox_nl; continue ;;
        a*) dbox_args="$dbox_args \"\$dbox_$dbox_count\"" ;;
        e*) dbox_steps="$dbox_steps export \"\$dbox_$dbox_count\";" ;;
        u*) dbox_steps="$dbox_steps unset \"\$dbox_$dbox_count\";" ;;
        s*) dbox_steps="$dbox_steps dbox_file=\$dbox_$dbox_count; $dbox_source" ;;
        '<'*) dbox_pre="$dbox_pre \"\$dbox_$dbox_count\"" ;;
        '>'*) dbox_post="$dbox_post \"\$dbox_$dbox_count\"" ;;
        w*) cd "$dbox_value" || exit 125 ;;
        v*) [ -e "$dbox_value" ] || [ -L "$dbox_value" ] ||
            { dbox_say "error: the container lacks $dbox_value"; exit 125; } ;;
        h*) if [ -d "$dbox_value" ]; then [ -z "$(ls -A "$dbox_value")" ]; else [ ! -s "$dbox_value" ]; fi ||
            dbox_unguarded=$dbox_value ;;
        r*) ! touch -c -r "$dbox_value" "$dbox_value" 2>/dev/null || [ ! -e "$dbox_value" ] ||
            dbox_unguarded=$dbox_value ;;
        m*) dbox_mode=$dbox_value ;;
        t*) dbox_size=$dbox_value ;;
        x*) dbox_tmux=1 ;;
        i*) dbox_shell=1 ;;
        f*) dbox_forward=$dbox_value ;;
        esac
        eval "dbox_$dbox_count=\$dbox_value"
        dbox_count=$((dbox_count + 1)) dbox_value=''
    done <"$dbox_dir/plan"
}

# Other shells exit at a syntax error, but bash goes on without the rest of the file.
dbox_check_syntax() {
    [ "$1" = 0 ] || [ -z "${BASH_VERSION-}" ] || "$BASH" -n -O extglob "$dbox_file" 2>/dev/null ||
        exit
}

dbox_env_failed() {
    set +aeu
    dbox_say "error: the ${dbox_file##*/} env file has a syntax error, or called exit"
    dbox_finish 125
}

dbox_choose_term() {
    [ -n "${TERM-}" ] || return 0
    for dbox_term in "$TERM" xterm-256color xterm; do
        for dbox_root in "$HOME/.terminfo" /etc/terminfo /lib/terminfo /usr/share/terminfo; do
            if [ -e "$dbox_root/${dbox_term%"${dbox_term#?}"}/$dbox_term" ]; then
                TERM=$dbox_term
                return
            fi
        done
    done
}

dbox_catch_signals() {
    trap 'dbox_signal=129' HUP
    trap 'dbox_signal=130' INT
    trap 'dbox_signal=131' QUIT
    trap 'dbox_signal=143' TERM
    trap : PIPE
}

# Only the command can be suspended: nobody would see a hook stop.
dbox_without_jobs() {
    [ -z "$dbox_size" ] || { set +m; trap '' TSTP; }
}

# While the job is stopped, so is dbox on the host; a line on stdin says that it is back.
# Recursion, because bash leaves every loop when a job stops.
dbox_resume() {
    case $1 in 147 | 148 | 149 | 150) ;; *) return "$1" ;; esac
    kill -0 %% || return "$1"
    if [ "$dbox_mode" != pane ]; then
        dbox_modes=$(stty -g) && stty -echo
        dbox_mark z
        read -r _
        stty "$dbox_modes"
    fi
    fg >/dev/null
    dbox_resume $?
}

# Runs a program in the foreground, without this shell's own "Terminated" and "Stopped".
dbox_foreground() {
    {
        (exec "$@" 2>&4 4>&-)
        dbox_resume $?
    } 4>&2 2>/dev/null
}

# The engine stops a service by signalling this shell alone, which hears it only inside `wait`.
dbox_background() {
    (trap - INT QUIT; exec "$@") &
    dbox_child=$!
    trap 'trap "" TERM; dbox_signal=143; kill -s TERM 0' TERM
    while wait "$dbox_child"; dbox_result=$?; kill -0 "$dbox_child"; do :; done 2>/dev/null
    # A wait that the signal cut short has not seen the child's own status yet.
    [ -z "$dbox_signal" ] || wait "$dbox_child" 2>/dev/null || dbox_result=$?
    dbox_catch_signals
    return "$dbox_result"
}

# The shell's own message would say that the script is what is missing.
dbox_check_interpreter() {
    case $1 in "$dbox_dir"/*) read -r dbox_line <"$1" ;; *) return 0 ;; esac
    case $dbox_line in '#!'*/*) dbox_line=/${dbox_line#*/} ;; *) return 0 ;; esac
    [ ! -x "${dbox_line%%[[:space:]]*}" ] || return 0
    dbox_say "error: ${1##*/} asks for $dbox_line, which is not in this image"
    return 127
}

dbox_run() {
    dbox_check_interpreter "$1" || return
    if [ "$dbox_mode" = service ]; then dbox_background "$@"; else dbox_foreground "$@"; fi
}

# A hook may ask on a terminal, but piped input is the tool's.
dbox_run_hook() {
    if [ -n "$dbox_size" ]; then dbox_run "$1"; else dbox_run "$1" </dev/null; fi
}

dbox_run_pre_hooks() {
    for dbox_hook; do
        [ -z "$dbox_signal" ] || return 0
        dbox_run_hook "$dbox_hook" && continue
        dbox_status=$?
        [ "$dbox_status" != 130 ] || dbox_signal=130
        [ -z "$dbox_signal" ] || return 0
        dbox_say "error: the hook ${dbox_hook##*/} failed with status $dbox_status"
        dbox_failed=1
        return 1
    done
}

dbox_run_post_hooks() {
    export DBOX_EXIT_CODE="$dbox_status"
    trap '' PIPE
    for dbox_hook; do
        dbox_run_hook "$dbox_hook" ||
            dbox_say "warning: the hook ${dbox_hook##*/} failed with status $?"
    done
}

# tmux forgets its command's status, so the pane leaves it in a file.
dbox_run_in_tmux() {
    set -- "/tmp/$dbox_id.tmux" "/tmp/$dbox_id.status"
    dbox_foreground tmux -u -S "$1" -CC new-session "$dbox_dir/entrypoint" "$dbox_id" pane
    dbox_result=$?
    [ -n "$dbox_signal" ] || [ -s "$2" ] || "$dbox_dir/signal" "$dbox_id" HUP pane
    dbox_wait_while 5 tmux -S "$1" has-session 2>/dev/null
    tmux -S "$1" kill-server 2>/dev/null
    [ ! -s "$2" ] || read -r dbox_result <"$2"
    rm -f "$1" "$2"
    return "$dbox_result"
}

dbox_run_shell() {
    if [ -n "${BASH_VERSION-}" ]; then
        BASH_ENV=$dbox_dir/shellrc dbox_foreground bash --rcfile "$dbox_dir/shellrc" "$@"
    else
        ENV=$dbox_dir/shellrc dbox_foreground sh "$@"
    fi
}

dbox_run_command() {
    if [ -n "$dbox_signal" ]; then
        return "$dbox_signal"
    elif [ -n "$dbox_shell" ]; then
        dbox_run_shell "$@"
    elif [ ! -e "$1" ] && ! command -v "$1" >/dev/null; then
        dbox_say "error: $1: command not found in this image"
        return 127
    elif [ -n "$dbox_tmux" ] && command -v tmux >/dev/null; then
        dbox_run_in_tmux
    else
        [ -z "$dbox_tmux" ] || dbox_say "warning: this image has no tmux; running without it"
        dbox_run "$@"
    fi
}

# Sets dbox_kills to how often the kernel has killed here for lack of memory.
dbox_count_oom_kills() {
    dbox_kills=0
    for dbox_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        [ ! -r "$dbox_file" ] || while read -r dbox_name dbox_value; do
            [ "$dbox_name" != oom_kill ] || dbox_kills=$dbox_value
        done <"$dbox_file"
    done
}

dbox_main() {
    [ -z "$dbox_size" ] || { trap - TSTP; set -m; }
    dbox_run_command "$@"
    dbox_status=$?
    case $dbox_status in
    129 | 143) # A wrapper script dies at once; what it started may still be saving its work.
        [ -z "$dbox_signal" ] || dbox_wait_while "$dbox_grace" dbox_others_in_session ;;
    137)
        dbox_count_oom_kills
        [ "$dbox_kills" -le "$dbox_earlier_kills" ] ||
            dbox_say "error: killed: out of memory; raise the 'memory' setting" ;;
    esac
}

# Engines can drop the last output of a process that has ended, so stay until the host has it all.
dbox_finish() {
    trap '' HUP INT QUIT TERM PIPE
    case $dbox_mode in
    service) dbox_say "the service ended with status $1"; exit "$1" ;;
    check) exit "$1" ;;
    new) dbox_kill_everything ;;
    *) dbox_kill_session ;;
    esac
    [ -n "$dbox_size" ] || dbox_mark x "$1" >&2
    dbox_mark x "$1"
    dbox_wait_while 2 test -e "$dbox_dir/plan"
    while [ -e "$dbox_dir/plan" ] && dbox_sleep 1; do :; done
    exit "$1"
}

[ "${2-}" != spare ] || dbox_await_claim "$3"

# In another locale, bash reads on past the end of a line that is not valid text.
dbox_locale=${LC_ALL-} LC_ALL=C
dbox_read_plan
if [ -n "$dbox_locale" ]; then LC_ALL=$dbox_locale; else unset LC_ALL; fi 2>/dev/null

dbox_catch_signals
if [ "${2-}" = pane ]; then
    dbox_mode=pane
    set -m
    dbox_status=130
    eval "dbox_foreground $dbox_args"; dbox_status=$?
    echo "$dbox_status" >"/tmp/$dbox_id.status"
    exit
fi

[ -z "$dbox_size" ] || stty rows "${dbox_size% *}" cols "${dbox_size#* }" 2>/dev/null
dbox_mark s
dbox_kills=0 dbox_grace=5
[ "$dbox_mode" != service ] || dbox_grace=25
[ "$dbox_mode" != exec ] || dbox_count_oom_kills
dbox_earlier_kills=$dbox_kills

if [ -n "$dbox_unguarded" ]; then
    dbox_say "error: $dbox_unguarded gets round a guard, because its file system ignores case"
    echo "  keep the project on a volume that tells case apart, or share it by VirtioFS" >&2
    dbox_finish 125
fi

[ -z "$dbox_forward" ] || "$dbox_dir/forward" "$dbox_forward" </dev/null || dbox_finish 125

PATH=$HOME/.local/bin:$PATH
set --
trap dbox_env_failed EXIT
eval "$dbox_steps" </dev/null
trap - EXIT
dbox_choose_term
if [ -n "$dbox_shell" ]; then
    DBOX_ALIASES=$(alias)
    export DBOX_ALIASES
fi
\unalias -a
dbox_catch_signals

# Bash abandons the whole line when a job dies of Ctrl-C, and goes on with the next.
dbox_status=130 dbox_failed=''
dbox_without_jobs
eval "dbox_run_pre_hooks $dbox_pre" && eval "dbox_main $dbox_args"
dbox_without_jobs
[ -n "$dbox_failed" ] || eval "dbox_run_post_hooks $dbox_post"
dbox_finish "$dbox_status"
