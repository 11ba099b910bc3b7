# shellcheck shell=sh
# Runs before Gemini CLI, with the functions of lua/dbox/agent/setup.sh.
settings=$HOME/.gemini/settings.json

json_default "$settings" general.enableAutoUpdate false
# With a key and a base URL, it refuses to start until told to use them.
[ -z "${GEMINI_API_KEY-}" ] || json_default "$settings" security.auth.selectedType '"gemini-api-key"'

follow_host "$settings" .model.name .tools.exclude
follow_host_rules ~/.gemini/policies/dbox-from-host.toml

# Part of its workspace, so that it reads pasted images unasked.
mkdir -p /tmp/dbox-paste
grep -qs /tmp/dbox-paste ~/.gemini/trustedFolders.json ||
    edit_json ~/.gemini/trustedFolders.json '.["/tmp/dbox-paste"] = "TRUST_FOLDER"'

# from_host() has to add its MCP servers to these settings. Without it, they go again.
if [ -z "${DBOX_MCP_CONFIG-}" ] && grep -qs '"from the host"' "$settings"; then
    edit_json "$settings" '.mcpServers |= map_values(select(.description != "from the host"))'
fi
