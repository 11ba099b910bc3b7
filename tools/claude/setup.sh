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
