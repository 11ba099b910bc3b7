"""Coming from the bare agent, with a script in its place. tests/agents runs the real ones."""

import json
import shlex

import pytest

from harness.box import write
from harness.editor import Editor
from harness.servers import serving
from test_agents import impersonate, report, state

QUESTION = "never your login. [y/N]"
READER = """#!/bin/sh
cd ~/.claude; echo "seen: $(cat CLAUDE.md skills/*/SKILL.md 2>/dev/null | xargs)."
"""
PROMPTED = """#!/bin/sh
echo "$EVENT" | sh /agent-hook prompt
"""
KEY = "sk-the-value"


@pytest.fixture
def claude(box):
    """The user has a set-up of their own, and the profile needs no endpoint."""
    impersonate(box, "claude", READER)
    box.write({"claude/env": "ANTHROPIC_API_KEY=dummy\n"})
    write(box.home / ".claude/CLAUDE.md", "notes\n")
    write(box.home / ".claude/skills/a/SKILL.md", "skill\n")
    write(box.home / ".claude/.credentials.json", "the host's login")
    return box.home / ".claude"


def at_terminal(box, *args, answers=(), **options):
    """The transcript of a run that asks just these questions."""
    terminal = box.terminal(*args, **options)
    for prompt, answer in answers:
        terminal.expect_exact(prompt)
        terminal.sendline(answer)
    assert terminal.expect([r"\[y/N\]", "seen: "]) == 1, terminal.transcript
    assert terminal.finish() == 0
    return terminal.transcript


def test_question_comes_once_before_the_endpoints_and_counts_at_once(box, claude):
    (box.tree / "claude/env").unlink()
    said = at_terminal(box, "claude", answers=[(QUESTION, "y"), ("claude-default? [y/N]", "n")])
    assert "seen: notes skill." in said and "seen: notes skill." in at_terminal(box, "claude")
    assert box.run("-s", "claude", "-c", "grep -rs \"host's login\" ~ /sandbox").out == ""
    assert "seen: ." in box.output("--set", 'require("dbox.agent").from_host(false)', "claude")

    box.host("rm " + said.partition("to be asked again, remove ")[2].split()[0])
    assert "seen: ." in at_terminal(box, "claude", answers=[(QUESTION, "")])
    assert "seen: ." in at_terminal(box, "claude")


def test_question_waits_for_a_run_that_can_and_must_ask(box, claude):
    assert box.run("claude", data=b"y\n").out == "seen: .\n"
    for words in ["-y", "claude"], ["claude", "--help"], ["claude", "--version"]:
        assert "seen: ." in at_terminal(box, *words)
    at_terminal(box, "claude", env={"CLAUDE_CONFIG_DIR": box.home / "absent"})
    at_terminal(box, "--set", 'mounts["~/.claude"] = dir "~/.claude"', "claude")
    for layer in "global.lua", "projects.lua":
        box.write({layer: 'require("dbox.agent").from_host()'})
        assert "seen: notes skill." in at_terminal(box, "claude")
        (box.tree / layer).unlink()
    at_terminal(box, "claude", answers=[(QUESTION, "y")])
    said = at_terminal(box, "claude-work", answers=[("Create it?", "y"), (QUESTION, "n")])
    assert "seen: ." in said


def test_no_run_can_answer_for_the_user(box, claude):
    at_terminal(box, "claude", answers=[(QUESTION, "n")])
    [answer] = box.state.rglob("*.from-host")
    script = f"echo true >{answer} || echo refused"
    assert box.run("-m", box.home, "-s", "claude", "-c", script).out == "refused\n"
    assert box.output("claude") == "seen: .\n"


def test_model_and_deny_rules_follow_the_host_and_spare_the_profiles_own(box, claude):
    def settings_after(host, call="from_host { settings = true }"):
        write(claude / "settings.json", json.dumps(host))
        box.output("--set", f'require("dbox.agent").{call}', "claude")
        settings = json.loads(own.read_text())
        return settings.get("model"), settings["permissions"]["deny"]

    own = write(state(box, "claude") / "settings.json", '{"permissions": {"deny": ["own"]}}')
    first = {"model": "first", "permissions": {"deny": ["a", "own"]}}
    assert settings_after(first) == ("first", ["own", "a"])
    assert settings_after({"model": "next", "permissions": {"deny": ["b"]}}) == \
        ("next", ["own", "b"])
    assert settings_after(first, "from_host()") == (None, ["own"])
    settings_after(first)
    write(own, json.dumps({**json.loads(own.read_text()), "model": "chosen"}))
    assert settings_after(first) == ("chosen", ["own", "a"])


