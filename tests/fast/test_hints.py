"""Each test does what a message suggests, as it is written, and sees that work."""

import re
import shlex
import shutil

import pytest

from harness.box import write
from harness.configs import lua_tool, values
from harness.guards import make_repository
from harness.servers import WebServer, serving
from harness.work import in_workspace, used_project


def flags_in(message):
    return shlex.split(re.search("before the tool's name, add: (.*)", message)[1])


def command_in(message, verb):
    [command] = re.findall(rf"`(d [^`]*{verb}[^`]*)`", message)
    return command


def test_flag_for_the_home_directory_goes_with_the_users_own(box):
    home = box.env["HOME"]
    flags = flags_in(box.refusal("-w", "w", "shell", "true", cwd=home))
    assert flags == ["--set", "allow_home=true"]
    assert box.script("echo ran", *flags, cwd=home) == "ran\n"


def test_flag_for_a_subfolder_keeps_the_run_in_its_workspace(box):
    folder = used_project(box) / "src"
    warning = box.start_script("true", "-w", "w", cwd=folder).finish().err
    result = box.start_script("touch new", "-w", "w", *flags_in(warning), cwd=folder).finish()
    assert (result.status, result.err) == (0, "") and not (folder / "new").exists()


def test_flag_for_a_new_profile_goes_with_any_verb(box):
    box.tool()
    link = box.root / "bin/d"
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(box.d)
    box.host(f"{link} {shlex.join(flags_in(box.refusal('--link', 't-new')))} --link t-new")
    assert (box.tree / "t/profiles/new").is_dir() and (link.parent / "t-new").is_symlink()


def test_mount_for_borrowed_objects_is_quoted(box):
    make_repository(box)
    lender = box.root / "it's lent"
    lender.mkdir()
    write(box.project / ".git/objects/info/alternates", f"{lender}\n")
    flags = flags_in(box.start_script("true").finish().err)
    assert flags == ["-m", str(lender)]
    assert "cannot see" not in box.start_script("true", *flags).finish().err


@pytest.mark.parametrize("words", [["--undo", "@9"], ["--redo"], ["--diff", "@9"]], ids=str)
def test_history_that_is_suggested_is_the_workspaces(box, words):
    used_project(box)
    in_workspace(box, "touch one two")
    assert "2 files" in box.host(command_in(box.refusal("-w", "w", *words), "--history"))


def test_workspace_of_a_project_that_is_gone_is_applied_in_a_clone(box):
    first = box.project / "first"
    first.mkdir()
    make_repository(box, first)
    box.host("git clone -q first second")
    in_workspace(box, "touch new", cwd=first)
    shutil.rmtree(first)
    message = box.refusal("--drop", "w")
    assert "in a clone" in message
    box.host("cd second; " + command_in(message, "--apply"))
    assert (box.project / "second/new").exists()


def test_closed_folder_is_named_in_the_command_that_opens_it(box):
    (box.project / "a b").mkdir()
    box.leave_root()
    box.host("mkdir 'a b/shut'; chmod 0 'a b/shut'")
    mask = ("--set", 'mask = { "**/.env" }')
    box.host(re.search("chmod .*", box.start_script("true", *mask).finish().err)[0])
    box.script("true", *mask)


def test_command_that_shows_gits_complaint_is_quoted(box):
    folder = box.project / "a b"
    folder.mkdir()
    make_repository(box, folder)
    write(folder / ".git/config", "[broken\n")
    command = re.search("see what `(.*)` says", box.start_script("true", cwd=folder).finish().err)
    assert "bad config line" in box.host(f"! {command[1]} 2>&1", cwd=folder)


@pytest.mark.parametrize("file, line", [
    ("tool.local.lua", "ports[80] = 8080"), ("mappings", "service:p:8080:80")])
def test_port_is_moved_to_a_file_of_its_own_language(box, file, line):
    lua_tool(box, 'service = { "true" }')
    box.write({f"t/{file}": line})
    target = re.search("move the line into (.*?),", box.refusal("-u", "t"))[1]
    (box.tree / "t" / file).unlink()
    write(box.root / target, line)
    assert values(box, "-u", "t")["ports"]


def test_name_that_is_suggested_for_a_new_tool_can_be_one(box):
    for word in "lua", "mine":
        box.host(command_in(box.refusal(word), "--new"))


def test_service_is_started_on_the_engine_that_was_named(box):
    box.write({"db/tool.lua": 'service = { "true" }'})
    engine = f"unix://{box.root}/no such.sock"
    words = shlex.split(command_in(box.refusal("--on", engine, "db"), "-u"))
    message = box.refusal(*words[1:])
    assert engine in message and "point --on or `engine`" in message


def test_doctor_is_sent_to_the_engine_that_failed(box):
    with serving(WebServer({"/_ping": ("text/plain", b"OK")})) as server:
        engine = f"tcp://{server.address}"
        lua_tool(box, f'engine = "{engine}"')
        words = shlex.split(command_in(box.refusal("t"), "--doctor"))
        assert engine in box.run(*words[1:]).out


def test_ssh_is_tried_with_the_same_user_and_port(box):
    write(box.root / "fake/ssh", "#!/bin/sh\nexit 255\n", 0o755)
    message = box.refusal("--on", "ssh://me@far:2222", "-l",
                          env={"PATH": f"{box.root}/fake:{box.env['PATH']}"})
    assert "try: ssh -l me -p 2222 far\n" in message


def test_key_is_passed_in_the_same_workspace(box):
    hooks = values(box, "-w", "w", "claude", env={"ANTHROPIC_API_KEY": "key"})["pre_exec"]
    assert "d -w w -e ANTHROPIC_API_KEY claude" in hooks["login_hint"]


def test_allow_is_suggested_only_for_a_devcontainer_that_it_finds(box):
    write(box.project / "other/devcontainer.json", '{"image": "other"}')
    choice = f'devcontainer = "{box.project}/other/devcontainer.json"'
    assert "d --allow" not in box.refusal("--set", choice, "--show", "shell")
    box.write({"global.lua": choice})
    box.host(command_in(box.refusal("--show", "shell"), "--allow"))
    assert values(box, "shell")["image"] == "other"
