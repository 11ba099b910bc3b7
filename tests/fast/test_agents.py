"""What the shipped agents' configs resolve to."""

import json
import re
import subprocess
import tomllib

import pytest

from harness.agents import SKIPPING, show
from harness.box import write
from harness.configs import lua_tool, values
from harness.editor import write_lock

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


def place(box, *flags, **options):
    return values(box, *flags, "claude", **options)["env"].get("CLAUDE_CODE_PROJECT_DIR_NAME")


def test_a_workspace_is_one_place_from_before_it_is_made_until_it_is_dropped(box):
    first = place(box, "-w", "a_b")
    assert re.fullmatch("a_b-[0-9a-f]{16}", first) and place(box) is None
    box.script("true", "-w", "a_b")
    assert place(box, "-w", "a_b") == first != place(box, "-w", "a-b")
    assert place(box, "-w", "a_b", cwd=write(box.home / "other/file", "").parent) != first
    box.output("--drop", "a_b")
    assert place(box, "-w", "a_b") not in (first, None)


@pytest.mark.parametrize("registry, names", [
    ('{"projects": {"PROJECT": "project-3"}}', {"project", "project-3"}),
    ('{"projects": {"/elsewhere/project": "project"}}', {"project", "project-1"}),
    ('{"projects": {"PROJECT": "../../../.ssh"}}', {"project"}), ("{", {"project"})])
def test_geminis_chats_are_found_by_its_own_registry(box, registry, names):
    box.write({"gemini/profiles/default/data/gemini/projects.json":
               registry.replace("PROJECT", str(box.project))})
    assert {target for target in values(box, "-w", "a", "gemini")["mounts"] if "chats" in target} \
        == {f"/home/devuser/.gemini/tmp/{name}/chats" for name in names}


def brought(box, agent):
    box.write({"global.lua": 'require("dbox.agent").from_host { settings = true }'})
    variables = values(box, agent)["env"]
    return variables.get("DBOX_HOST_SETTINGS"), variables.get("DBOX_HOST_RULES")


def test_only_the_model_and_the_rules_that_deny_are_brought(box):
    write(box.home / ".claude/settings.json", """\ufeff{ // mine
        "model": "opus", "apiKeyHelper": "private", "env": {"ANTHROPIC_API_KEY": "private"},
        "permissions": {"allow": ["private"], "deny": ["Bash(a \\"b\\")"],},}""")
    assert json.loads(brought(box, "claude")[0]) == {"model": "opus", "deny": ['Bash(a "b")']}

    forbidding = 'prefix_rule(\n  pattern = ["a", "\\")"],  # (why\n  decision = "forbidden",\n)'
    write(box.home / ".codex/config.toml", 'model = "theirs"\nmodel_provider = "other"\n')
    write(box.home / ".codex/rules/default.rules", f"""# prefix_rule(decision="forbidden")
        prefix_rule(pattern=["curl", "private("], decision="allow")\n{forbidding}""")
    assert brought(box, "codex") == ("{}", forbidding)

    write(box.home / ".gemini/policies/a.toml", """[[rule]]\ntoolName = "a"\ndecision = "deny"
        [[rule]]\ntoolName = "b"\ndecision = "allow" """)
    assert tomllib.loads(brought(box, "gemini")[1]) == \
        {"rule": [{"toolName": "a", "decision": "deny"}]}

    write(box.home / ".config/opencode/opencode.json", json.dumps({"permission": {
        "edit": "ask", "bash": {"*": "deny", "git*": "allow", "git push*": "deny"}}}))
    assert brought(box, "opencode")[0] == \
        '{"permission": {"bash": {"*": "deny", "git*": "allow", "git push*": "deny"}}}'


def test_from_host_refuses_what_it_does_not_know(box):
    line = 'require("dbox.agent").from_host { setings = true }'
    assert "settings = true" in box.refusal("--set", line, "--show", "claude")


def test_editor_is_granted_only_on_request_and_for_this_project(box):
    def ports(*words, **options):
        return list(values(box, *words, **options)["allow_localhost"])

    ended = subprocess.Popen(["true"])
    ended.wait()
    write_lock(box, 20001, box.home / "project-2")
    write_lock(box, 20002, box.home)
    write_lock(box, 20003, box.project, pid=ended.pid)
    write(box.home / ".claude/ide/20004.lock", "{")
    write_lock(box, 20005, box.project)
    assert ports("claude") == []
    box.write({"global.lua": 'require("dbox.agent").ide()'})
    shown = box.output("--show", "claude")
    assert "your localhost at 20005" in shown and "editor-token" not in shown
    assert ports("codex") == ports("-w", "a", "claude") == []
    [usual] = ports("claude")
    assert ports("claude", env={"CLAUDE_CODE_SSE_PORT": 20001}) == [usual] and "20005" in usual
    assert "20002" in ports("claude", env={"CLAUDE_CODE_SSE_PORT": 20002})[0]


def test_finally_sees_every_layer_and_can_be_removed(box):
    lua_tool(box, 'finally.where = function() env.WHERE = ctx.workdir() .. network end')
    assert values(box, "--set", 'workdir = "/a/"; network = "none"', "t")["env"] == \
        {"WHERE": "/anone"}
    assert values(box, "--set", "finally.where = nil", "t")["env"] == {}
    refusal = box.refusal("--set", 'finally.a = function() error "no" end', "t")
    assert "finally.a: no" in refusal


@pytest.mark.parametrize("line", ['ctx.ask("a", "Sure?")', "finally.a = function() end"])
def test_a_project_can_neither_ask_nor_have_the_last_word(box, line):
    write(box.project / ".dbox.lua", line)
    box.run("--allow", "--yes")
    assert re.search("cannot (use ctx.ask|set this)", box.refusal("--show", "claude"))
