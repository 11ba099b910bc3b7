"""Runs on a terminal."""

import pytest

from harness.waiting import eventually

PROMPT = "host-prompt>"
ASK = 'echo "re"ady; read -r line; echo "got $line"'


@pytest.fixture
def job_shell(box):
    """An interactive bash on the host, with job control."""
    terminal = box.host_terminal("-i", env={"PS1": PROMPT, "HISTFILE": "/dev/null"})
    terminal.expect_exact(PROMPT)
    return terminal


def test_size_is_right_at_once_and_after_a_resize(box):
    script = 'stty size; while [ "$(stty size)" = "31 97" ]; do sleep 0.05; done; stty size'
    terminal = box.terminal("shell", "sh", "-c", script, size=(31, 97))
    terminal.expect_exact("31 97")
    terminal.setwinsize(45, 120)
    terminal.expect_exact("45 120")
    assert terminal.finish() == 0


def test_terminal_is_raw_during_the_run_and_restored_after(box):
    terminal = box.terminal("shell", "sh", "-c", f"{ASK}; exit 6")
    terminal.expect_exact("ready")
    assert not terminal.is_cooked()
    terminal.sendline("it")
    assert terminal.finish() == 6
    assert terminal.is_cooked()
    assert terminal.transcript == "ready\r\nit\r\ngot it\r\n"


def test_terminal_is_restored_when_the_container_cannot_start(box):
    box.tool({"config": "ULIMITS=nofile=2000000000\n"})
    terminal = box.terminal("t", "true")
    assert terminal.finish() == 125
    assert "rlimit" in terminal.transcript
    assert terminal.is_cooked()


def test_stdout_to_a_file_means_no_terminal(box):
    terminal = box.host_terminal("-c", "d shell sh -c 'echo out; echo err >&2; test ! -t 0' >~/out")
    assert terminal.finish() == 0
    assert (box.home / "out").read_bytes() == b"out\n"
    assert terminal.transcript == "err\r\n"


def test_piped_stdin_means_no_terminal(box):
    terminal = box.host_terminal("-c", "echo piped | d shell sh -c 'cat; test ! -t 1'")
    assert terminal.finish() == 0
    assert terminal.transcript == "piped\r\n"


@pytest.mark.parametrize("keys", ["\x10", "\x10\x11", "".join(map(chr, range(128))) + "é项"],
                         ids=["one Ctrl-P", "detach keys", "every key"])
def test_keys_are_delivered_at_once(box, keys):
    typed = keys.encode()
    script = f"stty raw -echo; echo ready; head -c {len(typed)} > typed"
    terminal = box.terminal("shell", "sh", "-c", script)
    terminal.expect_exact("ready")
    terminal.send(keys)
    assert terminal.finish() == 0
    assert box.written("typed").read_bytes() == typed


def test_unknown_terminal_type_falls_back_to_one_that_works(box):
    script = "tput colors && tmux new-session 'touch in-tmux'"
    terminal = box.terminal("shell", "sh", "-c", script, env={"TERM": "xterm-ghostty"})
    terminal.expect_exact("256")
    assert terminal.finish() == 0
    assert box.written("in-tmux").exists()


def test_vim_follows_a_resize(box):
    report = box.project / "size"
    terminal = box.terminal("-s", "shell")
    terminal.sendline("vim -u NONE notes; exit")
    terminal.expect_exact("~  ")
    terminal.setwinsize(40, 100)

    def vim_sees_the_new_size():
        terminal.send(":!stty size > size\r\r")
        terminal.expect_exact("Press ENTER")
        return report.exists() and report.read_text() == "40 100\n"

    assert eventually(vim_sees_the_new_size)
    terminal.send("ityped in vim\x1b:wq\r")
    assert terminal.finish() == 0
    assert box.written("notes").read_text() == "typed in vim\n"


@pytest.mark.parametrize("stop", ["Ctrl-Z", "kill -TSTP 0", "kill -STOP $$"])
def test_stopped_tool_suspends_like_a_native_job(box, job_shell, stop):
    is_typed = stop == "Ctrl-Z"
    box.tool({"tool.sh": ASK if is_typed else f"{stop}; {ASK}"})
    job_shell.sendline("d t")
    if is_typed:
        job_shell.expect_exact("ready")
        job_shell.sendcontrol("z")
    job_shell.expect_exact("Stopped")
    job_shell.expect_exact(PROMPT)
    job_shell.sendline("fg; exit")
    job_shell.expect_exact("d t")
    assert eventually(lambda: not job_shell.is_cooked())
    job_shell.sendline("again")
    job_shell.expect_exact("got again")
    assert job_shell.finish() == 0


def test_stopped_tool_continues_when_no_shell_could_resume_it(box):
    terminal = box.terminal("shell", "sh", "-c", "kill -TSTP 0; echo continued")
    terminal.expect_exact("continued")
    assert terminal.finish() == 0
