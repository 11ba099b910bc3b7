"""An engine can lose a nested mount while the tool runs. Each guard's promise still holds."""

import pytest

from harness.box import write
from harness.guards import git_files, lose_mount, make_repository
from harness.services import Service
from harness.waiting import eventually

GUARDS = 'mask = { ".env", "keys", "ci/token" }; protect.Makefile = true; protect.ci = true'


@pytest.fixture(autouse=True)
def project(box, needs_root):
    make_repository(box)
    for name in ".env", "keys/a", "ci/token", "Makefile":
        write(box.project / name, "content\n")


@pytest.mark.parametrize("name, complaint", [
    (".env", "lost its mask"), ("keys", "lost its mask"), ("ci/token", "lost its mask"),
    ("Makefile", "became writable")])
def test_run_is_ended_when_a_guard_of_the_users_is_lost(box, name, complaint):
    box.tool({"tool.lua": GUARDS, "post-exec": "cat .env keys/a ci/token"})
    run = box.start("t", "sh", "-c", "echo up; sleep 1000")
    run.expect_line("up")
    lose_mount(box, box.project / name)
    result = run.finish()
    assert (result.status, result.out) == (125, "")
    assert f"{box.project / name} {complaint}" in result.err


def test_service_is_restarted_with_the_guard_that_it_lost(box):
    service = Service(box)
    service.write({"tool.local.lua": GUARDS})
    service.do("-u")
    lose_mount(box, box.project / ".env")
    assert eventually(lambda: service.inspect()["RestartCount"] == 1)
    assert eventually(lambda: box.run(service.name, "cat", ".env").status == 0)
    assert box.output(service.name, "cat", ".env") == ""
    assert ".env lost its mask" in box.run("--logs", service.name).err


@pytest.mark.parametrize("name, attempt", [
    (".git/hooks", "echo planted >.git/hooks/pre-push"),
    (".git/hooks", "rm .git/hooks/pre-commit"),
    (".git/hooks", "cd .git/hooks; seq 1500 | xargs touch; echo planted >zz"),
    (".git/hooks", "rm -r .git/hooks; ln -s ../keys .git/hooks"),
    (".git/config", r"printf '[user]\nname = planted\n' >>.git/config"),
    (".git/config", "rm .git/config"),
    (".git", "cp -r .git mine; echo planted >>mine/config; mv .git old; ln -s mine .git")])
def test_gits_files_are_restored_if_the_run_changes_them_through_a_lost_mount(box, name, attempt):
    write(box.project / ".git/hooks/pre-commit", "true\n", 0o755)
    before = {key: text for key, text in git_files(box.project).items() if "." not in key}
    run = box.start("shell", "sh", "-ec", f"echo up; read go; {attempt}")
    run.expect_line("up")
    lose_mount(box, box.project / name)
    result = run.finish(b"\n")
    assert result.status == 125 and "restored ~/project/.git/" in result.err
    assert {key: text for key, text in git_files(box.project).items() if "." not in key} == before
    assert [path.name for path in (box.project / "keys").iterdir()] == ["a"]


def test_setting_in_a_config_that_the_run_replaces_through_a_lost_mount_is_taken_back(box):
    before = git_files(box.project)["config"]
    run = box.start("shell", "sh", "-ec", r"""echo up; read go
        (cat .git/config; printf '[alias]\nst = !x\n') >new; mv new .git/config""")
    run.expect_line("up")
    lose_mount(box, box.project / ".git/config")
    assert "alias.st was set" in run.finish(b"\n").err
    assert git_files(box.project)["config"] == before


def test_run_goes_on_without_a_default_mount_as_long_as_it_changes_nothing_there(box):
    run = box.start("shell", "sh", "-ec", "echo up; read go; git commit -q --allow-empty -m more")
    run.expect_line("up")
    lose_mount(box, box.project / ".git")
    result = run.finish(b"\n")
    assert (result.status, result.err) == (0, "")


def test_git_file_that_became_a_folder_is_restored(box):
    box.host("git worktree add -q linked")
    before = (box.project / "linked/.git").read_text()
    run = box.start("shell", "sh", "-ec", """echo up; read go; mkdir new; echo x >new/config
        rm linked/.git; mv new linked/.git""")
    run.expect_line("up")
    lose_mount(box, box.project / "linked/.git")
    assert run.finish(b"\n").status == 125
    assert (box.project / "linked/.git").read_text() == before
