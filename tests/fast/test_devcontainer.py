"""Each member of a devcontainer.json is obeyed, or named."""

import json

import pytest

from harness.box import write
from harness.configs import values
from harness.devcontainers import describe, not_obeyed

HOME = "/home/devuser"
HERE = "source=${localWorkspaceFolder},type=bind"


def left_out(box, *flags, tool="shell"):
    result = box.run("--show", *flags, tool)
    assert result.status == 0, result.err
    return not_obeyed(result)


@pytest.mark.parametrize("members, named", [
    ({"postCreateComand": "make", "service": "app", "runServices": ["db"]},
     "postCreateComand, service, runServices"),
    ({"build": {"dockerfile": "Dockerfile", "options": ["--pull"], "cacheFrom": "a", "new": 1},
      "image": "a"}, "image, build.options, build.cacheFrom, build.new"),
    ({"image": "a", "context": "..", "build": {"args": {"A": "b"}}}, "context, build.args"),
    ({"overrideCommand": False, "updateRemoteUserUID": False, "shutdownAction": "none"},
     "overrideCommand, updateRemoteUserUID, shutdownAction"),
    ({"remoteUser": "root", "userEnvProbe": "zsh", "waitFor": "ever"},
     "remoteUser root, userEnvProbe, waitFor"),
    ({"securityOpt": ["a"], "initializeCommand": {"a": "b"}}, "securityOpt, initializeCommand"),
    ({"runArgs": ["--network", "host", "--init", "--cap-add=A", "--cap-add=B", "-e", "KEY"]},
     "runArgs --network, runArgs --cap-add, runArgs -e"),
    ({"appPort": ["53:53/udp", "0.0.0.0:80:80"]}, "appPort 53:53/udp, appPort 0.0.0.0:80:80"),
    ({"portsAttributes": {"80": {"elevateIfNeeded": True}},
      "otherPortsAttributes": {"requireLocalPort": True}},
     "portsAttributes.elevateIfNeeded, otherPortsAttributes.requireLocalPort"),
    ({"hostRequirements": {"cpus": 9999, "memory": "900tb", "storage": "900tb", "gpu": True}},
     ", ".join(f"hostRequirements.{name}" for name in ("cpus", "memory", "storage", "gpu"))),
    ({"secrets": {"TOKEN": {"description": "a"}}}, "the secret TOKEN"),
    ({"customizations": {"dbox": {}}}, "customizations.dbox"),
    ({"mounts": ["type=tmpfs,target=/a", "target=/b,readonly,consistency=cached"]},
     "the tmpfs mount on /a, readonly on /b"),
    ({"mounts": ["target=/opt", "target=/usr", "target=/home"]},
     "the volume on /opt, the volume on /usr, the volume on /home"),
    ({"workspaceFolder": "/w", "mounts": ["target=${containerWorkspaceFolder}"]},
     "the volume on /w"),
    ({"workspaceFolder": HOME}, "workspaceFolder"),
    ({"workspaceMount": f"{HERE},target=/w,readonly"}, "readonly on /w"),
    ({"workspaceMount": "source=code,target=/w,type=volume"}, "workspaceMount"),
    ({"remoteUser": "${containerEnv:USER}", "containerEnv": {"HOME": "/root"}},
     "${containerEnv:USER}, the variable HOME"),
    ({"odd\nname\x1b[2J": 1}, "odd name\\x1b[2J")])
def test_what_is_left_out_is_named_in_one_line(box, members, named):
    write(box.project / ".devcontainer/Dockerfile", "FROM scratch\n")
    describe(box, **members)
    assert left_out(box) == named


def test_what_holds_or_says_nothing_makes_no_noise(box):
    describe(box, init=True, overrideCommand=True, updateRemoteUserUID=True, privileged=False,
             shutdownAction="stopContainer", capAdd=[], features={}, initializeCommand="",
             runArgs=["--init", "--rm"], waitFor="onCreateCommand", userEnvProbe="none",
             hostRequirements={"cpus": 1, "memory": "1mb", "storage": "1mb", "gpu": "optional"},
             secrets={"KEY": {}}, remoteEnv={"KEY": "${localEnv:KEY}"}, **{"$schema": "a"})
    assert left_out(box, "-e", "KEY=given") == ""
    assert left_out(box, "-e", "KEY=given", "--set", "cpus = 0.5") == "hostRequirements.cpus"


