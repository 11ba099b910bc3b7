"""The link is cut, the client is killed, the container goes, the disk there is full."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.box import write
from harness.bridge import ECHO_SERVER, echoed
from harness.far import ENGINE, in_far_workspace
from harness.services import free_port
from harness.waiting import eventually
from harness.work import files_of, in_workspace, listing

IN_W = ("--on", ENGINE, "-w", "w")
WAIT = "until [ -e /tmp/go ]; do sleep 0.1; done"
WEB = """service = { "python3", "-m", "http.server", "8000" }
ready = { "curl", "-s", "localhost:8000" }"""


def tools_container(box):
    [container] = [c for c in box.containers() if c["Labels"]["dbox.role"] == "run"]
    return container


def behind_its_back(box, script):
    """Runs in the tool's container, without the link."""
    return subprocess.run(["docker", "--host", box.engine.host, "exec", tools_container(box)["Id"],
                           "sh", "-c", script], capture_output=True).returncode == 0


def states(box):
    return [run["state"] for run in listing(box)]


def worker_of(box):
    [record] = box.state.glob("runs/*/run.json")
    return json.loads(record.read_text())["pid"]


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def shut_down(box):
    worker = worker_of(box)
    for pid in parent_of(worker), worker:
        os.kill(pid, signal.SIGTERM)


def pull_the_plug(box):
    worker = worker_of(box)
    for pid in parent_of(worker), worker:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("leave", [lambda box: box.link.cut(), shut_down, pull_the_plug],
                         ids=["cut", "shutdown", "killed"])
def test_kept_run_goes_on_alone_and_is_rejoined_with_its_output_whole(box, leave):
    data = os.urandom(1 << 20)
    box.write({"global.lua":
               'host_post.a = function(run) run.exec { "touch", "../" .. run.status } end'})
    script = f"seq 500000; {WAIT}; cat; seq 2000000; echo err >&2; touch work /tmp/done; exit 7"
    name = box.output("-b", *IN_W, "shell", "sh", "-c", script, data=data).strip()
    leave(box)
    assert eventually(lambda: states(box) == ["away"])
    assert behind_its_back(box, "touch /tmp/go")
    assert eventually(lambda: behind_its_back(box, "test -e /tmp/done"))
    box.link.mend()
    box.output("--on", ENGINE, "--prune")
    result = box.run("-a", name)
    first, second = (subprocess.check_output(["seq", count]) for count in ("500000", "2000000"))
    assert (result.status, result.err) == (7, "err\n") and result.stdout == first + data + second
    assert (box.home / "7").exists() and (files_of(box) / "work").exists() and listing(box) == []


def test_terminal_ports_and_companions_are_there_again_with_attach(box):
    port = free_port()
    box.write({"web/tool.lua": WEB})
    script = """python3 -c "$0" 3000 & while read -r line; do
        curl -so /dev/null localhost:8000 && echo "got $line at $(stty size)"; done"""
    first = box.terminal(*IN_W, "--set", 'keep = true; with = "web"', "-p", f"{port}:3000",
                         "shell", "sh", "-c", script, ECHO_SERVER)
    first.expect_exact("up")
    box.link.cut()
    assert first.finish() == 125 and "the run goes on" in first.transcript
    assert not echoed(port) and "cannot log in" in box.refusal("-a") and states(box) == ["away"]
    box.link.mend()
    box.output("--on", ENGINE, "--prune")
    second = box.terminal("-a", "w", size=(30, 100))
    second.expect_exact("up")
    assert echoed(port) and box.output("--join", "w", "cat", "file")
    second.sendline("this")
    second.expect_exact("got this at 30 100")
    second.sendeof()
    assert second.finish() == 0


