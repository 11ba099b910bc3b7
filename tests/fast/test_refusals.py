"""Settings, files and places that dbox refuses before it needs an engine."""

import socket

import pytest


@pytest.mark.parametrize("line", [
    "IMAGE=$(touch MARK)",
    'IMAGE="$(touch MARK)"',
    "IMAGE=`touch MARK`",
    "IMAGE=${ABSENT:-$(touch MARK)}",
    "touch MARK",
    "IMAGE=${ABSENT}",
    'IMAGE="unclosed',
    "TMUX_IN_ITERM=perhaps",
    "COMMAND_CONTAINER=old",
])
def test_bad_line_of_config_is_an_error_and_never_run(box, line):
    box.tool({"config": f"# comment\n{line}\n"})
    before = box.snapshot()
    assert "t/config:2:" in box.refusal("t", "true")
    assert box.snapshot() == before


@pytest.mark.parametrize("line, culprit", [
    ("d:a-file:/m", "a-file"),
    ("f:a-folder:/m", "a-folder"),
    ("d:data:relative", "relative"),
    ("d:data:/m:sideways", "sideways"),
    ("d:${ABSENT}:/m", "ABSENT"),
    ("d:$(touch MARK):/m", "$("),
    ("q:data:/m", "q"),
    ("d:data", "TARGET"),
    ("service:p:0:80", "0"),
    ("service:p:70000:80", "70000"),
    ("service:p:8080:70000", "70000"),
    ("p:8080:80", "service:p"),
    ("command:p:8080:80", "service:p"),
])
def test_bad_mapping_is_an_error_and_nothing_is_created(box, line, culprit):
    profile = box.tool({
        "profiles/default/mappings": f"# comment\nd:fresh:/fresh\n{line}\n",
        "profiles/default/a-file": "",
        "profiles/default/a-folder/file": "",
    }) / "profiles/default"
    before = box.snapshot()
    message = box.refusal("t", "true")
    assert culprit in message.partition(f"{profile.name}/mappings:3:")[2], message
    assert box.snapshot() == before


@pytest.mark.parametrize("path", ["mappings", "t/mappings"])
def test_ports_belong_in_a_profile(box, path):
    box.tool()
    box.write({path: "service:p:8080:80\n"})
    message = box.refusal("t", "true")
    assert f"{path}:1:" in message and "profile" in message


@pytest.mark.parametrize("pattern", ["/etc/x", "~/x", "../x", "a/../..", "*.{pem,key}", "!x"])
def test_pattern_that_could_guard_nothing_is_an_error(box, pattern):
    box.tool({"tool.lua": f'\nmask = {{ "{pattern}" }}'})
    message = box.refusal("t", "true")
    assert "tool.lua:2" in message and pattern in message


def test_root_directory_is_refused(box):
    assert "allow_home" in box.refusal("shell", "true", cwd="/").lower()


@pytest.mark.parametrize("place", ["home", "above home", "link to home"])
def test_home_is_refused(box, place):
    (box.project / "link").symlink_to(box.home)
    cwd = {"home": box.home, "above home": box.root, "link to home": box.project / "link"}[place]
    message = box.refusal("shell", "true", cwd=cwd)
    assert "home directory" in message and "allow_home" in message.lower()


@pytest.mark.parametrize("variable, reason", [
    ("DBOX_HOME", "DBOX_HOME"), ("XDG_STATE_HOME", "state directory"),
])
def test_cwd_that_holds_dboxs_own_files_is_refused(box, variable, reason):
    assert reason in box.refusal("shell", "true", env={variable: box.project / "inner"})


def test_settings_take_ports_as_people_write_them(box):
    box.write({"config": "FORWARD=3000, 8080:80 Auto", "global.lua":
               'forward = "81:81"; forward[3000] = false; print(table.concat(forward, " "))'})
    assert box.run("--show", "shell").err == "8080:80 auto 81\n"
    for wrong in ("0", "70000", "a:80", "1:2:3", "80/udp"):
        assert "is not a port" in box.refusal("-p", wrong, "shell")


def test_template_is_not_a_profile(box):
    box.tool({"profiles/template/env": ""})
    assert "template" in box.refusal("t-template", "true")


def test_two_readings_on_disk_are_both_named(box):
    box.tool({"profiles/b/env": ""}, name="a")
    box.tool(name="a-b")
    message = box.refusal("a-b", "true")
    assert "a/profiles/b" in message and "a-b" in message


def test_missing_ca_certs_file_is_an_error_with_its_line(box):
    box.tool({"config": "CA_CERTS=/nowhere/ca.pem\n"})
    message = box.refusal("t", "true")
    assert "t/config:1:" in message and "/nowhere/ca.pem" in message


def test_tool_without_a_service_is_told_so(box):
    assert "shell is not a service" in box.refusal("-u", "shell")


def test_volume_outside_the_home_is_refused(box):
    assert "below ~" in box.refusal("--set", 'mounts["/db"] = volume()', "shell", "true")


@pytest.mark.parametrize("is_stale", [False, True], ids=["no socket", "nobody listening"])
def test_no_engine_names_the_endpoint_and_what_to_do(box, is_stale):
    path = box.root / "engine.sock"
    if is_stale:
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(path))
    message = box.refusal("shell", "true", env={"DOCKER_HOST": f"unix://{path}"})
    assert str(path) in message and "start" in message.lower()
