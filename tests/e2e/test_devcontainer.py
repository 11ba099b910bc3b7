"""A project's devcontainer.json."""

import json
import os

import pytest

from harness.box import write
from harness.builds import add_buildx, dockerfile
from harness.devcontainers import describe, describe_build
from harness.engine import BUSYBOX, STAND_IN
from harness.guards import make_repository
from harness.services import free_port

# On another machine the tool has uid 1000 and a workspace, whose hooks are its own to write.
IS_FAR = os.environ.get("ENGINE") == "ssh"
AS_TYPED = """\ufeff// The project's own\r
{\r
    "image": "%s", /* small */\r
    "containerEnv": { "URL": "http://a.test/*x*/", "ODD": "it's $(id) \\"a\\\\", "N": 1, },\r
    "remoteEnv": { "PATH": "${containerEnv:PATH}:${containerWorkspaceFolder}/it's", "EDITOR": null,
                   "OR": "${containerEnv:UNSET:$else}" },\r
    "customizations": { "vscode": { "extensions": ["a.b",], }, },\r
}\r
""" % BUSYBOX


def is_used(box, *flags):
    return box.run(*flags, "shell", "test", "!", "-e", "/bin/bash").status == 0


def test_file_as_people_write_it_is_ignored_until_it_is_allowed(box):
    write(box.project / ".devcontainer.json", AS_TYPED)
    assert not is_used(box) and "containerEnv" in box.output("--allow")
    assert box.sh('printf "%s\\n" "$URL" "$ODD" $N "${PATH##*:}" ${EDITOR-unset} $OR; ! which bash',
                  env={"EDITOR": "vi"}).splitlines() == [
        "http://a.test/*x*/", "it's $(id) \"a\\", "1", f"{box.project}/it's", "unset", "$else"]
    assert not is_used(box, "--set", "devcontainer = false")
    box.output("--deny")
    assert not is_used(box)


def test_only_file_in_a_folder_of_its_own_is_offered(box):
    write(box.project / ".devcontainer/py/devcontainer.json", json.dumps({"image": BUSYBOX}))
    assert not is_used(box) and BUSYBOX in box.output("--allow")
    assert is_used(box)


@pytest.mark.parametrize("base", [BUSYBOX, STAND_IN])
def test_containers_variables_are_filled_in_without_printenv(box, base):
    text = dockerfile("RUN rm -f /bin/printenv /usr/bin/printenv", "ENV ODD='a  *' EMPTY=''",
                      start=f"FROM {base}")
    describe_build(box, text, remoteEnv={
        "PATH": "${containerEnv:PATH}:/more", "A": "${containerEnv:ODD:no}",
        "B": "<${containerEnv:EMPTY:no}${containerEnv:UNSET}>", "C": "${containerEnv:UNSET:it's}"})
    assert box.sh('echo "$A $B $C ${PATH##*:}"; ! command -v printenv') == (
        "a  * <> it's /more\n")


def test_dockerfile_is_built_as_described_and_approved_with_it(box):
    text = dockerfile("ARG WORD", "COPY note /note", "RUN echo $WORD >>/note", "FROM scratch",
                      start=f"FROM {BUSYBOX} AS dev")
    write(box.project / "note", "context\n")
    path = write(box.project / ".devcontainer/Dockerfile", text)
    describe(box, build={"dockerfile": "Dockerfile", "context": "..", "target": "dev",
                         "args": {"WORD": "${localWorkspaceFolderBasename}"}})
    assert box.sh("cat /note") == "context\nproject\n"
    write(path, text + "# more\n")
    assert "has changed since you allowed it" in box.refusal("shell", "true")
    assert "+# more" in box.output("--allow")