@pytest.mark.parametrize("verb", ["--stop", "--apply"])
def test_verbs_find_a_run_that_is_away(box, verb):
    box.output("-b", *IN_W, "shell", "sh", "-c", f"touch early; {WAIT}; touch late /tmp/done")
    box.link.cut()
    assert eventually(lambda: states(box) == ["away"])
    assert "cannot log in" in box.refusal(verb, "w")
    assert "cannot log in" in box.refusal("--drop", "w")
    box.link.mend()
    assert box.output("--diff", "w", "--name-only") == "early\n"
    if verb == "--apply":
        assert behind_its_back(box, "touch /tmp/go")
        assert eventually(lambda: behind_its_back(box, "! pgrep -x sh -P 1 && test -e /tmp/done"))
        assert eventually(lambda: box.run("--apply", "w").status == 0)
        assert (box.project / "late").exists()
    else:
        assert "still writing" in box.refusal("--apply", "w")
        box.output("--stop", "w")
    assert box.run("-a", "w").status == (143 if verb == "--stop" else 0)


def test_run_outlasts_a_failed_return_a_broken_config_and_a_renamed_project(box):
    box.output("-b", *IN_W, "shell", "sh", "-c", f"{WAIT}; touch work; echo end")
    box.link.cut()
    assert eventually(lambda: states(box) == ["away"])
    box.link.mend()
    box.engine.call("POST", f"/containers/{tools_container(box)['Id']}/pause")
    assert "cannot reach" in box.refusal("-a", "w") and states(box) == ["away"]
    box.engine.call("POST", f"/containers/{tools_container(box)['Id']}/unpause")
    assert behind_its_back(box, "touch /tmp/go")
    box.write({"shell/tool.lua": "error 'broken'"})
    box.project = box.project.rename(box.home / "renamed")
    result = box.run("-a", "w")
    assert (result.status, result.out) == (0, "end\n") and "goes on without" in result.err
    assert (files_of(box) / "work").exists()


def test_stop_does_not_claim_what_it_could_not_do(box):
    box.output("-b", *IN_W, "shell", "sh", "-c", WAIT)
    box.link.fall_silent()
    assert box.run("--stop", "w").status == 125 and states(box) == ["away"]
    box.link.cut()
    box.link.mend()
    box.output("--stop", "w")


def test_force_applies_and_drops_a_workspace_whose_machine_is_gone(box):
    in_far_workspace(box, "touch fetched")
    box.output("-b", *IN_W, "shell", "sh", "-c", WAIT)
    box.link.cut()
    assert eventually(lambda: states(box) == ["away"])
    assert "last fetched" in box.run("--apply", "w", "--force").err
    assert (box.project / "fetched").exists()
    result = box.run("--drop", "w", "--force")
    assert result.status == 0 and f"stays on {ENGINE}" in result.err and states(box) == ["lost"]


@pytest.mark.parametrize("fault", ["cut", "fall_silent", "kill"])
def test_run_that_is_not_kept_goes_away_and_its_work_is_safe(box, fault):
    box.write({"web/tool.lua": WEB})
    run = box.start(*IN_W, "--set", 'with = "web"; network = "restricted"', "shell", "sh", "-c",
                    "echo work >new; echo up; sleep 999")
    run.expect_line("up")
    run.kill() if fault == "kill" else getattr(box.link, fault)()
    assert eventually(lambda: all(c["State"] != "running" for c in box.containers()), within=60)
    result = run.finish()
    assert fault == "kill" or (result.status == 125 and "link to ssh://far was lost" in result.err)
    box.link.mend()
    assert eventually(lambda: box.run("--apply", "w").status == 0)
    assert (box.project / "new").read_text() == "work\n"


def test_stopped_run_is_not_taken_for_a_lost_one(box):
    shell = box.host_terminal("-i", env={"PS1": "ready>", "HISTFILE": "/dev/null"})
    shell.sendline(f"d {' '.join(IN_W)} shell sh -c 'echo u''p; read a; echo got $a'")
    shell.expect_exact("up\r")
    shell.sendcontrol("z")
    shell.expect_exact("Stopped")
    time.sleep(50)  # past the silence that ends a run
    shell.sendline("fg")
    shell.sendline("this")
    shell.expect_exact("got this")


