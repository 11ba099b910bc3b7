"""keep, -b, --ps, -a, --join and --stop."""

import os
import signal
import subprocess

import pytest

from harness.bridge import ECHO_SERVER, echoed, place
from harness.guards import make_repository
from harness.pages import blocks
from harness.services import free_port
from harness.waiting import eventually
from harness.work import listing

KEEP = ("--set", "keep = true")
WAIT = "echo up; until [ -e go ]; do sleep 0.1; done"
# Not a trap in bash, which loses one that comes just as `read` times out.
FULL_SCREEN = r"""printf '\033[?1049h\033[?2004h\033[6n'; stty raw -echo; read -rd R answer
exec python3 -c 'import os, signal
def on_resize(*_):
    os.write(1, b"size %d %d\n" % os.get_terminal_size()[::-1])
signal.signal(signal.SIGWINCH, on_resize)
os.write(1, b"drawn\n")
while (key := os.read(0, 1)) != b"q":
    os.write(1, b"key %s\n" % key)
exit(5)'"""


@pytest.fixture(autouse=True)
def no_run_is_left(box):
    yield
    for run in listing(box):
        box.run("--stop", run["name"])


def background(box, *words, **options):
    return box.output("-b", *words, **options).strip()


def states(box):
    return [(run["state"], run["status"]) for run in listing(box)]


@pytest.mark.parametrize("where", ["new", "service"])
def test_background_run_keeps_its_input_output_and_status_until_they_are_delivered(box, where):
    data = os.urandom(300000)
    name = background(box, place(box, where), "sh", "-c", f"{WAIT}; cat; echo err >&2; exit 7",
                      data=data)
    assert states(box) == [("running", None)]
    assert (listing(box)[0]["workspace"] or name) in box.output("--ps")
    box.run("--join", name, "touch", "go")
    assert eventually(lambda: states(box) == [("ended", 7)])
    result = box.run("-a", name)
    assert (result.status, result.stdout, result.err) == (7, b"up\n" + data, "err\n")
    assert listing(box) == [] and "no kept run" in box.refusal("-a")


def test_background_run_that_cannot_start_says_why_and_leaves_nothing(box):
    result = box.run("-b", "--set", 'pre_exec.a = "echo why >&2; exit 3"', "shell", "true")
    assert (result.status, result.out) == (3, "") and "why" in result.err and listing(box) == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_kept_run_outlives_d_with_its_ports_and_hooks(box, number):
    port = free_port()
    box.write({"global.lua": 'host_post.a = function(run) run.exec { "touch", run.status } end'})
    run = box.start(*KEEP, "-p", f"{port}:3000", "shell", "python3", "-c", ECHO_SERVER, "3000")
    run.expect_line("up")
    os.killpg(run.pid, number)
    run.wait()
    assert echoed(port) and listing(box)[0]["ports"] == [{"host": port, "container": 3000}]
    box.output("--stop", listing(box)[0]["name"])
    assert (box.project / "143").exists() and box.run("-a").status == 143


def test_kept_run_that_is_not_left_is_like_any_other(box):
    result = box.run(*KEEP, "shell", "sh", "-c", "cat; exit 4", data=b"in")
    assert (result.status, result.out, result.err, listing(box)) == (4, "in", "", [])


def test_terminal_is_left_restored_and_taken_again_at_another_size(box):
    first = box.terminal(*KEEP, "shell", "bash", "-c", FULL_SCREEN)
    first.expect_exact("\x1b[6n")
    first.send("\x1b[1;1Ra")
    first.expect_exact("key a")
    first.send("\x1c")
    first.expect_exact("\x1b[?1049l")
    first.expect_exact("d -a")
    assert first.finish() == 0 and "\x1b[?2004l" in first.transcript
    second = box.terminal("-a", size=(30, 100))
    for text in "\x1b[?1049h", "key a", "size 30 100":
        second.expect_exact(text)
    assert "\x1b[6n" not in second.transcript
    third = box.terminal("-a")
    assert second.finish() == 125 and "taken over" in second.transcript
    third.expect_exact("size 24 80")
    third.send("q")
    assert third.finish() == 5 and listing(box) == []


def test_background_tool_gets_its_terminals_answers_and_the_key_can_be_another(box):
    starter = box.host_terminal("-c", 'd -b --set "detach_key = [[ctrl-t]]" shell bash -c "$0"',
                                FULL_SCREEN)
    assert starter.finish() == 0
    terminal = box.terminal("-a")
    terminal.expect_exact("drawn")
    terminal.send("\x1b[116;5u")
    assert terminal.finish() == 0 and states(box) == [("running", None)]


