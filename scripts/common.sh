# shellcheck shell=bash
# Sourced by every script in this folder.

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/dbox
JOBS=$(getconf _NPROCESSORS_ONLN)
export ROOT CACHE JOBS

# An ordinary Debian user's PATH lacks the folders that hold dockerd and ip.
PATH=$PATH:/usr/sbin:/sbin

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

is_root() {
    [ "$(id -u)" = 0 ]
}

as_root() {
    if is_root; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        say "$1 needs root, and there is no sudo"
        return 1
    fi
}

# Puts on PATH a program that conda-forge has a package of, and Debian has not.
need_from_conda() {
    PATH=$PATH:$CACHE/$1/bin
    have "$1" && return
    have micromamba || die "install $1, or micromamba to have it fetched"
    say "installing $1 from conda-forge into $CACHE/$1"
    micromamba create --quiet --yes --prefix "$CACHE/$1" -c conda-forge "$1"
}

# Whether the engine that the docker client would pick is running.
engine_answers() {
    have docker && docker version >/dev/null 2>&1
}

# Starts an engine that lasts until this script exits, and points DOCKER_HOST at it.
use_private_engine() {
    local settings
    # Not under TMPDIR: socket paths must stay short.
    ENGINE_DIR=$(mktemp -d /tmp/dbox-engine.XXXXXX)
    trap discard_private_engine EXIT
    settings=$("$ROOT/scripts/engine" start "$1" "$ENGINE_DIR") || return
    eval "$settings"
}

discard_private_engine() {
    "$ROOT/scripts/engine" stop "$ENGINE_DIR" && as_root rm -rf "$ENGINE_DIR"
}