def test_container_that_is_removed_costs_no_work(box):
    box.output("-b", *IN_W, "shell", "sh", "-c", f"echo work >new; touch /tmp/done; {WAIT}")
    assert eventually(lambda: behind_its_back(box, "test -e /tmp/done"))
    box.link.cut()
    assert eventually(lambda: states(box) == ["away"])
    box.engine.remove(tools_container(box))
    box.link.mend()
    assert "has ended" in box.refusal("-a", "w")
    box.output("--apply", "w")
    assert (box.project / "new").read_text() == "work\n"


def test_link_cut_while_sending_leaves_no_half_workspace(box):
    for number in range(30):
        write(box.project / f"large{number}", os.urandom(500_000))
    in_far_workspace(box, "true", name="images")
    box.host("for file in large*; do echo more >>$file; done")
    limit = box.link.sent + 10_000_000
    box.link.cut_when = lambda: box.link.sent > limit
    assert "broke off in a transfer" in box.refusal(*IN_W, "shell", "true")
    box.link.mend()
    assert in_far_workspace(box, "sha1sum large*") == box.host("sha1sum large*")


def test_link_cut_while_fetching_and_in_apply_changes_nothing_and_loses_nothing(box):
    def cut_after(more):
        limit = box.link.received + more
        box.link.mend()
        box.link.cut_when = lambda: box.link.received > limit

    cut_after(5_000_000)
    result = box.run(*IN_W, "shell", "sh", "-c", "rm file; for n in $(seq 30); do "
                     "head -c 500000 /dev/urandom >large$n; done; sha1sum large*")
    assert result.status == 0 and "the work is safe there" in result.err
    cut_after(5_000_000)
    assert "broke off" in box.refusal("--apply", "w")
    assert box.host("git status --short") == "" and "cannot log in" in box.refusal("--drop", "w")
    box.link.mend()
    assert eventually(lambda: box.run("--apply", "w").status == 0)
    assert box.host("sha1sum large*; test ! -e file") == result.out


@pytest.fixture
def small_disk(box):
    """The workspace `w` gets a volume of 8 MB. A container holds that mounted."""
    box.link.cut_when = lambda: any(box.state.glob("projects/*/workspaces/w"))
    box.run(*IN_W, "shell", "true")
    box.link.mend()
    volume = json.loads((files_of(box).parent / "workspace.json").read_text())["volume"]
    box.engine.call("POST", "/volumes/create", {"Name": volume, "DriverOpts": {
        "type": "tmpfs", "device": "tmpfs", "o": "size=8m,uid=1000"}})
    holder = box.engine.call("POST", "/containers/create", {
        "Image": "dbox-busybox", "Cmd": ["sleep", "999"],
        "HostConfig": {"Binds": [f"{volume}:/a"]}})
    box.engine.call("POST", f"/containers/{holder['Id']}/start")
    yield
    box.engine.remove(holder)


def test_work_is_fetched_from_a_full_disk(box, small_disk):
    result = box.run(*IN_W, "shell", "sh", "-c", "echo work >new; cat /dev/zero >filler")
    assert result.status == 1 and "No space" in result.err and "dbox:" not in result.err
    assert box.output("--diff", "w", "--name-only") == "filler\nnew\n"
    in_workspace(box, "rm filler")
    box.output("--apply", "w")
    assert box.host("git status --short") == "?? new\n"


def test_project_that_does_not_fit_is_refused_and_goes_once_it_does(box, small_disk):
    large = write(files_of(box) / "large", os.urandom(9 << 20))
    assert "No space left" in box.refusal(*IN_W, "shell", "true")
    assert box.output("--diff", "w", "--name-only") == "large\n"
    large.write_bytes(os.urandom(6 << 20))
    assert in_far_workspace(box, "wc -c <large") == f"{6 << 20}\n"
