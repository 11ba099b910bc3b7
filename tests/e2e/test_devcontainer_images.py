"""What a devcontainer.json takes from its image: the label, the user's home, a volume's files."""

import json
import uuid

import pytest

from harness.box import write
from harness.builds import dockerfile
from harness.configs import values
from harness.devcontainers import describe, describe_build, not_obeyed
from harness.engine import BUSYBOX, STAND_IN
from harness.images import lines, program, run
from harness.services import Service

pytestmark = pytest.mark.usefixtures("needs_root")

STRANGER = (1500, 1500)
PRIVATE_HOME = "RUN chmod 700 /home/node"


def debian(*steps):
    return dockerfile(*steps, start=f"FROM {STAND_IN}")


def label(metadata):
    return "LABEL devcontainer.metadata=" + json.dumps(json.dumps(metadata)).replace("$", "\\$")


@pytest.fixture
def publish(box):
    """Makes a new version of one image, with this text as its label, and returns its name."""
    name = f"dbox-test-labelled-{uuid.uuid4().hex}"

    def new_version(text):
        container = box.engine.call("POST", "/containers/create", {
            "Image": BUSYBOX, "Cmd": ["true"], "Labels": {"devcontainer.metadata": text}})
        box.engine.call("POST", "/commit", {}, container=container["Id"], repo=name)
        box.engine.remove(container)
        return name

    yield new_version
    box.engine.request("DELETE", f"/images/{name}")


def test_volume_starts_with_the_images_files_and_keeps_its_own(box):
    cargo = "/usr/local/cargo"
    describe_build(box, debian(run(program(f"{cargo}/bin/cargo", "echo cargo ran"),
                                   f"mkdir -m 555 {cargo}/registry", f"ln -s bin {cargo}/.link",
                                   f"install -m 600 /dev/null {cargo}/old"),
                               f"ENV PATH={cargo}/bin:$PATH"),
                   mounts=[f"source=a,target={cargo}", f"source=b,target={cargo}/registry"],
                   postCreateCommand=f"cargo >{cargo}/made")
    box.become(*STRANGER)
    assert box.sh(f"cargo; cd {cargo}; cat made old; readlink .link; rm old; touch registry/new"
                  ).splitlines() == ["cargo ran", "cargo ran", "bin"]
    again = box.run("shell", "sh", "-c", f"cd {cargo}; echo * registry/*")
    assert (again.out, again.err) == ("bin made registry registry/new\n", "")


def test_runs_that_start_at_once_fill_a_volume_together_and_leave_the_project_alone(box):
    describe_build(box, dockerfile("RUN mkdir -p /w/project /w/many && touch /w/project/planted"
                                   " && cd /w/many && touch $(seq 500)"),
                   workspaceFolder="/w/project", mounts=["target=/w"])
    box.output("--build", "shell")
    runs = [box.start("shell", "sh", "-c", "ls /w/many | wc -l; ls") for _ in range(3)]
    assert [each.finish().out for each in runs] == 3 * ["500\n"]


def test_volume_that_has_files_from_before_loses_none(box):
    describe(box, mounts=["target=/history"])
    box.sh("echo mine >/history/log")
    describe_build(box, dockerfile("RUN mkdir /history && touch /history/log /history/more"),
                   mounts=["target=/history"])
    assert box.sh("cat /history/log; ls /history") == "mine\nlog\nmore\n"


@pytest.mark.parametrize("user", [{"remoteUser": "node"}, {}], ids=["named", "unnamed"])
def test_workspace_and_volume_work_in_a_private_home(box, user):
    describe_build(box, debian(PRIVATE_HOME), workspaceFolder="/home/node/src/app",
                   mounts=["target=/home/node/.config/gh"], **user)
    box.become(*STRANGER)
    box.sh("touch $PWD/made /home/node/.config/gh/kept")
    home = "~" if user else "/home/node"
    assert box.sh(f"pwd; ls . {home}/.config/gh/kept >/dev/null; ls") == (
        "/home/node/src/app\nmade\n")


@pytest.mark.parametrize("as_list", [False, True], ids=["object", "list"])
def test_label_is_merged_with_the_file(box, as_list):
    own = {"remoteUser": "node", "postCreateCommand": "echo label $A >>~/log",
           "remoteEnv": {"A": "label", "B": "label", "PATH": "${containerEnv:PATH}:/label"}}
    earlier = {"id": "feature", "remoteUser": "nobody", "remoteEnv": {"A": "early", "C": "early"},
               "postCreateCommand": ["sh", "-c", "echo early >>~/log"]}
    describe_build(box, debian(PRIVATE_HOME, run(lines("/home/node/.profile", "export WHO=node")),
                               label([earlier, own] if as_list else own)),
                   remoteEnv={"B": "file", "PATH": "${containerEnv:PATH}:/file"},
                   onCreateCommand="echo first >>~/log", postCreateCommand="echo file >>~/log")
    box.become(*STRANGER)
    for _ in "the label is new", "and then known":
        result = box.run("-e", "D=flag", "shell", "sh", "-c",
                         "echo $WHO $A $B $D $C; xargs <~/log; echo $PATH")
        words, log, path = result.out.splitlines()
        assert words == "node label file flag" + " early" * as_list
        assert log == "first " + "early " * as_list + "label label file"
        assert path.endswith(":/file") and "/label" not in path and not not_obeyed(result)
    assert result.err == "" and values(box, "shell")["env"]["A"] == "label"