def test_broken_settings_are_named_and_left_as_they_are(box, claude):
    box.write({"global.lua": 'require("dbox.agent").from_host { settings = true }'})
    write(claude / "settings.json", '{"model": ')
    result = box.run("claude")
    assert "left out your model or deny rules" in result.err and "is not JSON" in result.err
    assert result.out == "seen: notes skill.\n"
    write(claude / "settings.json", '{"model": "mine"}')
    own = write(state(box, "claude") / "settings.json", "{ // a comment\n}")
    assert "could not bring your model and deny rules" in box.run("claude").err
    assert own.read_text() == "{ // a comment\n}"


def test_agent_adds_skills_beside_the_users(box, claude):
    box.write({"global.lua": 'require("dbox.agent").from_host()'})
    assert box.run("-s", "claude", "-c", """cd ~/.claude/skills; mkdir b; echo own >b/SKILL.md
        echo >>a/SKILL.md || echo read-only""").out == "read-only\n"
    assert box.output("claude") == "seen: notes skill own.\n"
    (claude / "skills/a").rename(claude / "skills/b")
    assert box.output("claude") == "seen: notes own.\n"
    assert [path.name for path in (state(box, "claude") / "skills").iterdir()] == ["b"]
    box.output("--set", 'mounts["~/.claude/skills"] = dir "~/mounted"', "claude")
    assert list((box.home / "mounted").iterdir()) == []


def test_editors_port_and_lock_reach_this_run_and_not_the_profile(box):
    impersonate(box, "claude", """#!/bin/sh
        token=$(jq -r .authToken ~/.claude/ide/$CLAUDE_CODE_SSE_PORT.lock)
        curl -so /dev/null -w '%{http_code}' -H "X-Claude-Code-Ide-Authorization: $token" \
            127.0.0.1:$CLAUDE_CODE_SSE_PORT""")
    with serving(Editor(box, box.project)):
        assert box.output("--set", 'require("dbox.agent").ide()', "claude") == "426"
    assert list(box.tree.rglob("*.lock")) == []


def test_link_leaves_out_the_editors_copy_of_the_agent(box):
    impersonate(box, "claude")
    box.output("-y", "claude-work")
    box.d = box.home / "claude-work"
    box.d.symlink_to(box.installed_d)
    copy = write(box.home / "extension/native-binary/claude", "", 0o755)
    prompt = write(box.home / "notes/claude", "")
    assert report(box, copy, "-p", copy)["args"][1:] == ["-p", str(copy)]
    assert report(box, prompt)["args"][1:] == [str(prompt)]


def test_second_project_of_a_devcontainers_path_is_a_place_of_its_own(box):
    def place(project):
        return report(box, "claude", cwd=project)["env"].get("CLAUDE_CODE_PROJECT_DIR_NAME")

    impersonate(box, "claude")
    projects = box.project, box.home / "other"
    for project in projects:
        write(project / ".devcontainer/devcontainer.json", json.dumps(
            {"image": "dbox-stand-in", "workspaceFolder": "/workspace"}))
        box.output("--allow", "--yes", cwd=project)
    first, second, first_again, second_again = map(place, projects * 2)
    assert first is first_again is None and second == second_again and "other-" in second


@pytest.mark.parametrize("words, event, line", [
    ("claude", {"session_id": "a-1"}, "d claude --resume a-1"),
    ("-y -w login claude-work", {"session_id": "a-1"}, "d -w login claude-work --resume a-1"),
    ("-y codex", {"session_id": "a-1"}, "d codex resume a-1"),
    ("copilot", {"sessionId": "a-1"}, "d copilot --resume=a-1"),
    ("claude -p go", {"session_id": "a-1"}, None), ("claude", {}, None),
    ("claude", {"session_id": "a; rm -rf ~"}, None)])
