/*
 * The defaults of `review`: the files from which a program on the host takes commands, and runs
 * them when you merely open the folder or commit in it. docs/review.md has what was left out.
 */
#pragma once

#define REVIEW_AGENTS                                                                              \
    ".claude/settings*.json .claude/hooks .mcp.json "                                              \
    ".codex/config.toml .codex/hooks* .codex/rules "                                               \
    ".gemini/settings.json .gemini/.env .gemini/hooks "                                            \
    "opencode.json* .opencode/opencode.json* .opencode/plugin* .opencode/tool* "                   \
    ".github/hooks .github/extensions .github/copilot/settings*.json .github/mcp.json "            \
    ".github/lsp.json .pi/settings.json .pi/extensions .cursor/hooks* .cursor/mcp.json"

#define REVIEW_EDITORS                                                                             \
    ".vscode/tasks.json .vscode/settings.json .vscode/mcp.json *.code-workspace "                  \
    ".zed/settings.json .zed/tasks.json "                                                          \
    ".idea/startup.xml .idea/watcherTasks.xml .idea/runConfigurations .run/*.xml "                 \
    ".devcontainer .devcontainer.json"

#define REVIEW_HOOK_MANAGERS                                                                       \
    ".husky .githooks .pre-commit-config.y*ml prek.toml hk.pkl .overcommit.yml .git-hooks "        \
    "lefthook.* lefthook-local.* .lefthook* .config/lefthook* "                                    \
    ".lintstagedrc* lint-staged.config.* .simple-git-hooks.* simple-git-hooks.*"

#define REVIEW_SHELLS                                                                              \
    ".envrc mise*.toml .mise*.toml mise/config*.toml mise/conf.d .mise/config*.toml .mise/conf.d " \
    ".config/mise*.toml .config/mise/*.toml .config/mise/conf.d"

#define REVIEW_DEFAULTS REVIEW_AGENTS " " REVIEW_EDITORS " " REVIEW_HOOK_MANAGERS " " REVIEW_SHELLS
