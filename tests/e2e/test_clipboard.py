"""A tool can copy to the terminal's clipboard, and cannot read it."""

import shlex
import uuid

import pytest

from harness.box import write
from harness.services import Service
from harness.waiting import eventually

COPY, REQUEST = "\x1b]52;c;Y29weQ==\a", "\x1b]52;c;?\a"
# The pauses put the parts of the second request into separate reads.
ASK = r"""printf '\033]52;c;Y29weQ==\a\033]52;c;?\a'
for part in '\033' ']5' '2;c;' '?\a'; do printf "$part"; sleep 0.05; done; echo end"""


def assert_only_copies(terminal):
    terminal.finish()
    assert COPY in terminal.transcript and "end" in terminal.transcript
    assert "?\a" not in terminal.transcript


def test_pipe_gets_the_exact_bytes(box):
    assert box.sh(ASK) == f"{COPY}{REQUEST}{REQUEST}end\n"


@pytest.mark.parametrize("line", [
    "d shell sh -c {}", "d shell sh -c {} </dev/null", "d shell sh -c 'exec >&2;'{} >/dev/null",
    "d --set 'keep = true' shell sh -c {}", 'd -a "$(d -b shell sh -c {} </dev/null)"'])
def test_terminal_never_sees_a_request(box, line):
    assert_only_copies(box.host_terminal("-c", line.format(shlex.quote(ASK))))


def test_request_cannot_be_split_over_stdout_and_stderr(box):
    script = r"printf '\033]52;c'; sleep 0.1; printf ';?\a' >&2"
    terminal = box.host_terminal("-c", f"d shell sh -c {shlex.quote(script)} </dev/null 2>/dev/tty")
    assert terminal.finish() == 0 and terminal.transcript == "\x1b]65535;\a"


def test_logs_of_a_service_hold_no_request_on_a_terminal(box):
    service = Service(box)
    service.write({"pre-exec": ASK})
    service.do("-u")
    assert REQUEST in box.output("--logs", service.name)
    assert_only_copies(box.terminal("--logs", service.name))


def test_last_output_of_a_failed_service_holds_no_request(box):
    service = Service(box)
    service.write({"service.sh": f"{ASK}; exit 1"})
    terminal = box.terminal("-u", service.name)
    assert terminal.finish() == 125 and "]52;c;?" in terminal.transcript
    assert "\x1b]52" not in terminal.transcript


READER = r"""import os, sys, tty
if os.isatty(0):
    tty.setraw(0)
os.write(1, sys.argv[1].encode().decode("unicode_escape").encode() + b"\033[5n")
reply = b""
while b"\033[0n" not in reply:
    reply += os.read(0, 999)
with open("reply", "wb") as file:
    file.write(reply)
"""


@pytest.mark.parametrize("line", ["{}", "stty raw; {} | cat"], ids=["direct", "through a pipe"])
def test_real_tmux_hands_its_buffer_only_to_a_program_outside_the_box(box, line):
    write(box.project / "reader.py", READER)
    tmux, reply = f"tmux -L {uuid.uuid4().hex} -f /dev/null", box.project / "reply"

    def ask(prefix):
        command = line.format(prefix + r"python3 reader.py '\033]52;c;?\a'") + "; touch done"
        box.host(f"rm -f done; {tmux} new-window {shlex.quote(command)}")
        assert eventually((box.project / "done").exists)
        return reply.read_bytes()

    box.host(f"{tmux} new -d \\; set -s set-clipboard on \\; set-buffer secret >/dev/null 2>&1")
    try:
        assert b"c2VjcmV0" in ask("")
        assert b"c2VjcmV0" not in ask("d shell ")
    finally:
        box.host(f"{tmux} kill-server")
