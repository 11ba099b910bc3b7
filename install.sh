#!/usr/bin/env bash
# Builds dbox and copies it under ~/.local, after which this folder can be deleted. Bash 3.2.
set -euo pipefail
unset CDPATH

PREFIX=$HOME/.local
BIN=$PREFIX/bin
# The last four are keg-only, so pkg-config has to be told where they are.
FORMULAE="pkgconf zig cjson nettle lua@5.4 libarchive libedit curl"

die() {
    printf 'install.sh: error: %s\n' "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# No is the default, and the answer without a terminal.
ask() {
    local answer
    [ -t 0 ] && read -r -p "$1 [y/N] " answer && [[ $answer == [Yy]* ]]
}

find_homebrew_libraries() {
    local brew formula
    brew=$(brew --prefix)
    for formula in $FORMULAE; do
        PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$brew/opt/$formula/lib/pkgconfig
    done
    export PKG_CONFIG_PATH
}

# dbox-inside is static, and Fedora and its kin package the library for that separately.
links_statically() {
    # shellcheck disable=SC2086  # CC may be several words.
    echo 'int main(void) { return 0; }' | ${CC:-cc} -static -x c -o /dev/null - 2>/dev/null
}

# Prints what the build lacks. The Makefile knows the libraries, and pkg-config complains.
missing() {
    local program
    # On macOS, zig builds dbox-inside, which is a Linux program.
    for program in make "${CC:-cc}" pkg-config $([ "$system" != Darwin ] || echo zig); do
        have "${program%% *}" || { echo "$program" && return; }
    done
    {
        make -s print-cflags 2>&1 >/dev/null | sed -n "s/.*[Pp]ackage '\([^']*\)'.* found.*/\1/p"
        [ "$system" = Darwin ] || links_statically || echo glibc-static
    } | xargs
}

check_packages() {
    local lacks
    lacks=$(missing)
    [ -n "$lacks" ] || return 0
    echo "Building dbox needs what is missing here: $lacks" >&2
    if [ "$system" = Darwin ]; then
        die "with Homebrew and Apple's command line tools, run: brew install $FORMULAE"
    elif ! have apt-get; then
        die "install a C compiler, the static C library (glibc-static on Fedora), make," \
            "pkg-config, and the development packages of" \
            "Lua 5.4, libcurl, cJSON, libarchive, libedit and nettle"
    fi
    ask "Install the packages with apt-get?" || die "install the packages with: scripts/deps build"
    scripts/deps build
}

make_room_for_d() {
    local aside=$BIN/d.before-dbox
    [ -e "$BIN/d" ] || [ -L "$BIN/d" ] || return 0
    [ "$(readlink "$BIN/d")" != dbox ] || return 0
    ask "$BIN/d is another program. Replace it?" || return 0
    while [ -e "$aside" ] || [ -L "$aside" ]; do aside=$aside~; done
    mv "$BIN/d" "$aside"
    echo "The other program is now $aside."
}

startup_file() {
    case $shell:$system in
    zsh:*) echo "${ZDOTDIR:-$HOME}/.zshrc" ;;
    fish:*) echo "${XDG_CONFIG_HOME:-$HOME/.config}/fish/config.fish" ;;
    bash:Darwin) echo "$HOME/.bash_profile" ;;
    bash:*) echo "$HOME/.bashrc" ;;
    *) echo "$HOME/.profile" ;;
    esac
}

# Whether a line of the startup file, other than a comment, matches.
is_set_up() {
    grep -Eqs "^[^#]*$1" "$startup"
}

# shellcheck disable=SC2016
missing_lines() {
    if [[ :$PATH: != *:"$BIN":* && :$PATH: != *:"$BIN/":* ]] && ! is_set_up '\.local/bin'; then
        case $shell in
        fish) echo 'fish_add_path ~/.local/bin' ;;
        *) echo 'export PATH="$HOME/.local/bin:$PATH"' ;;
        esac
    fi
    # fish finds its file by itself.
    if [[ $shell == bash || $shell == zsh ]] && ! is_set_up 'share/dbox/completion'; then
        echo 'source ~/.local/share/dbox/completion'
    fi
    if [ "$BIN/d" -ef "$BIN/dbox" ] && is_set_up 'oh-my-zsh\.sh' && ! is_set_up 'alias d='; then
        echo 'alias d=dbox  # oh-my-zsh has a d of its own'
    fi
}

report() {
    local lines other
    echo "Installed $("$BIN/dbox" --version) in $PREFIX. This folder is no longer needed."
    other=$(command -v d || true)
    if [ "$BIN/d" -ef "$BIN/dbox" ] && [ -n "$other" ] && ! [ "$other" -ef "$BIN/d" ]; then
        echo "In your PATH, d is $other. Put $BIN before it, or type dbox."
    fi
    lines=$(missing_lines)
    [ -z "$lines" ] || printf '\nAdd to the end of %s, and open a new terminal:\n\n%s\n\n' \
        "$startup" "    ${lines//$'\n'/$'\n'    }"
    echo "Check the set-up with: dbox --doctor"
}

[ $# = 0 ] || die "it takes no arguments; for another place, use: make install PREFIX=DIR"
cd "$(dirname "$0")"
system=$(uname -s)
shell=$(basename "${SHELL:-sh}")
startup=$(startup_file)

if [ "$system" = Darwin ] && have brew; then find_homebrew_libraries; fi
check_packages
echo "Building dbox..."
make -s -j"$(getconf _NPROCESSORS_ONLN)" build/dbox
make_room_for_d
PREFIX=$PREFIX DESTDIR='' BINARY='' scripts/install install
report
