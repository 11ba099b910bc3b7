"""However a run ends or stops, the shell gets a plain terminal."""

import os
import signal
import time

import pytest

from harness.guards import make_repository
from harness.proxy import Fault
from harness.screen import ALL_MODES, PLAIN, TOOLS, modes
from harness.waiting import eventually
from harness.work import listing

KEEP = ("--set", "keep = true")
PROMPT = "host-prompt>"
# It never tidies up. Its keys: q exits, k kills it, s stops it, and all others are reported.
TOOL = f"""exec python3 -c 'import os, signal, tty
tty.setraw(0)
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"<%d columns>" % os.get_terminal_size()[0]))
os.write(1, b"{ALL_MODES}<drawn>")
while (key := os.read(0, 1)) != b"q":
    if key in b"ks":
        os.kill(os.getpid(), signal.SIGKILL if key == b"k" else signal.SIGTSTP)
    os.write(1, b"<%s>" % key.hex().encode())
exit(5)'"""
kept_or_not = pytest.mark.parametrize("flags", [(), KEEP], ids=["not kept", "kept"])


@pytest.fixture(autouse=True)
def tool(box):
    box.tool({"tool.sh": TOOL})
    yield
    for run in listing(box):
        box.run("--stop", run["name"])


def drawn(terminal):
    terminal.expect_exact("<drawn>")
    assert modes(terminal.transcript) == TOOLS
    return terminal


def in_a_shell(box, *words):
    shell = box.host_terminal("-i", env={"PS1": PROMPT, "HISTFILE": "/dev/null", "TERM": "dumb"})
    shell.expect_exact(PROMPT)
    shell.sendline(" ".join(f"'{word}'" for word in ("d", *words)))
    return drawn(shell)


def pid_of_d(shell):
    return os.tcgetpgrp(shell.child_fd)


@kept_or_not
@pytest.mark.parametrize("key, status", [("q", 5), ("k", 137)], ids=["exits", "is killed"])
def test_tool_ends(box, flags, key, status):
    terminal = drawn(box.terminal(*flags, "t"))
    terminal.send(key)
    assert (terminal.finish(), modes(terminal.transcript)) == (status, PLAIN)


@kept_or_not
def test_container_is_removed_and_the_warning_is_on_the_main_screen(box, flags):
    terminal = drawn(box.terminal(*flags, "t"))
    box.engine.call("DELETE", f"/containers/{box.containers()[0]['Id']}?force=1")
    terminal.finish()
    before, said, _ = terminal.transcript.partition("dbox:")
    assert said and modes(before) == modes(terminal.transcript) == PLAIN


@kept_or_not
def test_engine_is_lost(box, proxy, flags):
    proxy.fault = Fault("/attach", after=b"<drawn>")
    terminal = box.terminal(*flags, "t")
    assert terminal.finish() == 125
    before, said, _ = terminal.transcript.partition("the engine at")
    assert said and "\x1b[?1049h" in before and modes(before) == PLAIN


@kept_or_not
def test_guard_stops_the_run(box, flags):
    make_repository(box)
    box.tool({"tool.sh": f"""printf '{ALL_MODES}<drawn>'; read -r line
                             echo elsewhere >.git/commondir; sleep 1000"""}, "u")
    terminal = drawn(box.terminal(*flags, "u"))
    terminal.sendline()
    assert terminal.finish() == 125
    before, said, _ = terminal.transcript.partition("commondir")
    assert said and modes(before) == modes(terminal.transcript) == PLAIN


@kept_or_not
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_d_is_killed(box, flags, number):
    """In a script, because an interactive bash would leave raw mode by itself."""
    shell = drawn(box.host_terminal("-mc", 'd "$@"; exec sleep 1000', "-", *flags, "t"))
    assert not shell.is_cooked()
    os.killpg(pid_of_d(shell), number)
    shell.expect_exact("\x1b[>4;0m")
    assert modes(shell.transcript) == PLAIN and eventually(shell.is_cooked)


@pytest.mark.parametrize("flags, how", [((), "key"), ((), "signal"), (KEEP, "signal")])
def test_stop_and_fg(box, flags, how):
    shell = in_a_shell(box, *flags, "t")
    for _ in range(2):
        shell.send("s") if how == "key" else os.killpg(pid_of_d(shell), signal.SIGTSTP)
        shell.expect_exact("Stopped")
        shell.expect_exact(PROMPT)
        assert modes(shell.transcript.rpartition("Stopped")[0]) == PLAIN
        shell.sendline("fg")
        shell.expect_exact("<80 columns>")
        assert modes(shell.transcript) == TOOLS
    shell.send("q")
    shell.expect_exact(PROMPT)
    assert modes(shell.transcript) == PLAIN