def test_label_has_a_projects_limits_and_cannot_stop_a_run(box, publish):
    describe(box, image=publish(json.dumps([
        {"privileged": True, "capAdd": ["SYS_ADMIN"], "entrypoint": "/init", "image": "other",
         "initializeCommand": "touch ran", "remoteEnv": {"A": "${localEnv:HOME}", "B": "b"},
         "mounts": ["source=/,target=/host,type=bind", "target=/sandbox/hooks"]},
        {"forwardPorts": ["auto"], "postStartCommand": 1}])))
    result = box.run("shell", "sh", "-c", "echo $A$B; grep CapBnd /proc/self/status; ls /host")
    assert result.out.split() == ["b", "CapBnd:", "0" * 16] and not (box.project / "ran").exists()
    assert not_obeyed(result) == (
        "in the image's label: ${localEnv:HOME}, the bind mount on /host, mounts, forwardPorts, "
        "postStartCommand, privileged, capAdd, entrypoint, image, initializeCommand")


def test_label_follows_the_image(box, publish):
    describe(box, image=publish('{"containerEnv": {"A": "old"}}'))
    assert box.sh("echo $A") == "old\n"
    publish('{"containerEnv": {"A": "new"}}')
    assert box.sh("echo $A") == "new\n"
    publish("[1")
    result = box.run("shell", "sh", "-c", "echo ${A-unset}")
    assert result.out == "unset\n" and "malformed" in not_obeyed(result)


def test_service_starts_with_the_label_and_does_not_count_as_changed(box, publish):
    service = Service(box)
    service.write({"service.sh": "echo $A >/tmp/a; touch /tmp/up; exec sleep 1000"})
    describe(box, image=publish('{"containerEnv": {"A": "label"}}'))
    service.do("-u")
    assert box.sh("cat /tmp/a", service.name) == "label\n"
    again = box.run("-u", service.name).err
    assert "already running" in again and "changed" not in again


@pytest.mark.parametrize("probe, found", [
    ("none", ""), ("loginShell", "login"), ("interactiveShell", "rc"), (None, "loginrc")])
def test_user_env_probe_chooses_the_start_up_files(box, probe, found):
    text = "\n".join([f"FROM {STAND_IN}", run(
        lines("/home/node/.profile", "export L=login", "case $- in *i*) . ~/.bashrc; esac"),
        lines("/home/node/.bashrc", "export R=rc"))])
    describe_build(box, text, remoteUser="node", userEnvProbe=probe)
    assert box.sh("echo $L$R") == f"{found}\n"


LOGIN_READER = """#!/bin/sh
case ${0##*/} in
claude) cat "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/login" ;;
codex) cat "${CODEX_HOME:-$HOME/.codex}/login" ;;
gemini) cat "${GEMINI_CLI_HOME:-$HOME}/.gemini/login" ;;
opencode) cat "${XDG_DATA_HOME:-$HOME/.local/share}/opencode/login" ;;
esac
"""


@pytest.mark.parametrize("agent, data, folder, variable", [
    ("claude", "claude", ".claude", "CLAUDE_CONFIG_DIR"),
    ("codex", "codex", ".codex", "CODEX_HOME"),
    ("gemini", "gemini", ".gemini", "GEMINI_CLI_HOME"),
    ("opencode", "share", ".local/share/opencode", "XDG_DATA_HOME")])
def test_profiles_login_holds(box, agent, data, folder, variable):
    """The file and the image both move the state, and there are volumes on, in and around it."""
    write(box.tree / agent / "program", LOGIN_READER, 0o755)
    box.write({f"{agent}/tool.local.lua": f'build = nil\nmounts["/usr/local/bin/{agent}"] = '
                                          'file { "program", readonly = true }'})
    state = write(box.tree / agent / f"profiles/default/data/{data}/login", "mine\n").parent
    theirs, ours = f"/home/node/{folder}", f"/home/devuser/{folder}"
    describe_build(box, debian(run(f"mkdir -p {theirs}", f"touch {theirs}/theirs"),
                               f"ENV {variable}={theirs}"),
                   remoteUser="node", containerEnv={variable: theirs},
                   remoteEnv={"HOME": "/home/node"},
                   mounts=[f"target={target}" for target in
                           (theirs, ours, f"{ours}/login", "/home/devuser/.local")])
    result = box.run(agent)
    assert result.out == "mine\n", result.err
    assert not_obeyed(result) == (f"the variable {variable}, the variable HOME, "
                                  f"the volume on {ours}, the volume on {ours}/login")
    assert "theirs" not in [path.name for path in state.iterdir()]
