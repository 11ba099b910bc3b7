#!/bin/sh
# The command given as arguments, or else a shell.
[ $# -gt 0 ] || set -- "$(command -v bash || echo sh)"
exec "$@"
