"""To a shell, `d t COMMAND` is COMMAND: each case runs both ways, and must come out the same."""

import os
import re
import signal
import subprocess
import time

import pytest

from harness.box import write
from harness.faults import IMPATIENT
from harness.process import Process
from harness.services import Service
from harness.waiting import eventually

PROMPT = "host-prompt>"
# For bash: dash uses vfork, and hangs on the host too if Ctrl-Z comes just then.
PROGRAMS = {
    "ticker": "echo ticking >&2; while :; do echo tick; sleep 0.05; done",
    "ask": 'echo asking >&2; read -r line; echo "got $line"',
    # `timeout` sends its signal twice, to the program and to its group.
    "tidy": """trap '[ "$begun" ] || { begun=1; trap "" TERM; echo tidied; exit 7; }' TERM
               echo waiting; while :; do sleep 0.05; done""",
    "deaf": "trap '' TSTP; echo waiting; until [ -e go ]; do sleep 0.05; done; exit 5",
    "late": "echo waiting; until [ -e go ]; do sleep 0.05; done; exec ./ask",
    "idle": "echo waiting >&2; exec sleep 1000",
}
# At an idle prompt, bash can miss the end of a job that it last saw stopped.
KILL_JOB = "kill %1; while kill -0 %1 2>/dev/null; do sleep 0.1; done"


@pytest.fixture(params=["new container", "service"])
def both_ways(request, box):
    """Calls case(prefix) for the host and for the box, and returns the result that they share."""
    def compare(case):
        results = []
        for prefix in "env", f"d {name}":
            results.append(case(prefix))
            for made in {*box.project.iterdir()} - programs:
                made.unlink()
        assert results[1] == results[0]
        return results[0]

    programs = {write(box.project / name, f"#!/bin/bash\n{text}\n", 0o755)
                for name, text in PROGRAMS.items()}
    if request.param == "service":
        service = Service(box)
        service.do("-u")
        name = service.name
    else:
        name = box.tool().name
    return compare


STATUS = '; echo "${PIPESTATUS[0]}"'
SCRIPTS = {
    "$X sh -c 'yes >&2' 2>&1 | head -1" + STATUS: "y 141",
    "$X sh -c 'yes >&2' 2>&1 >/dev/null | head -1" + STATUS: "y 141",
    "$X sh -c 'seq 1000000; touch saved' | head -1" + STATUS + "; ls saved": "1 0 saved",
    "$X seq 200000 | head -1" + STATUS: "1 141",
    "$X sh -c 'sleep 1; echo late' | true" + STATUS: "141",
    "$X sh -c 'sleep 1; echo late >&2' 2>err | true" + STATUS + "; cat err": "0 late",
    "$X sh -c 'trap \"\" PIPE; yes' 2>err | head -1" + STATUS + "; grep -c Broken err": "y 1 1",
    "$X sh -c 'for n in 1 2 3; do echo o$n; echo e$n >&2; done' >log 2>&1; cat log":
        "o1 e1 o2 e2 o3 e3",
    "$X bash -c 'exec > >(sleep 0.5; tee log); seq 20000' | wc -l; wc -l < log": "20000 20000",
    "$X bash -c 'exec > >(while read -r n; do sleep 0.8; echo $n; done); seq 4' | wc -l": "4",
    "$X sh -c '(sleep 1; kill -CONT $$) & kill -STOP $$; echo woken'": "woken",
    "yes | $X sh -c 'exec <&-; echo closed'; echo \"${PIPESTATUS[*]}\"": "closed 141 0",
    "timeout 3 $X ./tidy; echo $?": "waiting tidied 124",
}


def test_pipes_and_redirections(box, both_ways):
    for script, expected in SCRIPTS.items():
        assert both_ways(lambda x: box.host(f"set +e; {script}", env={"X": x}).split()) == (
            expected.split()), script


def test_ends_by_the_signal_that_ended_the_tool_and_leaves_no_core(box, both_ways):
    def ending(prefix, script):
        cores = 0 if prefix == "env" else "unlimited"
        argv = ["sh", "-c", f'ulimit -c {cores}; exec {prefix} "$@"',
                "-", "sh", "-c", f"ulimit -c 0; {script}"]
        result = box.launch(Process, argv).finish()
        return result.returncode, result.err, list(box.project.glob("core*"))

    for name in "HUP", "INT", "QUIT", "KILL", "USR1", "SEGV", "TERM":
        assert both_ways(lambda x: ending(x, f"kill -{name} $$")) == (
            -signal.Signals[f"SIG{name}"], "", [])
    assert both_ways(lambda x: ending(x, "exit 130")) == (130, "", [])


