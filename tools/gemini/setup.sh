# shellcheck shell=sh
# Runs before Gemini CLI, with the functions of lua/dbox/agent/setup.sh.
settings=$HOME/.gemini/settings.json

json_default "$settings" general.enableAutoUpdate false
# With a key and a base URL, it refuses to start until told to use them.
[ -z "${GEMINI_API_KEY-}" ] || json_default "$settings" security.auth.selectedType '"gemini-api-key"'