def test_detach_key_is_the_tools_in_a_run_that_is_not_kept(box):
    terminal = box.terminal("shell", "sh", "-c", "trap 'exit 6' QUIT; echo up; sleep 99 & wait")
    terminal.expect_exact("up")
    assert "not a kept run" in box.refusal("-a", listing(box)[0]["name"])
    terminal.send("\x1c")
    assert terminal.finish() == 6


def test_gigabyte_with_nobody_attached_blocks_nothing_and_keeps_the_end(plain_box):
    box = plain_box
    background(box, "shell", "sh", "-c", "head -c 1000000000 /dev/zero; echo end")
    assert eventually(lambda: states(box) == [("ended", 0)], within=300)
    assert 256e6 < sum(path.stat().st_size for path in box.state.glob("keep/*/log.*")) < 310e6
    result = box.host("d -a 2>err | tail -c 4; cat err")
    assert result.startswith("end\n") and "256 MB" in result


def test_run_whose_machine_restarted_is_lost_and_its_workspace_whole(box):
    make_repository(box)
    background(box, "-w", "w", "shell", "sh", "-c", "echo new >new; sleep 1000")
    assert eventually(lambda: box.output("--diff", "w"))
    [record] = box.state.glob("keep/*/run.json")
    worker = int(box.host(f"jq .pid {box.state}/runs/*/run.json"))
    keeper = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(worker)]))
    for pid in keeper, worker:
        os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: states(box) == [("lost", None)] and not box.has_leftovers())
    text = record.read_text()
    record.write_text('{"format": 2}')
    assert "later dbox" in box.refusal("-a", record.parent.name)
    record.write_text(text)
    box.output("--prune")
    box.output("--apply", "w")
    assert listing(box) == [] and (box.project / "new").exists()


@pytest.mark.parametrize("where", ["new", "service"])
def test_join_has_the_runs_container_variables_and_a_port_while_it_lasts(box, where):
    tool, port = place(box, where), free_port()
    box.write({f"{tool}/env": "FROM_FILE=$((6 * 7))"})
    run = box.start("-e", "KEY", tool, "sh", "-c", f"touch /tmp/mine; {WAIT}", env={"KEY": "k"})
    run.expect_line("up")
    name = listing(box)[0]["name"]
    assert box.output("-e", "A=1", "--join", name, "sh", "-c", "echo $KEY $FROM_FILE $A; pwd;"
                      "ls /tmp/mine") == f"k 42 1\n{box.project}\n/tmp/mine\n"
    assert box.run("--join", data=b"exit 3").status == 3
    assert "cannot be changed" in box.refusal("--set", 'memory = "1g"', "--join")
    server = box.start("-p", f"{port}:3000", "--join", name, "python3", "-c", ECHO_SERVER, "3000")
    server.expect_line("up")
    assert echoed(port)
    server.terminate()
    server.finish()
    assert echoed(port) is None and run.poll() is None
    box.run("--join", name, "touch", "go")
    assert run.finish().status == 0


def test_several_runs_are_listed_and_a_workspace_names_its_own(box):
    make_repository(box)
    names = [background(box, "-w", name, "shell", "sh", "-c", WAIT) for name in ("a", "b")]
    assert all(name in box.refusal("--join") for name in names)
    assert box.output("--join", "b", "sh", "-c", "echo $DBOX_WORKSPACE") == "b\n"
    box.output("--stop", "a")
    assert box.run("-a", "a").status == 143


def test_stop_kills_a_run_that_ignores_it(box):
    name = background(box, "shell", "sh", "-c", "trap '' TERM; sleep 1000")
    assert "killed" in box.run("--stop", name).err and states(box) == [("ended", 137)]


def test_fleet_script_of_the_docs(box):
    make_repository(box)
    box.tool({"tool.sh": 'case $2 in *export*) exit 1 ;; esac; echo "$2" >"$DBOX_WORKSPACE"\n'
                         "git add -A; git commit -qm fix"}, "claude")
    [script] = [block for block in blocks("runs.md", "sh") if "for task" in block]
    assert len(script.splitlines()) <= 10
    box.host(script, stdin=subprocess.DEVNULL)
    assert box.host("git ls-files | xargs") == "file login search\n"
    assert [workspace["name"] for workspace in listing(box, "workspaces")] == ["export"]