class Shell:
    """An interactive bash. `notes` gathers what a user would see of its jobs."""

    def __init__(self, box, prefix):
        self.box, self.notes = box, []
        self.terminal = box.host_terminal("-i", env={
            "PS1": PROMPT, "HISTFILE": "/dev/null", "X": prefix, "TERM": "dumb"})
        self.see(PROMPT)

    def see(self, text):
        self.terminal.expect_exact(text)

    def see_notice(self, text):
        """Asks for prompts until bash reports on a job. With `-b` it would do so at once, but from
        its signal handler, which now and then corrupts its heap."""
        def is_reported():
            self.terminal.sendline("echo ready$?")
            self.terminal.expect(r"ready\d")
            shown = self.terminal.before
            self.see(PROMPT)
            return text in shown + self.terminal.before

        assert eventually(is_reported), text

    def type(self, line, then):
        self.terminal.sendline(line)
        self.see(then)

    def press(self, key, then=PROMPT):
        self.terminal.sendcontrol(key)
        self.see(then)

    def note(self, expression="$?"):
        self.terminal.sendline(f'echo "<<"{expression}">>"')
        self.terminal.expect(re.compile(r"<<([^\"]*)>>"))
        self.notes.append(self.terminal.match[1])
        self.see(PROMPT)

    def is_ticking(self):
        log = self.box.project / "log"
        time.sleep(0.3)
        before = log.stat().st_size
        return bool(eventually(lambda: log.stat().st_size > before, within=1))


def stop_then_kill(shell):
    for redirection in "", "</dev/null":
        shell.type(f"$X ./tidy {redirection}", "waiting")
        shell.press("z")
        shell.note()
        shell.type("kill %1", "tidied")
        shell.see_notice("Exit 7")
    return ["148", "148"]


def background_from_the_start(shell):
    shell.type("$X sh -c 'sleep 0.5; exit 3' & wait $!", "Exit 3")
    shell.note()
    return ["3"]


def stop_with_output_to_a_file(shell):
    shell.type("$X ./ticker >log", "ticking")
    shell.press("z")
    shell.note()
    assert not shell.is_ticking()
    shell.type("bg", PROMPT)
    assert eventually(shell.is_ticking)
    shell.terminal.sendline("kill -TSTP %1")
    shell.see_notice("Stopped")
    assert not shell.is_ticking()
    shell.type("fg", "./ticker")
    assert eventually(shell.is_ticking)
    shell.press("c")
    shell.note()
    return ["148", "130"]


def stop_a_pipeline_whose_reader_is_slow(shell):
    shell.type("$X sh -c 'echo flooding >&2; yes' | sleep 1000", "flooding\r\n")
    time.sleep(0.5)
    shell.press("z")
    shell.note()
    shell.terminal.sendline(KILL_JOB)
    shell.see_notice("Terminated")
    return ["148"]


def reading_in_the_background_stops(shell):
    shell.type("$X ./ask & wait $!", "Stopped")
    shell.note()
    shell.type("fg", "./ask")
    shell.type("word", "got word")
    shell.see(PROMPT)
    shell.note()
    return ["149", "0"]


def running_job_comes_to_the_foreground(shell):
    shell.type("$X ./late &", "waiting")
    shell.type("fg", "./late")
    write(shell.box.project / "go", "")
    shell.see("asking")
    shell.type("word", "got word")
    shell.see(PROMPT)
    shell.note()
    return ["0"]


def tool_that_ignores_ctrl_z(shell):
    for redirection in "", "</dev/null":
        shell.type(f"rm -f go; $X ./deaf {redirection}", "waiting")
        shell.press("z", "^Z")
        write(shell.box.project / "go", "")
        shell.see(PROMPT)
        shell.note()
    return ["5", "5"]


def ctrl_c_ends_a_loop_and_ctrl_z_stops_its_script(shell):
    for redirection in "", ">log":
        shell.type(f"bash -c 'for n in 1 2; do $X ./idle {redirection}; done; exit 9'", "waiting")
        shell.press("z")
        shell.note()
        shell.type("fg", "./idle")
        time.sleep(0.5)
        shell.press("c")
        shell.note()
    return ["148", "130"] * 2


def signals_during_a_slow_start(shell):
    """An env file is to the box what a startup file is to a shell on the host."""
    write(shell.box.project / "slow", "echo sourcing >&2; sleep 1000")
    shell.box.write({"env": ". ./slow"})
    shell.type("for n in 1 2; do BASH_ENV=./slow $X bash -c : | cat; done", "sourcing")
    time.sleep(0.5)
    shell.press("c")
    shell.note()
    shell.type("BASH_ENV=./slow $X bash -c : | cat", "sourcing")
    time.sleep(0.5)
    shell.press("z")
    shell.note()
    shell.terminal.sendline(KILL_JOB)
    shell.see_notice("Terminated")
    return ["130", "148"]


def stderr_alone_is_redirected(shell):
    shell.type("$X sh -c 'test -t 0 -a -t 1 -a ! -t 2 && echo apart >&2' 2>log", PROMPT)
    shell.note("$(<log)")
    return ["apart"]


@pytest.mark.parametrize("case", [
    stop_then_kill, background_from_the_start, stop_with_output_to_a_file,
    stop_a_pipeline_whose_reader_is_slow, reading_in_the_background_stops,
    running_job_comes_to_the_foreground, tool_that_ignores_ctrl_z,
    ctrl_c_ends_a_loop_and_ctrl_z_stops_its_script, stderr_alone_is_redirected,
    signals_during_a_slow_start,
], ids=lambda case: case.__name__)
def test_interactive_shell(box, both_ways, case):
    def play(prefix):
        shell = Shell(box, prefix)
        return case(shell), shell.notes

    expected, seen = both_ways(play)
    assert seen == expected