def test_dbox_lua_can_ask_for_one_and_add_to_it(box):
    describe(box, allow=False, containerEnv={"A": "json", "B": "json"})
    write(box.project / ".dbox.lua", 'env.B = "lua"')
    box.output("--allow")
    assert not is_used(box)
    write(box.project / ".dbox.lua", 'devcontainer = true; env.B = "lua"')
    assert "containerEnv" in box.output("--allow")
    assert box.sh("echo $A $B") == "json lua\n"
    write(box.project / ".devcontainer/other/devcontainer.json", json.dumps({"image": STAND_IN}))
    flags = "--set", 'devcontainer = ".devcontainer/other/devcontainer.json"'
    assert "is not allowed yet" in box.refusal(*flags, "shell", "true")
    terminal = box.terminal(*flags, "shell", "test", "-e", "/bin/bash")
    terminal.expect_exact("Allow it?")
    terminal.sendline("y")
    assert terminal.finish() == 0


def test_workspace_folder_volumes_and_ports(box):
    port = free_port()
    make_repository(box)
    describe(box, image=STAND_IN, workspaceFolder="/workspaces/${localWorkspaceFolderBasename}",
             forwardPorts=[port], mounts=["source=cache,target=/cache,type=volume", {
                 "source": "m", "target": "${containerWorkspaceFolder}/modules", "type": "volume"}])
    first = box.start("shell", "sh", "-ec", "touch /cache/a modules/b; echo up; cat")
    first.expect_line("up")
    assert f'"host": {port}'.replace(" ", "") in "".join(box.output("--ps", "--json").split())
    assert box.sh("pwd; git log --format=%s; ls /cache modules | xargs") == (
        "/workspaces/project\nfirst\n/cache: a modules: b\n")
    assert not (box.project / "modules/b").exists()
    assert box.sh("pwd", cwd=box.project / ".devcontainer") == "/workspaces/project/.devcontainer\n"


def test_commands_for_creation_run_once_and_their_results_are_kept(box):
    box.write({"global.lua": 'env.KEY = secret { env = "HOME" }; mask = "private"'})
    write(box.project / "private", "hidden")
    describe(box, onCreateCommand=["touch", "/home/devuser/a b;c"], postStartCommand="echo start",
             updateContentCommand="echo noise; echo $KEY$(cat private)once >>log",
             postCreateCommand={"one": "until [ -e /tmp/copy ]; do sleep 0.1; done",
                                "two": ["cp", "log", "/tmp/copy"]})
    runs = [box.start("shell", "sh", "-c", "ls ~; cat log /tmp/copy") for _ in range(3)]
    for result in [run.finish()
                   for run in runs] + [box.run("shell", "sh", "-c", "ls ~; cat log log")]:
        assert result.out == "a b;c\nonce\nonce\n" and result.err.endswith("start\n")
    assert box.output("-w", "copy", "shell", "cat", "log") == "once\nonce\n"
    box.output("--update", "shell")
    assert box.sh("cat log") == "once\nonce\n"


def test_command_for_creation_that_fails_stops_the_run_and_is_tried_again(box):
    describe(box, postCreateCommand="echo missing it; test -e it")
    message = box.refusal("shell", "true")
    assert "| missing it" in message and "failed with status 1" in message
    write(box.project / "it", "")
    box.output("shell", "true")


@pytest.mark.parametrize("command", ["sudo mkdir /etc/mine", ["mkdir", "/etc/mine"]], ids=str)
def test_command_that_needs_root_gives_a_way_on(box, needs_root, command):
    describe(box, onCreateCommand="touch ~/earlier", postCreateCommand=command)
    box.become(1500, 1500)
    message = box.refusal("shell", "true")
    assert "Permission denied" in message and "`build`" in message and "/projects.lua" in message
    line = message.splitlines()[-1]
    box.write({"projects.lua": line})
    assert box.sh("ls ~; test ! -e /etc/mine") == "earlier\n"
    box.write({"projects.lua": line.replace(" end", ' build.mine = "mkdir /etc/mine" end')})
    assert box.sh("ls ~; ls -d /etc/mine") == "earlier\n/etc/mine\n"


