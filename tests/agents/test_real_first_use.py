"""Coming from the bare agent: the real ones get the user's set-up, and Claude the editor."""

import json

import pytest

from harness.box import write
from harness.editor import Editor
from harness.guards import make_repository
from harness.servers import serving
from test_real_agents import KEY, complete_turn
from test_real_bridge import HOMES, SESSIONS, read_on, trust_the_project, wait_for

WITHOUT_MODEL = {
    "claude": ["-e", f"ANTHROPIC_API_KEY={KEY}", "claude", "-p", "go"],
    "codex": ["-e", f"CODEX_API_KEY={KEY}", "codex", "exec", "go"],
    "gemini": ["-e", f"GEMINI_API_KEY={KEY}", "gemini", "-p", "go"],
    "opencode": ["-e", f"ANTHROPIC_API_KEY={KEY}", "opencode", "run", "go"],
}
MODELS = {"claude": "my-model", "codex": "my-model", "gemini": "my-model",
          "opencode": "claude-opus-4-5"}
SETTINGS = {
    ".claude/settings.json": json.dumps(
        {"model": "my-model", "permissions": {"deny": ["Bash(touch:*)"]}}),
    ".codex/config.toml": 'model = "my-model"\n',
    ".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="forbidden")\n',
    ".gemini/settings.json": json.dumps({"model": {"name": "my-model"}}),
    ".gemini/policies/mine.toml": '[[rule]]\ntoolName = "run_shell_command"\n'
                                  'commandPrefix = "touch"\ndecision = "deny"\npriority = 100\n',
    ".config/opencode/opencode.json": json.dumps(
        {"model": "anthropic/claude-opus-4-5", "permission": {"bash": {"touch *": "deny"}}}),
}
SKILL = "---\nname: {}\ndescription: Keeps seven plates aloft\n---\nThrow.\n"


@pytest.mark.parametrize("agent", HOMES)
def test_a_yes_brings_the_users_set_up_into_that_very_run(box, provider, agent):
    make_repository(box)
    home = write(box.home / HOMES[agent], "Always mention walruses.\n").parent
    write(home / "skills/juggle/SKILL.md", SKILL.format("juggle"))
    for name, text in SETTINGS.items():
        write(box.home / name, text)
    box.write({"opencode/config": "NETWORK=restricted\n"})  # or it tries its registry for a minute
    provider.command = "touch forbidden"
    terminal = box.terminal(*WITHOUT_MODEL[agent])
    terminal.expect_exact("never your login. [y/N]")
    terminal.sendline("y")
    assert terminal.finish() == 0, terminal.transcript
    assert provider.has_seen("walruses", "juggle", MODELS[agent])
    assert not (box.project / "forbidden").exists()

    own = f"~/{home.relative_to(box.home)}/skills/unicycle"
    provider.command = f"mkdir -p {own} && cp skill {own}/SKILL.md"
    write(box.project / "skill", SKILL.format("unicycle"))
    complete_turn(box, *WITHOUT_MODEL[agent])
    provider.requests.clear()
    provider.command = "touch forbidden"
    complete_turn(box, "--set", 'require("dbox.agent").from_host(false)', *WITHOUT_MODEL[agent])
    assert provider.has_seen("unicycle") and not provider.has_seen("juggle")
    assert (box.project / "forbidden").exists() and not (home / "skills/unicycle").exists()


def test_claude_gets_the_editors_selection(box, provider):
    words, ready = SESSIONS["claude"]
    make_repository(box)
    trust_the_project(box, "claude")
    box.write({"global.lua": 'require("dbox.agent").ide()'})
    with serving(Editor(box, box.project)) as editor:
        terminal = box.terminal("-y", *words, size=(40, 120))
        wait_for(terminal, lambda: ready in terminal.transcript and editor.client)
        read_on(terminal, 2)
        editor.select(box.project / "file", "the selected walrus")
        for keys in "", "what is this", "\r":
            terminal.send(keys)
            read_on(terminal, 2)
        wait_for(terminal, lambda: provider.has_seen("what is this", "the selected walrus"))
    assert editor.lock.exists()


def test_claude_answers_the_extension_through_a_link(box, provider):
    box.write({"claude/env": f"ANTHROPIC_API_KEY={KEY}\n"})
    copy = write(box.home / "extension/native-binary/claude", "#!/bin/sh\nexit 9\n", 0o755)
    box.d = box.home / "claude"
    box.d.symlink_to(box.installed_d)
    message = {"type": "user", "message": {"role": "user", "content": "from the editor"}}
    complete_turn(box, copy, "--output-format", "stream-json", "--verbose",
                  "--input-format", "stream-json", data=json.dumps(message).encode() + b"\n")
    assert provider.has_seen("from the editor") and not provider.has_seen(str(copy))
