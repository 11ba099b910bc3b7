"""Subfolders, projects.lua, -m PATH, and approvals that are asked for once."""

import json

import pytest

from harness.box import write
from harness.guards import make_repository

ROOT = ("shell", "git", "rev-parse", "--show-toplevel")


@pytest.fixture
def subfolder(box):
    make_repository(box)
    return write(box.project / "packages/web/page", "").parent


def test_subfolder_alone_is_mounted_without_a_terminal_unless_repository_is_set(box, subfolder):
    assert box.run(*ROOT, cwd=subfolder).status == 128
    assert box.output("--set", "repository = true", "shell", "sh", "-ec",
                      "pwd; cat ../../file; ! touch ../../.git/hooks/x",
                      cwd=subfolder) == f"{subfolder}\ncontent\n"


@pytest.mark.parametrize("answer, status", [("", 0), ("n", 128)])
def test_a_terminal_is_asked_once_for_each_repository(box, subfolder, answer, status):
    terminal = box.terminal(*ROOT, cwd=subfolder)
    terminal.expect_exact("[Y/n]")
    terminal.sendline(answer)
    assert terminal.finish() == status
    again = box.terminal(*ROOT, cwd=subfolder.parent)
    assert again.finish() == status and "[Y/n]" not in again.transcript


def test_projects_lua_applies_under_a_folder_and_above_the_projects_file(box, subfolder):
    write(box.project / ".dbox.lua", 'env.WHO = "project"')
    box.output("--allow")
    box.write({"projects.lua": 'if dbox.under "~/project/packages" then\n'
                               '    env.WHO = secret { env = "HOME" }\nend\n'
                               'if dbox.under "~/proj" then env.WHO = "wrong" end'})
    assert box.sh("echo $WHO") == "project\n"
    assert box.sh("echo $WHO", cwd=subfolder) == f"{box.home}\n"
    shown = json.loads(box.output("--show", "--json", "shell", cwd=subfolder))
    assert [(e["layer"], e["line"]) for e in shown["settings"]["env"] if e["key"] == "WHO"] \
        == [("projects", 2)]


def test_local_file_in_a_project_is_not_read_and_points_to_projects_lua(box):
    write(box.project / ".dbox.local.lua", "env.A = 1")
    result = box.run("shell", "sh", "-c", "echo ${A-unset}")
    assert result.out == "unset\n" and "projects.lua" in result.err


def test_a_path_is_mounted_at_its_own_place(box):
    file = write(box.home / "other: place/file", "text\n")
    assert box.output("-m", "../other: place", "shell", "sh", "-c", 'echo more >>"$0"', file) == ""
    result = box.run("-m", f"{file}:ro", "shell", "sh", "-c", 'cat "$0"; echo >>"$0"', file)
    assert result.out == "text\nmore\n" and "Read-only" in result.err
    assert "there is no" in box.refusal("-m", "missing", "shell")
    assert not (box.project / "missing").exists()


@pytest.mark.parametrize("answer, status", [("y", 0), ("", 125)])
def test_new_file_is_shown_and_asked_about_in_place(box, answer, status):
    write(box.project / ".dbox.lua", 'env.WORD = "approved"')
    terminal = box.terminal("shell", "sh", "-c", 'test "$WORD" = approved')
    terminal.expect_exact('env.WORD = "approved"')
    terminal.expect_exact("[y/N]")
    terminal.sendline(answer)
    assert terminal.finish() == status
    assert box.run("shell", "true").status == status


def test_approved_bytes_stay_approved_on_any_branch_and_in_any_worktree(box):
    make_repository(box)
    box.host("""for word in one two; do
            git switch -qc $word; echo "env.WORD = '$word'" >.dbox.lua
            git add -A; git commit -qm $word; d --allow
        done
        git worktree add -q ~/linked main; git switch -q one; git -C ~/linked switch -q two""")
    assert box.sh("echo $WORD") == "one\n"
    assert box.sh("echo $WORD", cwd=box.home / "linked") == "two\n"
    stranger = write(box.home / "stranger/.dbox.lua", "env.WORD = 'one'\n").parent
    write(stranger / ".git", (box.home / "linked/.git").read_text())
    assert "not allowed yet" in box.refusal("shell", "true", cwd=stranger)


def test_projects_file_never_stops_a_tool_that_does_not_mount_the_project(box):
    box.tool({"mappings": ""})
    write(box.project / ".dbox.lua", 'env.A = 1; pre_exec.setup = "./setup"; workdir = "src"')
    assert box.sh("echo ${A-unset}", tool="t") == "unset\n"
    box.output("--allow")
    assert box.sh("echo $A $PWD", tool="t") == "1 /home/devuser\n"
