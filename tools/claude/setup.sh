# shellcheck shell=sh
# Runs before Claude Code, with the functions of lua/dbox/agent/setup.sh.
state=${CLAUDE_CONFIG_DIR:-$HOME/.claude}

save_endpoint() {
    edit_json "$state/settings.json" '.env += ({
        ANTHROPIC_BASE_URL: (env.URL | sub("(/v1)?/*$"; "")),
        ANTHROPIC_AUTH_TOKEN: env.KEY,
        ANTHROPIC_MODEL: env.MODEL,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    } | map_values(select(. != "")))'
}

has_endpoint_or_token() {
    [ -n "${ANTHROPIC_BASE_URL-}${ANTHROPIC_AUTH_TOKEN-}${CLAUDE_CODE_OAUTH_TOKEN-}" ] ||
        grep -qs ANTHROPIC_BASE_URL "$state/settings.json"
}

has_endpoint_or_token || [ -n "${ANTHROPIC_API_KEY-}" ] || [ -e "$state/.credentials.json" ] ||
    offer_endpoint "$state" https://llm.example.com/anthropic

# Its welcome screens are for logging in, and quit if they cannot reach Anthropic.
! has_endpoint_or_token || json_default "$state/.claude.json" hasCompletedOnboarding true
json_default "$state/settings.json" skipDangerousModePermissionPrompt true
follow_host "$state/settings.json" .model .permissions.deny

# Claude keeps its memory beside the conversations, in a folder that is named for the repository.
# A place with a folder of its own gets a link to that memory.
share_memory() {
    root=${DBOX_MEMORY_ROOT:-$(cd "$(git rev-parse --git-common-dir 2>/dev/null || echo .)" && pwd)}
    usual=$(jq -nr --arg root "${root%/.git}" '$root | gsub("[^A-Za-z0-9]"; "-")')
    mkdir -p "$1" "$state/projects/$usual/memory" && ln -sfn "../$usual/memory" "$1/memory"
}

place=$state/projects/${CLAUDE_CODE_PROJECT_DIR_NAME-}
if [ -n "${DBOX_MEMORY_ROOT+set}" ] && [ ! -e "$place/memory" ]; then
    share_memory "$place" || echo "dbox: warning: Claude's memory is not shared with this run"
fi