# The kernel stops only a group whose parent is in its session, as a shell is.
STOP_AND_CONTINUE = """
import select, signal, subprocess, time
run = subprocess.Popen(["d", "shell", "cat"], stdin=-1, stdout=-1, bufsize=0, process_group=0)
for number in range(300):
    run.stdin.write(b"k")
    assert select.select([run.stdout], [], [], 30)[0] and run.stdout.read(1) == b"k", number
    run.send_signal(signal.SIGTSTP)
    time.sleep(number % 2 * 0.02)
    run.send_signal(signal.SIGCONT)
run.stdin.close()
print(run.wait(30))
"""


def test_stop_that_is_called_off_at_once_leaves_nothing_stopped(box):
    assert box.host('python3 -c "$SCRIPT"', env={"SCRIPT": STOP_AND_CONTINUE}) == "0\n"


# Sends SIGCONT at the last moment before `d` stops, whether it then sends itself the stop or lets a
# pending one through. With IS_LATE, the handler has no time to run first, as when the signal comes
# from another processor while `d` is already on its way into the kernel.
CONTINUE_AT_THE_LAST_MOMENT = """
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
static sigset_t cont;
static void mask(int how) { syscall(SYS_rt_sigprocmask, how, &cont, NULL, 8); }
static void fg(void)
{
    sigaddset(&cont, SIGCONT);
    mask(*getenv("IS_LATE") ? SIG_BLOCK : SIG_UNBLOCK);
    syscall(SYS_kill, getpid(), SIGCONT);
    close(creat("continued", 0600));
}
int kill(pid_t pid, int number)
{
    if (number == SIGTSTP)
        fg();
    int result = syscall(SYS_kill, pid, number);
    mask(SIG_UNBLOCK);
    return result;
}
int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t pending;
    if (how == SIG_UNBLOCK && sigismember(set, SIGTSTP) && !sigpending(&pending) &&
        sigismember(&pending, SIGTSTP) && access("continued", F_OK) < 0)
        fg();
    int result = syscall(SYS_rt_sigprocmask, how, set, old, 8);
    mask(SIG_UNBLOCK);
    return result;
}
"""
STOP_ONCE = """
import os, select, signal, subprocess, sys, time
run = subprocess.Popen([sys.argv[1], "shell", "cat"], stdin=-1, stdout=-1, bufsize=0,
                       process_group=0, env={**os.environ, "LD_PRELOAD": sys.argv[2]})
def echoes():
    run.stdin.write(b"k")
    return bool(select.select([run.stdout], [], [], 20)[0] and run.stdout.read(1))
assert echoes()
run.send_signal(signal.SIGTSTP)
while not os.path.exists("continued"):
    time.sleep(0.01)
print(echoes())
run.kill()
"""


@pytest.mark.parametrize("is_late", ["", "1"], ids=["handled", "still pending"])
def test_fg_in_the_instant_in_which_d_stops(plain_box, is_late):
    box, library = plain_box, plain_box.root / "fg.so"
    source = write(box.root / "fg.c", CONTINUE_AT_THE_LAST_MOMENT)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    assert box.host(f'python3 -c "$SCRIPT" {box.d} {library}',
                    env={"SCRIPT": STOP_ONCE, "IS_LATE": is_late}) == "True\n"


MISSES_THE_STOP = """#!/usr/bin/python3
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTSTP})
print("ready", flush=True)
signal.sigwait({signal.SIGTSTP})
"""
STOP_DURING_A_HOOK = """
import os, signal, subprocess
run = subprocess.Popen(["d", "t", "cat"], stdin=-1, stdout=-1, process_group=0)
run.stdout.readline()
run.send_signal(signal.SIGTSTP)
print(os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1]))
run.send_signal(signal.SIGCONT)
print(run.communicate(b"k")[0], run.returncode)
"""


def test_stop_that_comes_as_a_pre_hook_ends_stops_the_tool(box):
    box.tool({"pre-exec": MISSES_THE_STOP})
    shown = box.host('python3 -c "$SCRIPT"', env={"SCRIPT": STOP_DURING_A_HOOK})
    assert shown == "True\nb'k' 0\n"


@pytest.mark.parametrize("request_line", [b"/containers/create", b"/attach", b"/start"])
def test_stop_while_starting_causes_no_timeout(box, proxy, request_line):
    def stop_once(data):
        if request_line in data and not stops:
            stops.append(os.kill(eventually(lambda: box.programs[-1].pid), signal.SIGSTOP))
        return data

    stops, proxy.alter_request = [], stop_once
    running = box.start("shell", "echo", "ran", env=IMPATIENT)
    assert eventually(lambda: stops)
    time.sleep(int(IMPATIENT["DBOX_ENGINE_TIMEOUT"]) + 2)
    running.send_signal(signal.SIGCONT)
    result = running.finish()
    assert (result.status, result.out, result.err) == (0, "ran\n", "")
