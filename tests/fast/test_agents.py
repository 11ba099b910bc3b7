"""What the shipped agents' configs resolve to."""

import pytest

from harness.agents import SKIPPING, show

AGENTS = ["claude", "codex", "gemini", "opencode", "openclaw", "copilot", "pi"]


def test_agents_are_listed_valid_and_declare_their_hosts(box):
    listing = box.output("--tools")
    assert box.run("--check").status == 0
    for agent in AGENTS:
        assert agent in listing
        assert show(box, agent)["allow_hosts"]
    assert show(box, "claude")["tmux_in_iterm"] is None
    box.write({"claude/config": "TMUX_IN_ITERM=true\n"})
    assert show(box, "claude")["tmux_in_iterm"]["value"] is True


def test_one_line_pins_a_version(box):
    for agent, package in [("claude", "@anthropic-ai/claude-code"), ("openclaw", "openclaw")]:
        box.write({f"{agent}/tool.lua": f'require "dbox".npm {{ "{package}@1.2.3" }}\n'})
        [step] = [step for step in show(box, agent)["build"] if "npm" in step["key"]]
        assert f"'{package}@1.2.3'" in step["value"]


@pytest.mark.parametrize("line, skips", [
    ("claude --permission-mode plan", False), ("claude --permission-mode=plan", False),
    ("claude mcp list", True), ("claude -- --permission-mode", True),
    ("codex -a never", False), ("codex -anever", False), ("codex exec --sandbox=read-only", False),
    ("codex --dangerously-bypass-approvals-and-sandbox", False), ("codex --search", True),
    ("gemini mcp list", False), ("gemini --approval-mode plan", False), ("gemini -y", False),
    ("gemini -p mcp", True)])
def test_the_users_own_flags_and_subcommands_win(box, line, skips):
    agent, *args = line.split()
    command = show(box, agent, *args)["command"]["value"]
    assert (SKIPPING[agent] in " ".join(command)) == skips


def test_npm_pins_what_was_brought_and_is_otherwise_as_it_was(box):
    def step(*lines):
        return box.output("--set", "; ".join(lines), "--show", "--json", "shell")
    assert "# portable" not in step('require("dbox").npm { "a" }')
    pinned = step('require("dbox").bring { "a" }', 'require("dbox").npm { "a@2" }')
    assert "/opt/dbox/npm --no-fund --no-audit --cache /tmp/npm 'a@2'" in pinned
