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

# Waits until no other script is making that entry of the cache, so look for it again afterwards.
# The lock lasts until this script exits or takes another.
lock_cache() {
    mkdir -p "$CACHE"
    exec 9>"$CACHE/$1.lock"
    flock 9
}

# Puts on PATH a program that conda-forge has a package of, and Debian has not.
need_from_conda() {
    PATH=$PATH:$CACHE/$1/bin
    have "$1" && return
    have micromamba || die "install $1, or micromamba to have it fetched"
    say "installing $1 from conda-forge into $CACHE/$1"
    micromamba create --quiet --yes --prefix "$CACHE/$1" -c conda-forge "$1"
}

# Usage: unpack_debian SUITES FOLDER PACKAGE...
# Makes FOLDER the /usr of packages from later suites. apt gets lists of its own, and installs nothing.
unpack_debian() (
    local suites=$1 folder=$2 mirror suite options package
    shift 2
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || { say "apt knows no Debian mirror"; exit 1; }
    work=$(mktemp -d) && cd "$work" && mkdir -p lists/partial parts "${folder%/*}" || exit
    trap 'rm -rf "$work"' EXIT
    for suite in $suites; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >sources.list
    options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/parts"
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Acquire::Languages=none)
    # As root, apt downloads as a user of its own, who must be able to get in and write.
    if is_root; then chown _apt .; fi
    apt-get "${options[@]}" update >&2 && apt-get "${options[@]}" download "$@" >&2 || exit
    for package in ./*.deb; do dpkg-deb --extract "$package" unpacked || exit; done
    mv unpacked/usr "$folder"
)

# Whether the engine that the docker client would pick is running.
engine_answers() {
    have docker && docker version >/dev/null 2>&1
}

# Starts an engine that lasts until this script exits, and points DOCKER_HOST at it.
use_private_engine() {
    local settings
    [[ $1 != podman* ]] || "$ROOT/scripts/deps" podman
    # Not under TMPDIR: socket paths must stay short.
    ENGINE_DIR=$(mktemp -d /tmp/dbox-engine.XXXXXX)
    trap discard_private_engine EXIT
    settings=$("$ROOT/scripts/engine" start "$1" "$ENGINE_DIR") || return
    eval "$settings"
}

# Usage: move_to_vm DIR
# The virtual machine takes the place of the sealed Docker in DIR, and keeps its images.
move_to_vm() {
    local settings
    "$ROOT/scripts/engine" stop "$1"
    settings=$("$ROOT/scripts/engine" start vm "$1")
    eval "$settings"
}

discard_private_engine() {
    "$ROOT/scripts/engine" stop "$ENGINE_DIR" && as_root rm -rf "$ENGINE_DIR"
}
