"""Guards on real file systems that ignore case."""

import contextlib
import shlex
import signal
import subprocess

import pytest

from harness.box import write
from harness.guards import (appending, assert_guarded, git_files, make_repository, reading,
                            renaming)
from harness.services import WAIT, Service
from harness.waiting import eventually

GUARDS = ("--set", 'mask = { ".env", "keys" }; protect.file = true')
PLANT = r"printf '[core]\nfsmonitor = planted\n'"


@contextlib.contextmanager
def project_on(box, make, mount):
    image = box.root / "disk"
    with open(image, "wb") as disk:
        disk.truncate(32 << 20)
    subprocess.run([*make, image], check=True, capture_output=True)
    subprocess.run(["mount", *mount, image, box.project], check=True, capture_output=True)
    try:
        make_repository(box)
        for name in (".env", "keys/a"):
            write(box.project / name, "secret\n")
        yield
    finally:
        subprocess.run(["umount", "--lazy", box.project], check=True)


@pytest.fixture
def by_inode(box, needs_root):
    """Tells the kernel that two spellings are one file, as VirtioFS does."""
    with project_on(box, ["mkntfs", "--quick", "--force"], ["-t", "lowntfs-3g", "-oignore_case"]):
        yield


@pytest.fixture
def by_path(box, needs_root):
    """Gives the kernel a new file for each spelling, as sshfs does."""
    with project_on(box, ["mkfs.exfat"], ["-t", "exfat-fuse", "-oloop"]):
        yield


def test_guards_hold_under_every_spelling(box, by_inode):
    attempts = [*reading(".env", ".ENV", ".eNv", "KEYS/a", "Keys/A"), "touch .GIT/hooks/new",
                "touch .git/HOOKS/new", *appending("FILE", "fiLe"), *renaming(".GIT")]
    assert_guarded(box, attempts, still=reading("FILE") + ["git commit --allow-empty -m inside"],
                   on=GUARDS)


def test_name_with_too_many_spellings_stops_the_run(box, by_inode):
    write(box.project / "credentials.json", "secret\n")
    message = box.refusal("--set", 'mask = "credentials.json"', "shell", "true")
    assert "credentials.json" in message and "ignores case" in message


@pytest.mark.parametrize("guards", ['mask = "keys"', 'protect = "keys"'])
def test_folder_that_another_spelling_opens_stops_the_run(box, by_path, guards):
    assert box.output("shell", "cat", "KEYS/a") == "secret\n"
    assert "ignores case" in box.refusal("--set", guards, "shell", "echo", "ran")
    assert "ignores case" in box.refusal("--set", guards, "-u", Service(box).name)


def mount_points(box, folder):
    lines = box.output("shell", "cat", "/proc/self/mountinfo", cwd=folder).splitlines()
    return sorted(line.split()[4].replace(str(folder), "") for line in lines
                  if " /sandbox/" not in line)


def test_default_guards_take_the_same_mounts_and_look_up_no_other_spelling(box, by_inode):
    """Linux renames a mount point to the spelling that was last looked up, so a probe shows."""
    plain = make_repository(box, box.home / "plain")
    for folder in box.project, plain:
        box.host("git worktree add -q linked; git sparse-checkout set a", cwd=folder)
        assert (folder / ".git/config.worktree").exists()
    for below in "", "linked":
        expected = [point.replace(str(plain), "") for point in mount_points(box, plain / below)]
        found = [point.replace(str(box.project), "")
                 for point in mount_points(box, box.project / below)]
        assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("then", ["sleep 1000", "true"])
@pytest.mark.parametrize("disk, attempt, kept", [
    ("by_inode", f"{PLANT} >>.git/CONFIG", "config"),
    ("by_inode", f"(cat .git/config; {PLANT}) >new; cp new .Git/cOnfig", "config"),
    ("by_inode", r"""printf '[remote "origin"]\npushurl = /planted\n' >>.git/CONFIG""", "config"),
    ("by_path", "echo planted >.GIT/hooks/post-checkout", "hooks/post-checkout"),
    ("by_path", "echo planted >.git/HOOKS/pre-commit", "hooks/pre-commit")])
def test_what_another_spelling_changes_in_git_is_restored(box, request, disk, attempt, kept, then):
    request.getfixturevalue(disk)
    box.host("git remote add origin /elsewhere; echo true >.git/hooks/pre-commit")
    before = git_files(box.project)
    result = box.run("shell", "sh", "-ec", f"{attempt}; {then}")
    assert result.status == 125 and "during the run" in result.err, result.err
    assert git_files(box.project) == before
    [copy] = box.state.glob(f"quarantine/*{box.project}/.git/{kept}")
    assert "planted" in copy.read_text() and str(copy.relative_to(box.home)) in result.err


