"""--doctor. Where a fix is a command, the test runs it and asks again."""

import re
import socket
import uuid
from collections import namedtuple

import pytest

from harness.box import write

Finding = namedtuple("Finding", "verdict text fix")
REPORT = re.compile(r"(?m)^(ok|note|problem) +(\w+) +(.*)(?:\n +fix: (.*))?")


def examine(box, **env):
    """The findings by topic; several of one topic are joined."""
    result = box.run("--doctor", env=env)
    findings = {}
    for verdict, topic, text, fix in REPORT.findall(result.out):
        assert bool(fix) == (verdict != "ok"), result.out
        before = findings.get(topic, Finding("", "", ""))
        findings[topic] = Finding(max(before.verdict, verdict), f"{before.text}{text}\n",
                                  before.fix + fix)
    has_problem = any(finding.verdict == "problem" for finding in findings.values())
    assert result.status == (125 if has_problem else 0), result.err
    return findings


def test_sound_set_up_passes_and_nothing_is_built_or_started(box, proxy):
    box.tree.rmdir()
    findings = examine(box)
    for topic in ("dbox", "PATH", "home", "state", "engine", "user", "images", "config"):
        assert findings[topic].verdict == "ok", findings[topic]
    assert box.engine.call("GET", "/version")["Version"] in findings["engine"].text
    assert {request.split()[0] for request in proxy.requests} <= {"GET", "HEAD"}
    assert not box.tree.exists()


def test_image_is_pending_until_it_is_built(box):
    box.tool({"Dockerfile": f"ARG BASE\nFROM $BASE\nLABEL test={uuid.uuid4()}\n"}, name="mine")
    assert re.search(r"first use: .*mine", examine(box)["images"].text)
    box.output("--build", "mine")
    assert re.search(r"ready: .*mine", examine(box)["images"].text)


def test_absent_engine_does_not_hide_config_errors(box):
    box.tool({"profiles/work/mappings": "\nnonsense\n"})
    env = {"DOCKER_HOST": f"unix://{box.root}/none"}
    findings = examine(box, **env)
    assert findings["engine"].verdict == findings["config"].verdict == "problem"
    assert f"{box.root}/none" in findings["engine"].text and "start" in findings["engine"].fix
    assert "profiles/work/mappings:2" in box.run("--doctor", env=env).err


def test_old_engine(box, proxy):
    proxy.alter_answer = lambda data: re.sub(rb"(?m)^(Api-Version: 1\.)\d\d", rb"\g<1>30", data)
    engine = examine(box)["engine"]
    assert "too old" in engine.text and "20.10" in engine.fix


def test_socket_that_the_user_may_not_use(box, needs_root):
    box.become(1500, 1500)
    with socket.socket(socket.AF_UNIX) as closed:
        closed.bind(str(box.root / "closed.sock"))
        closed.listen()
        engine = examine(box, DOCKER_HOST=f"unix://{box.root}/closed.sock")["engine"]
    assert engine.verdict == "problem" and "group" in engine.fix


def test_uid_mapping_and_sudo(box, needs_root):
    assert "without sudo" in examine(box, SUDO_UID=1500)["user"].fix
    box.become(1500, 1501)
    assert "1500:1501" in examine(box)["user"].text


def test_fixes_for_permissions_work(box, needs_root):
    tree = box.home / "it's a tree"
    tree.mkdir()
    box.become(1500, 1500)
    for mode, verdict in [(0o755, "note"), (0o500, "problem")]:
        tree.chmod(mode)
        home = examine(box, DBOX_HOME=tree)["home"]
        assert home.verdict == verdict
        box.host(home.fix)
        assert examine(box, DBOX_HOME=tree)["home"].verdict == "ok"

    box.state = box.root / "roots/dbox"
    box.state.mkdir(parents=True)
    state = examine(box, XDG_STATE_HOME=box.state.parent)["state"]
    assert state.fix == f"sudo chown -R 1500:1500 {box.state}"
    box.state.rmdir()
    # The parent is not dbox's, so handing it over is no advice to give.
    assert "XDG_STATE_HOME" in examine(box, XDG_STATE_HOME=box.state.parent)["state"].fix


def test_file_in_place_of_the_tree(box):
    home = examine(box, DBOX_HOME=write(box.home / "file", "") / "tree")["home"]
    assert home.verdict == "problem" and "file is not a directory" in home.text


@pytest.mark.parametrize("has_other_d", [False, True])
def test_fix_for_path_works(box, has_other_d):
    box.env["PATH"] = f"{box.root}/other:/usr/bin:/bin"
    if has_other_d:
        write(box.root / "other/d", "", 0o755)
    path = examine(box)["PATH"]
    assert path.verdict == "note" and (f"{box.root}/other/d" in path.text) == has_other_d
    assert box.host(f"{path.fix.partition(': ')[2]}; command -v d") == f"{box.d}\n"
