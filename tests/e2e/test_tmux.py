"""TMUX_IN_ITERM."""

import itertools
import re

import pytest

from harness.box import write
from harness.bridge import Clipboard, pasted, png
from harness.scripts import (AWKWARD_ARGUMENTS, PRINT_ARGUMENTS, RECORD_EXIT_CODE,
                             printed_arguments)
from harness.waiting import eventually
from harness.work import listing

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


# Copies the file that a paste names, and records all keys up to Ctrl-A.
RECORDER = r"""
import os, re, shutil, tty
tty.setraw(0)
print("listening", flush=True)
keys = b""
while not keys.endswith(b"\x01"):
    keys += os.read(0, 4096)
for number, path in enumerate(re.findall(rb"\x1b\[200~(/tmp/dbox-paste/[^\x1b]+)", keys)):
    shutil.copy(path, f"image-{number}")
open("keys", "wb").write(re.sub(rb"/tmp/dbox-paste/[^\x1b]+", b"IMAGE", keys))
"""


def as_iterm_sends(keys):
    """The commands of `sendCodePoints` in iTerm2's TmuxGateway.m: one for each run of a kind."""
    def is_literal(key):
        return key.isascii() and (key.isalnum() or key in "+/):,_")

    return [f"send -lt %0 {''.join(run)}" if literal else
            f"send -t %0 {' '.join(hex(ord(key)) for key in run)}"
            for literal, run in itertools.groupby(keys, is_literal)]


def test_images_are_pasted_in_control_mode_and_each_command_gets_one_answer(box):
    box.tool({"config": ENABLED + "PASTE=true\n"})
    copied, dragged = png(), write(box.home / "shot 3.04\u202fPM \U0001f600.png", png())
    Clipboard(box).copy(copied, "image/png")
    terminal = box.terminal("t", "python3", "-c", RECORDER, env=ITERM)
    terminal.expect_exact("listening")
    lines = [as_iterm_sends(keys) for keys in
             ("a", "\x16", pasted(str(dragged).replace(" ", "\\ ") + " "), pasted("/no image é"))]
    lines.append(["list-windows", "display -p last-answer"])
    for commands in lines:
        terminal.send("; ".join(commands) + "\r")
    terminal.expect_exact("\nlast-answer")
    answers = re.findall(r"^%begin \d+ \d+ 1\r", terminal.transcript, re.MULTILINE)
    assert len(answers) == sum(map(len, lines)) and "%error" not in terminal.transcript
    terminal.send("send -t %0 0x1\r")
    assert terminal.finish() == 0 and terminal.transcript.count("%exit") == 1
    assert box.written("keys").read_text() == f"a{pasted('IMAGE') * 2}{pasted('/no image é')}\x01"
    assert box.written("image-0").read_bytes() == copied
    assert box.written("image-1").read_bytes() == dragged.read_bytes()


def test_control_mode_is_ended_for_a_run_that_is_killed(box):
    box.tool({"config": ENABLED, "tool.sh": "echo listening; sleep 1000"})
    terminal = box.terminal("t", env=ITERM)
    terminal.expect_exact("listening")
    box.engine.call("DELETE", f"/containers/{box.containers()[0]['Id']}?force=1")
    terminal.expect_exact("\n%exit\r\n\x1b\\")
    terminal.expect_exact("dbox:")


@pytest.mark.parametrize("start", ["d -b t && d -a", "d --set 'keep = true' t"])
def test_kept_run_starts_no_control_mode_and_can_be_left(box, start):
    box.tool({"config": ENABLED, "tool.sh": f"{WHERE}; read -r line"})
    terminal = box.host_terminal("-c", start, env=ITERM)
    terminal.expect_exact("in .")
    assert eventually(lambda: not terminal.is_cooked())
    terminal.send("\x1c")
    assert terminal.finish() == 0 and CONTROL_MODE not in terminal.transcript
    [run] = listing(box)
    assert run["state"] == "running"
    box.output("--stop", run["name"])
