"""Interrupting, terminating and killing `d`."""

import os
import signal
import time

import pytest

from harness.scripts import IDLE, RECORD_EXIT_CODE
from harness.waiting import PATIENCE, eventually

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
TRAP_ALL = "".join(f"trap 'echo {s.name} > caught; exit 7' {s.name[3:]}; " for s in SIGNALS)
# What cleaning up after SIGKILL may take.
KILL_SECONDS = 5


@pytest.fixture(autouse=True)
def tool(box):
    box.tool({"post-exec": RECORD_EXIT_CODE})


def recorded(box, name):
    path = box.written(name)
    return path.read_text().strip() if path.exists() else None


def start_idle(box, prologue=""):
    running = box.start("t", "sh", "-c", prologue + IDLE)
    running.expect_line("ready")
    return running


def start_idle_on_terminal(box, prologue=""):
    terminal = box.terminal("t", "sh", "-c", prologue + IDLE)
    terminal.expect_exact("ready")
    return terminal


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_tool_catches_the_signal_and_post_hooks_run(box, number):
    running = start_idle(box, TRAP_ALL)
    running.send_signal(number)
    assert running.finish().status == 7
    assert (recorded(box, "caught"), recorded(box, "exit-code")) == (number.name, "7")


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_uncaught_signal_gives_128_plus_its_number(box, number):
    running = start_idle(box)
    running.send_signal(number)
    assert running.finish().status == 128 + number
    assert recorded(box, "exit-code") == str(128 + number)


@pytest.mark.parametrize("number", SIGNALS[1:], ids=lambda number: number.name)
def test_signal_on_a_terminal_restores_it(box, number):
    terminal = start_idle_on_terminal(box, TRAP_ALL)
    terminal.kill(number)
    assert terminal.finish() == 7
    assert (recorded(box, "caught"), recorded(box, "exit-code")) == (number.name, "7")
    assert terminal.is_cooked()


@pytest.mark.parametrize("prologue, status", [(TRAP_ALL, 7), ("", 130)], ids=["caught", "uncaught"])
def test_ctrl_c_on_a_terminal(box, prologue, status):
    terminal = start_idle_on_terminal(box, prologue)
    terminal.sendintr()
    assert terminal.finish() == status
    assert recorded(box, "exit-code") == str(status)
    assert terminal.is_cooked()


def test_tool_may_survive_ctrl_c(box):
    terminal = start_idle_on_terminal(box, "trap 'echo survived' INT; ")
    terminal.sendintr()
    terminal.expect_exact("survived")
    assert recorded(box, "exit-code") is None
    terminal.kill(signal.SIGTERM)
    assert terminal.finish() == 143


def test_closing_the_terminal_hangs_up_the_tool(box):
    terminal = start_idle_on_terminal(box, TRAP_ALL)
    terminal.ptyproc.fileobj.close()
    assert eventually(lambda: recorded(box, "exit-code")) == "7"
    assert recorded(box, "caught") == "SIGHUP"


def test_signal_that_takes_long_to_hand_out_spares_the_post_hooks(box):
    # The tool's pid then sorts before the runner's, with 500 process groups between them.
    box.write({"t/pre-exec": "for _ in $(seq 100); do (:); done",
               "t/post-exec": "sleep 1; " + RECORD_EXIT_CODE})
    terminal = box.terminal("t", "bash", "-c", "set -m; for _ in {1..500}; do sleep 1000 & done; "
                            "trap 'exit 7' TERM; echo ready; wait")
    terminal.expect_exact("ready")
    terminal.kill(signal.SIGTERM)
    assert terminal.finish() == 7
    assert recorded(box, "exit-code") == "7"


def test_signal_during_a_pre_hook_keeps_the_tool_from_starting(box):
    box.write({"t/pre-exec": IDLE})
    running = box.start("t", "touch", "started")
    running.expect_line("ready")
    running.terminate()
    assert running.finish().status == 143
    assert recorded(box, "started") is None


@pytest.mark.parametrize("start", [start_idle, start_idle_on_terminal], ids=["piped", "terminal"])
def test_sigkill_leaves_no_container(box, start):
    program = start(box, "trap '' INT TERM HUP; ")
    [container] = box.containers_in_use()
    os.killpg(program.pid, signal.SIGKILL)
    assert eventually(lambda: container["Id"] not in str(box.containers()), within=KILL_SECONDS)


def test_signal_during_an_env_file_leads_to_the_post_hooks(box):
    box.write({"t/env": IDLE})
    running = box.start("t", "touch", "started")
    running.expect_line("ready")
    running.terminate()
    assert running.finish().returncode == -signal.SIGTERM
    assert (recorded(box, "started"), recorded(box, "exit-code")) == (None, "143")


def test_signal_ends_a_run_whose_output_nobody_reads(box):
    running = box.start("t", "sh", "-c", "echo ready; exec yes")
    running.expect_line("ready")
    running.terminate()
    assert running.wait(PATIENCE) == -signal.SIGTERM


def test_slow_reader_loses_nothing_after_a_signal_that_the_tool_survived(box):
    script = f"trap 'head -c 150000 /dev/zero; exit 0' INT; {IDLE}"
    running = box.start("t", "sh", "-c", script)
    running.expect_line("ready")
    running.send_signal(signal.SIGINT)
    time.sleep(4)
    result = running.finish()
    assert (result.status, len(result.stdout)) == (0, 150000)