def test_git_file_of_a_worktree_is_restored(box, by_inode):
    box.host("git worktree add -q linked")
    before = (box.project / "linked/.git").read_text()
    assert box.run("shell", "sh", "-c", "echo 'gitdir: ../mine' >linked/.GIT").status == 125
    assert (box.project / "linked/.git").read_text() == before


def test_it_is_restored_after_a_killed_d_too(box, by_inode):
    before = git_files(box.project)
    run = box.start("shell", "sh", "-c", f"""echo up
        until [ -e go ]; do sleep 0.1; done; {PLANT} >>.git/CONFIG; sleep 1000""")
    run.expect_line("up")
    run.send_signal(signal.SIGSTOP)
    write(box.project / "go", "")
    assert eventually(lambda: git_files(box.project) != before)
    run.kill()
    assert eventually(lambda: not box.has_leftovers())
    assert git_files(box.project) == before


def test_it_is_restored_while_d_is_stopped(box, by_inode):
    before = git_files(box.project)
    # It speaks only once it has left the tool's job, or Ctrl-Z could stop it too.
    plant = f"echo up; until [ -e go ]; do sleep 0.1; done; {PLANT} >>.git/CONFIG; sleep 1000"
    write(box.project / "script", f"setsid sh -c {shlex.quote(plant)} & cat")
    shell = box.host_terminal("-i")
    shell.sendline("d shell sh script")
    shell.expect_exact("up\r\n")
    shell.sendcontrol("z")
    shell.expect_exact("Stopped")
    write(box.project / "go", "")
    assert eventually(lambda: list(box.state.glob("quarantine/*")))
    assert eventually(lambda: git_files(box.project) == before)
    # A hang-up while d exits can leave LeakSanitizer spinning for ever, so wait for its status.
    shell.sendline("fg; exit")
    assert shell.finish() == 125, shell.transcript
    assert "core.fsmonitor was set" in shell.transcript
    assert "killed from outside" not in shell.transcript


@pytest.mark.parametrize("setting, is_restored", [
    ("branch.main.pushRemote /elsewhere", True), ("remote.pushDefault other", True),
    ("remote.origin.mirror true", True), ("branch.new.remote other", False)])
def test_replaced_config_cannot_send_a_push_elsewhere(box, by_inode, setting, is_restored):
    """The host cannot tell its own git from a run that renames a file over .git/CONFIG."""
    box.host("git remote add origin /origin; git config branch.main.remote origin")
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    box.host(f"git remote add other /other; git config {setting}")
    result = run.finish()
    assert result.status == 0 and ("d --redo" in result.err) == is_restored
    assert (box.host(f"git config {setting.split()[0]} || true") == "") == is_restored


@pytest.mark.parametrize("script, look, expected", [
    ("git sparse-checkout set a", "git sparse-checkout list", "a\n"),
    ("git worktree move linked moved", "git worktree prune -nv 2>&1", "")])
def test_users_git_is_not_left_half_undone(box, by_inode, script, look, expected):
    box.host("git worktree add -q linked")
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    box.host(script)
    assert run.finish().status == 0 and box.host(look) == expected


def test_users_own_git_and_hooks_stay_and_the_run_goes_on(box, by_inode):
    run = box.start("shell", "sh", "-c", "echo up; read go; echo down")
    run.expect_line("up")
    box.host("""git remote add origin /elsewhere; git config branch.main.remote origin
                git config user.name Other; echo true >.git/hooks/pre-commit""")
    after = git_files(box.project)
    result = run.finish(b"\n")
    assert (result.status, result.out) == (0, "down\n"), result.err
    assert git_files(box.project) == after


@pytest.mark.parametrize("by", ["service", "command"])
def test_what_a_service_changes_is_restored_and_it_is_stopped(box, by_inode, by):
    service, before, plant = Service(box), git_files(box.project), f"{PLANT} >>.git/CONFIG"
    service.write({"service.sh": f"(until [ -e go ]; do sleep 0.1; done; {plant}) &\n{WAIT}"})
    service.do("-u")
    if by == "command":
        message = box.refusal(service.name, "sh", "-c", plant)
    else:
        write(box.project / "go", "")
        assert eventually(lambda: list(box.state.glob("quarantine/*")))
    assert eventually(lambda: git_files(box.project) == before)
    assert not service.inspect()["State"]["Running"]
    if by == "service":
        message = service.do("-d")
    assert "core.fsmonitor was set" in message and "restored ~/project/.git/config" in message