def test_sudo_for_creation_runs_what_needs_no_root_and_gives_none(box, needs_root):
    describe(box, mounts=["target=/cache"], postCreateCommand="""
        sudo chown -R node:node /cache && ! sudo chown 0 /cache /etc &&
        sudo -E -u node A=b sh -c 'echo $A $(id -u)' >/cache/log""")
    box.become(1500, 1500)
    assert box.sh("cat /cache/log; ! command -v sudo") == f"b {1000 if IS_FAR else 1500}\n"


def test_on_create_needs_no_devcontainer_and_a_rewritten_command_keeps_its_place(box):
    box.write({"global.lua": f"""image = "{BUSYBOX}"
        on_create.a = "exit 1"; on_create.b = "echo b >>~/log"; on_create.a = "echo a >~/log" """})
    assert box.sh("cat ~/log") == "a\nb\n"
    assert box.run("shell", "true").err == ""


def test_wait_for_holds_the_tool_until_the_start_command_ends(box):
    describe(box, waitFor="postStartCommand", postStartCommand="sleep 6; echo start >/tmp/log",
             postAttachCommand=["sh", "-c", "echo attach >>/tmp/log"])
    assert box.sh("cat /tmp/log") == "start\nattach\n"
    describe(box, waitFor="postStartCommand", postStartCommand={"a": "true", "b": "exit 3"},
             postAttachCommand="touch /tmp/log")
    result = box.run("shell", "test", "!", "-e", "/tmp/log")
    assert result.status == 0 and "failed with status 3" in result.err


def test_port_that_only_root_may_open_gives_way(box, needs_root):
    describe(box, appPort=80)
    box.become(1500, 1500)
    assert box.sh("echo ran") == "ran\n"


def test_commands_for_creation_reach_a_companion_and_can_be_undone(box):
    box.write({"global.lua": 'snapshot = true; with = "web"',
               "web/tool.lua": f"""image = "{BUSYBOX}"
        service = {{ "httpd", "-fp", "8000", "-h", "/etc" }}
        ready = {{ "wget", "-qO-", "127.0.0.1:8000/passwd" }}"""})
    mine = write(box.project / "conf", "mine")
    describe(box, postCreateCommand="wget -qO conf 127.0.0.1:8000/passwd")
    assert "devuser" in box.sh("cat conf")
    box.output("--undo")
    assert mine.read_text() == "mine"
    write(box.home / ".npmrc", "save-exact=true\n")
    assert box.sh("cat ~/.npmrc") == "save-exact=true\n"


def test_start_command_that_stays_or_fails_does_not_keep_the_tool_from_starting(box):
    describe(box, postAttachCommand={"a": "sleep 1000", "server": "httpd -fp 8000 -h /etc"})
    assert "devuser" in box.sh("wget -qO- 127.0.0.1:8000/passwd")
    describe(box, postStartCommand="exit 3")
    result = box.run("shell", "echo", "ran")
    assert result.out == "ran\n" and "failed with status 3" in result.err


def test_what_is_not_obeyed_leaves_the_users_key_and_project_in_place(box):
    write(box.project / "file", "")
    describe(box, remoteEnv={"KEY": "${localEnv:KEY}"}, workspaceFolder="/workspaces/project",
             workspaceMount="source=${localWorkspaceFolder}/..,target=/workspaces,type=bind")
    box.write({"global.lua": 'env.KEY = secret { env = "TERM" }'})
    assert box.sh("echo $KEY $PWD *") == "xterm /workspaces/project file\n"


def test_what_would_reach_the_host_is_named_and_not_obeyed(box):
    describe(box, initializeCommand="touch ran", privileged=True, runArgs=["--network=host"],
             capAdd=["SYS_PTRACE"], mounts=["source=${localEnv:HOME},target=/host,type=bind"],
             containerEnv={"A": "${localEnv:HOME:none}"}, forwardPorts=["db:5432"])
    result = box.run("shell", "sh", "-c", "echo $A; grep CapBnd /proc/self/status; ls /host")
    assert result.out.split() == ["none", "CapBnd:",
                                  "0" * 16] and not (box.project / "ran").exists()
    for word in "initializeCommand privileged runArgs capAdd /host localEnv:HOME db:5432".split():
        assert word in result.err