def test_kept_tool_that_stops_itself_goes_on_with_its_modes(box):
    terminal = drawn(box.terminal(*KEEP, "t"))
    terminal.send("s")
    terminal.expect_exact("<73>")
    assert modes(terminal.transcript) == TOOLS


def test_bg_leaves_the_terminal_to_the_shell_until_fg(box):
    box.tool({"tool.sh": f"""trap 'is_continued=1' CONT; printf '{ALL_MODES}<drawn>'
                             until [ "$is_continued" ]; do sleep 0.05 & wait; done
                             echo '<on>'; exec sleep 1000"""}, "u")
    shell = in_a_shell(box, "u")
    shell.sendcontrol("z")
    shell.expect_exact("Stopped")
    shell.sendline("bg")
    shell.expect_exact("<on>")
    assert modes(shell.transcript) == PLAIN
    shell.sendline("fg")
    shell.expect_exact("\x1b[>4;2m")
    assert modes(shell.transcript) == TOOLS
    shell.sendcontrol("c")
    shell.expect_exact(PROMPT)
    assert modes(shell.transcript) == PLAIN


def test_detach_attach_and_takeover(box):
    first = drawn(box.terminal(*KEEP, "t"))
    first.send("\x1c")
    assert (first.finish(), modes(first.transcript)) == (0, PLAIN)
    second = drawn(box.terminal("-a"))
    third = drawn(box.terminal("-a"))
    assert (second.finish(), modes(second.transcript)) == (125, PLAIN)
    third.send("q")
    assert (third.finish(), modes(third.transcript)) == (5, PLAIN)


@pytest.mark.parametrize("keep", ["", "--set 'keep = true'"], ids=["not kept", "kept"])
def test_only_stderr_is_a_terminal(box, keep):
    terminal = box.host_terminal("-c", f'd {keep} shell sh -c "$0" >file',
                                 f"printf '{ALL_MODES}' | tee /dev/stderr")
    assert (terminal.finish(), modes(terminal.transcript)) == (0, PLAIN)
    assert "\x1b[?25l" in terminal.transcript
    assert (box.project / "file").read_text() == ALL_MODES.replace(r"\033", "\x1b")


@kept_or_not
def test_tool_that_tidies_up_gets_nothing_added(box, flags):
    text = ("\x1b[1;38;5;1mred\x1b[22;39m\x1b[?1049h\x1b[1;24r\x1b[>1u\x1b[?25l\x1b=\x1b[<u"
            "\x1b[?25h\x1b>\x1b[?1049l\x1b]0;title\ano line end")
    terminal = box.terminal(*flags, "shell", "printf", "%s", text)
    assert (terminal.finish(), terminal.transcript) == (0, text)


@pytest.mark.parametrize("pieces", [["\x1b[9", "2;5u"], ["\x1b", "[92;5u"], ["\x1b[92;197u"],
                                    ["\x1b[27;5", ";92~"]], ids=repr)
def test_detach_key_in_pieces_or_with_locks_detaches_and_none_of_it_reaches_the_tool(box, pieces):
    terminal = drawn(box.terminal(*KEEP, "t"))
    for piece in pieces:
        terminal.send(piece)
        time.sleep(0.05)  # so that each is a read of its own
    assert terminal.finish() == 0
    again = drawn(box.terminal("-a"))
    again.send("a")
    again.expect_exact("<61>")
    assert "<1b>" not in again.transcript


def test_detach_keys_byte_in_a_paste_is_pasted_and_a_lone_escape_arrives(box):
    terminal = drawn(box.terminal(*KEEP, "t"))
    for piece in "\x1b[20", "0~a\x1c", "\x1c\x1b[2", "01~", "\x1b":
        terminal.send(piece)
        time.sleep(0.05)
    terminal.expect_exact("".join(f"<{byte:02x}>" for byte in b"\x1b[200~a\x1c\x1c\x1b[201~\x1b"))
    terminal.send("\x1c")
    assert terminal.finish() == 0
