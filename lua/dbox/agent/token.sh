#!/bin/sh
# Usage: token.sh FILE. On the host: puts a random token in FILE, unless another run was first.
set -eu
umask 077
draft=$(mktemp "$1.XXXXXX")
trap 'rm -f "$draft"' EXIT
od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$draft"
echo >>"$draft"
ln "$draft" "$1" 2>/dev/null || [ -s "$1" ]