@pytest.mark.parametrize("own, members, message", [
    ("", {"dockerComposeFile": "compose.yml"}, "`with`"),
    ("", {"forwardPorts": 3000}, "forwardPorts must be a list"),
    ("", {"forwardPorts": ["auto"]}, "cannot forward every port"),
    ("", {"build": {"dockerfile": "Dockerfile", "context": "../.."}}, "outside the project"),
    ("mask = '.env'", {"build": {"dockerfile": "Dockerfile", "context": ".."}}, "which is masked"),
    ("network = 'none'", {"build": {"dockerfile": "Dockerfile"}}, "open network"),
    ("", {"mounts": ["target=/sandbox/hooks"]}, "mount over /sandbox"),
    ("", {"features": {"../..": {}}}, "no folder below"),
    ("", {"features": {"./tool": {}}}, "npm install --global @devcontainers/cli")])
def test_limits_and_slips_are_errors_that_name_the_file(box, own, members, message):
    for name in ".devcontainer/Dockerfile", ".env", ".devcontainer/tool/install.sh":
        write(box.project / name, dockerfile())
    box.write({"global.lua": own})
    describe(box, **members)
    refusal = box.refusal("shell", "true")
    assert message in refusal and "devcontainer.json" in refusal


def test_broken_file_troubles_only_those_who_ask_for_it(box):
    write(box.project / ".devcontainer.json", '{ // one\n "image": “busybox” }')
    assert box.run("shell", "true").err == ""
    message = box.refusal("--allow")
    assert ".devcontainer.json:2: this is not a JSON object" in message and "quote" in message


def test_features_are_installed_by_the_reference_cli(box):
    if not box.engine.is_podman:
        add_buildx(box)
    box.env["PATH"] += f":{os.environ['DBOX_TEST_DEVCONTAINER']}/bin"
    write(box.project / ".devcontainer/greet/install.sh",
          "#!/bin/sh\necho $WORD $_REMOTE_USER >/greeting\n",
          0o755)
    write(box.project / ".devcontainer/greet/devcontainer-feature.json", json.dumps({
        "id": "greet", "version": "1.0.0", "containerEnv": {"GREETS": "yes"}, "privileged": True,
        "postCreateCommand": "echo created >~/by-feature",
        "options": {"word": {"type": "string", "default": "hi"}}}))
    describe(box, image=STAND_IN, initializeCommand="touch ran", remoteUser="${localEnv:TERM}",
             features={"./greet": {"word": "hello${localEnv:HOME}"}})
    assert box.sh("cat /greeting ~/by-feature; echo $GREETS") == "hello root\ncreated\nyes\n"
    assert "building" not in box.run("shell", "true").err and not (box.project / "ran").exists()
    write(box.project / ".devcontainer/greet/install.sh", "#!/bin/sh\necho no luck; exit 3\n",
          0o755)
    assert "no luck" in box.refusal("shell", "true")


def test_hooks_installer_succeeds_at_creation_and_leaves_the_host_nothing(box):
    make_repository(box)
    write(box.project / ".git/hooks/post-commit", "#!/bin/sh\n", 0o755)
    before = box.host("ls .git/hooks")
    box.write({"global.lua": 'on_create.hooks = "echo x >.git/hooks/pre-commit"'})
    result = box.run("shell", "sh", "-c", "ls .git/hooks; touch .git/hooks/a 2>/dev/null")
    # On another machine the hooks are the workspace's own, and never come back.
    assert result.status == (0 if IS_FAR else 1), result.err
    assert set(result.out.split()) ^ set(before.split()) == ({"pre-commit"} if IS_FAR else set())
    assert "warning" not in result.err
    assert box.host("ls .git/hooks") == before
