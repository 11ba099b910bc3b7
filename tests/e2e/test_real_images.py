"""Images that are set up as Alpine, `golang`, `postgres` and Microsoft's devcontainers are."""

import pytest

from harness.box import write
from harness.images import ALPINE, DEBIAN, NVM, POSTGRES, devcontainer, golang, program, run
from harness.pages import blocks
from harness.services import Service
from harness.waiting import eventually

pytestmark = pytest.mark.usefixtures("needs_root")

MAC_USER = (501, 20)
# A Mac's user, whose gid every image has; a Linux user; and root, as under rootless Docker.
CALLERS = pytest.mark.parametrize("caller", [MAC_USER, (1000, 1000), (0, 0)], ids=str)


@CALLERS
def test_alpine_runs_env_files_hooks_and_login_shells(box, caller):
    box.tool({"Dockerfile": ALPINE, "env": "WORD=env\n",
              "pre-exec": "#!/usr/bin/env sh\necho 'echo mine' >~/.local/bin/mine\n"
                          "chmod +x ~/.local/bin/mine"})
    box.become(*caller)
    assert box.sh("whoami; echo $WORD $SHELL; touch made ~/made; sh -lc mine", "t").split() == [
        "devuser", "env", "/bin/sh", "mine"]
    assert (box.project / "made").stat().st_uid == caller[0]


@pytest.mark.parametrize("user", ["nobody", "guest", "bin"])
def test_alpine_account_with_a_folder_of_the_system_for_a_home_is_not_taken_over(box, user):
    box.tool({"Dockerfile": f"{ALPINE}USER {user}\n"})
    box.become(*MAC_USER)
    assert box.sh("stat -c %u / /bin /bin/busybox /etc; ls -A ~", "t").split() == [
        *"0000", ".cache", ".local"]


@pytest.mark.parametrize("base", [DEBIAN, ALPINE], ids=["debian", "alpine"])
def test_golang_installs_a_program_and_finds_it_in_a_login_shell(box, base):
    box.tool({"Dockerfile": golang(base)})
    box.become(*MAC_USER)
    assert box.sh("pwd; go install one; one; sh -lc 'go install two; two'", "t") == (
        f"{box.project}\none ran\ntwo ran\n")


@CALLERS
def test_devcontainer_toolchain_that_belongs_to_a_group_can_be_added_to(box, caller):
    box.tool({"Dockerfile": devcontainer(f"{NVM}/current/bin:$PATH")})
    box.become(*caller)
    assert box.sh("nvm install 22", "t") == "installed 22\n"


@pytest.mark.parametrize("restored", [
    f"{NVM}/current/bin:/usr/local/bin:$PATH", f"{NVM}/current/bin:/usr/local/bin:/usr/bin:/bin"])
def test_devcontainer_login_shell_finds_the_same_programs_as_the_tool(box, restored):
    """Agents run their commands in login shells. The image has a git of its own in /usr/local."""
    box.tool({"Dockerfile": devcontainer(restored, run(program("/opt/later/later", "true")),
                                         "ENV PATH=/opt/later:$PATH", "USER vscode")})
    box.host("git init -q")
    box.become(*MAC_USER)
    look = "for name in git nvm later; do command -v $name; done"
    assert box.sh(f"{look}; bash -lc '{look}'", "t").split() == 2 * [
        "/sandbox/bin/git", f"{NVM}/current/bin/nvm", "/opt/later/later"]


def test_devcontainer_placeholder_for_vs_code_is_not_taken_for_an_editor(box):
    box.tool({"Dockerfile": devcontainer("$PATH")})
    write(box.home / ".gitconfig", "[core]\neditor = code --wait\n")
    assert box.sh('echo "${VISUAL-unset}"; git config core.editor || echo unset', "t",
                  env={"VISUAL": "code --wait"}) == "unset\nunset\n"


def test_postgres_of_the_manual_is_utf8_on_loopback_alone_and_leaves_no_volume(box):
    tool = next(block for block in blocks("toolchains.md", "lua") if "postgres/tool.lua" in block)
    box.write({"postgres/tool.lua": tool + "image = nil", "postgres/Dockerfile": POSTGRES})
    box.become(*MAC_USER)
    running = box.start("--set", 'with = "postgres"', "shell", "sh", "-ec", """
        psql -h localhost -U postgres -Atc 'show server_encoding'
        pg_isready -qh $(hostname -i) || echo closed; cat""", env={"LANG": "C"})
    assert running.read(len("UTF8\nclosed\n")) == b"UTF8\nclosed\n"
    [volume] = [mount["Name"] for container in box.containers() for mount in container["Mounts"]
                if mount["Type"] == "volume"]
    assert running.finish().status == 0
    assert eventually(lambda: box.engine.request("GET", f"/volumes/{volume}")[0] == 404)


def test_service_is_stopped_by_sigterm_whatever_signal_its_image_names(box):
    service = Service(box)
    service.write({"Dockerfile": POSTGRES, "service.sh": """
        trap 'echo TERM >signal; exit' TERM; trap 'echo INT >signal; exit' INT
        touch /tmp/up; while :; do sleep 0.1; done"""})
    service.do("-u")
    service.do("-d")
    assert (box.project / "signal").read_text() == "TERM\n"
