# shellcheck shell=sh
# Runs before Codex, with the functions of lua/dbox/agent/setup.sh.
state=$HOME/.codex
config=$state/config.toml

# The daemon would copy 400 MB into every profile, and then end with the container.
print_defaults() {
    printf '%s\n' 'check_for_update_on_startup = false' '' '[features]' 'daemon_auto_start = false'
}

# Top-level keys must come before the first table. A JSON string is a TOML string too.
print_with_endpoint() {
    jq -nr '"model_provider = \"endpoint\"", (env.MODEL | select(. != "") | "model = \(@json)")' &&
        awk '/^ *\[/ { table = 1 } table || ENVIRON["MODEL"] == "" || !/^ *model *=/' "$config" &&
        jq -nr '"", "[model_providers.endpoint]", "name = \"endpoint\"",
            "base_url = \(env.URL | @json)",
            (env.KEY | select(. != "") | "experimental_bearer_token = \(@json)")'
}

save_endpoint() {
    replace "$config" print_with_endpoint
}

# This is its system-wide config, which cannot name a file of instructions.
jq -Rsr '"developer_instructions = \(@json)"' /sandbox/NOTE.md >>/tmp/codex-note.toml
[ -z "${DBOX_HOST_SETTINGS-}" ] ||
    jq -nr 'env.DBOX_HOST_SETTINGS | fromjson | .model // empty | "model = \(@json)"' >>/tmp/codex-note.toml
follow_host_rules "$state/rules/dbox-from-host.rules"
[ -e "$config" ] || replace "$config" print_defaults
[ -n "${CODEX_API_KEY-}" ] || [ -e "$state/auth.json" ] ||
    grep -Eq '^[^#]*(model_provider|openai_base_url)' "$config" ||
    offer_endpoint "$state" https://llm.example.com/v1