def test_what_is_for_an_editor_is_named_only_when_the_file_is_allowed(box):
    describe(box, allow=False, name="App", customizations={"vscode": {}}, extensions=["a.b"],
             portsAttributes={"80": {"label": "Web", "onAutoForward": "notify"}})
    assert ("only an editor has a use for: portsAttributes.label, portsAttributes.onAutoForward, "
            "customizations, name, extensions\n") in box.run("--allow").err
    assert box.run("--show", "shell").err == ""


def test_member_that_is_written_twice_is_named(box):
    write(box.project / ".devcontainer.json", '{"image": "a", "image": "b"}')
    box.output("--allow")
    assert left_out(box) == "a second image"


def test_members_that_have_a_setting_become_it(box):
    describe(box, appPort=[3000, "127.0.0.1:8000:80/tcp"], workspaceMount=f"{HERE},target=/w",
             runArgs=["-e", "A=b c", "--env=ID=${devcontainerId}", "--shm-size", "1g"])
    found = values(box, "shell")
    assert set(found["forward"]) == {"3000", "8000:80"} and found["shm_size"] == "1g"
    assert found["env"]["A"] == "b c" and found["env"]["ID"].isalnum()
    assert "/w" in found["mounts"] and str(box.project) not in found["mounts"]


@pytest.mark.parametrize("members", [
    {"features": {"example.test/features/docker-in-docker:2": {}}}, {"forwardPorts": ["db:5432"]},
    {"mounts": ["source=/var/run/docker.sock,target=/var/run/docker-host.sock,type=bind"]},
    {"runArgs": ["-v", "/var/run/docker.sock:/var/run/docker.sock"]}], ids=lambda m: next(iter(m)))
def test_docker_in_the_box_points_to_with(box, members):
    describe(box, **members)
    assert "use `with`" in box.run("--show", "shell").err


@pytest.mark.parametrize("members, message", [
    ({"postCreateCommand": 1}, "postCreateCommand must be text or a list or an object"),
    ({"postStartCommand": {"a": True}}, "postStartCommand.a must be text or a list"),
    ({"mounts": [["a"]]}, "each of mounts must be text or an object"),
    ({"build": "Dockerfile"}, "build must be an object"),
    ({"init": "yes"}, "init must be a boolean")])
def test_member_of_the_wrong_type_is_an_error(box, members, message):
    describe(box, **members)
    assert message in box.refusal("shell", "true")


@pytest.mark.parametrize("tool, name", [
    ("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME"), ("codex", "CODEX_SQLITE_HOME"),
    ("gemini", "GEMINI_CLI_HOME"), ("copilot", "COPILOT_HOME"), ("pi", "PI_CODING_AGENT_DIR"),
    ("opencode", "XDG_DATA_HOME"), ("opencode", "XDG_CONFIG_HOME"), ("opencode", "OPENCODE_DB")])
def test_variable_that_would_move_an_agents_state_is_left_to_other_tools(box, tool, name):
    before = values(box, tool)["env"].get(name)
    describe(box, containerEnv={name: "/elsewhere"})
    assert values(box, tool)["env"].get(name) == before
    assert left_out(box, tool=tool) == f"the variable {name}"
    assert values(box, "shell")["env"][name] == "/elsewhere"


def test_first_of_several_files_is_offered_and_the_others_are_named(box):
    for name in "py", "go":
        write(box.project / f".devcontainer/{name}/devcontainer.json", json.dumps({"image": name}))
    assert "/py/devcontainer.json" in box.run("--allow").err.split("can choose another")[1]
    assert values(box, "shell")["image"] == "go"


def test_dockerfile_may_be_named_from_the_workspace_folder(box):
    path = write(box.project / "Dockerfile.dev", "FROM scratch\n")
    describe(box, build={"dockerfile": "${localWorkspaceFolder}/Dockerfile.dev"})
    assert values(box, "shell")["dockerfile"] == str(path)
