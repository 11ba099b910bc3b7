"""TMUX_IN_ITERM."""

import pytest

from harness.scripts import (AWKWARD_ARGUMENTS, PRINT_ARGUMENTS, RECORD_EXIT_CODE,
                             printed_arguments)

ENABLED = "TMUX_IN_ITERM=true\n"
ITERM = {"TERM_PROGRAM": "iTerm.app"}
CONTROL_MODE = "\x1bP1000p"
WHERE = 'echo "in ${TMUX:+tmux}."'


def test_arguments_env_and_status_pass_through_tmux(box):
    arguments = [*AWKWARD_ARGUMENTS, ";", "ends;", "#{pane_id}"]
    box.tool({
        "config": ENABLED,
        "env": "WORD=env\n",
        "tool.sh": f'{PRINT_ARGUMENTS} > arguments; echo "$WORD ${{TMUX:+tmux}}" > seen; exit 33',
        "post-exec": f"{RECORD_EXIT_CODE}exit 1",
    })
    terminal = box.terminal("t", *arguments, env=ITERM)
    assert terminal.finish() == 33
    assert CONTROL_MODE in terminal.transcript
    assert printed_arguments(box.written("arguments").read_text()) == arguments
    assert box.written("seen").read_text() == "env tmux\n"
    assert box.written("exit-code").read_text() == "33\n"


@pytest.mark.parametrize("config, env", [("", ITERM), (ENABLED, {"TERM_PROGRAM": "vscode"})],
                         ids=["not enabled", "another terminal"])
def test_tmux_needs_both_the_setting_and_iterm(box, config, env):
    box.tool({"config": config, "tool.sh": WHERE})
    terminal = box.terminal("t", env=env)
    assert (terminal.finish(), terminal.transcript) == (0, "in .\r\n")


def test_no_tmux_in_a_pipe(box):
    box.tool({"config": ENABLED, "tool.sh": WHERE})
    assert box.output("t", env=ITERM) == "in .\n"