def test_session_ends_with_the_line_that_resumes_it_in_the_box(box, words, event, line):
    for agent in "claude", "codex", "copilot":
        impersonate(box, agent, PROMPTED)
    hook = box.d.parents[1] / "share/dbox/lua/dbox/agent/hook.sh"
    box.write({"env": "ANTHROPIC_API_KEY=dummy\nCODEX_API_KEY=dummy\n"})
    terminal = box.terminal("-m", f"f:{hook}:/agent-hook:ro", "-e", f"EVENT={json.dumps(event)}",
                            *words.split())
    assert terminal.finish() == 0
    assert [said.partition("box: d")[2] for said in terminal.transcript.splitlines()
            if "to resume" in said] == ([line[1:]] if line else [])


@pytest.mark.parametrize("agent, key, login", [
    ("claude", "ANTHROPIC_AUTH_TOKEN", "claude/.credentials.json"),
    ("codex", "CODEX_API_KEY", "codex/auth.json"),
    ("gemini", "GEMINI_API_KEY", "gemini/oauth_creds.json"),
    ("copilot", "GH_TOKEN", "copilot/config.json"),
    ("opencode", "OPENAI_API_KEY", "share/auth.json"),
    ("pi", "ANTHROPIC_API_KEY", "pi/agent/auth.json")])
def test_key_that_stayed_on_the_host_is_named_with_its_flag(box, agent, key, login):
    impersonate(box, agent)
    box.env[key] = KEY
    result = box.run(agent)
    assert f"d -e {key} {agent}" in result.err and KEY not in result.out + result.err
    assert box.run("-e", key, agent).err == box.run(agent, "--version").err == ""
    write(state(box, agent).parent / login, '{"claudeAiOauth": {"type": "a", "login": "b"}}')
    assert box.run(agent).err == ""


def test_advice_keeps_a_key_with_its_endpoint_and_yields_to_an_env_file(box):
    impersonate(box, "claude")
    box.env.update(ANTHROPIC_AUTH_TOKEN=KEY, ANTHROPIC_BASE_URL="https://llm.test")
    assert "d -e ANTHROPIC_AUTH_TOKEN -e ANTHROPIC_BASE_URL claude" in box.run("claude").err
    box.write({"claude/env": "ANTHROPIC_API_KEY=dummy\n"})
    assert box.run("claude").err == ""


def advised_flags(box, *args):
    result = box.run(*args)
    assert result.status == 0, result.err
    return [word for line in result.err.splitlines()
            for word in shlex.split(line.partition("add: ")[2])]


@pytest.mark.parametrize("line, advice", [
    ("claude --add-dir ../lib2 . ../nowhere", "-m HOME/lib2"),
    ("claude --settings=HOME/s.json --add-dir ..", "-m HOME/s.json:ro -m HOME"),
    ("claude --mcp-config \"../it's $(a).json\" -p ../lib2", "-m \"HOME/it's $(a).json:ro\""),
    ("codex exec --add-dir ../lib2 -o ../out", "-m HOME/lib2 -m f:HOME/out:HOME/out"),
    ("gemini --include-directories .,../lib2", "-m HOME/lib2"),
    ("copilot --additional-mcp-config @../s.json", "-m HOME/s.json:ro"),
    ("opencode run -f ../s.json", "-m HOME/s.json:ro"),
    ("pi @../s.json", "-m HOME/s.json:ro"),
    ("--set 'mounts[ctx.cwd] = nil; mounts[\"/a/b\"] = dir(ctx.cwd)' claude --add-dir ../lib2",
     "-m d:HOME/lib2:/a/lib2")])
def test_path_that_the_box_lacks_is_named_with_a_mount_that_helps(box, line, advice):
    args, flags = (shlex.split(text.replace("HOME", str(box.home))) for text in (line, advice))
    impersonate(box, args[2] if args[0] == "--set" else args[0])
    for name in "lib2/file", "s.json", "it's $(a).json":
        write(box.home / name, "{}")
    assert advised_flags(box, *args) == flags
    assert advised_flags(box, *flags, *args) == []


def test_path_that_a_layer_mounts_or_that_is_no_path_gets_no_warning(box):
    impersonate(box, "claude")
    write(box.home / "lib2/deep/file", "")
    box.write({"projects.lua": 'mounts[ctx.home .. "/lib2"] = dir "~/lib2"'})
    settings = json.dumps({"env": {"A": "b\n" * 5000}})
    result = box.run("claude", "--add-dir", "../lib2/deep", "--settings", settings,
                     "--", "--add-dir", "..")
    assert (result.status, result.err) == (0, "")
