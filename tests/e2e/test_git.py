"""Git works in the container, whatever shape the checkout has."""

import pytest

from harness.box import write
from harness.guards import IDENTITY, UNPROTECTED, assert_guarded, make_repository

COMMIT = "git status; echo new >new; git add new; git commit -qm inside"
AT_WORK = {"mappings": "d:{cwd}:/work\n"}


def last_commit(box, folder):
    return box.host("git log -1 --format='%s %an'; git status --porcelain", cwd=folder)


def test_commits_and_branches_work_under_the_default_guards(box):
    make_repository(box)
    result = box.run("shell", "sh", "-ec", f"""
        git switch -qc topic; {COMMIT}; git tag one; echo more >>file; git stash -q; git stash drop
        git switch -q main; git merge -q topic; git branch -d topic; git gc -q""")
    assert result.status == 0 and "dbox:" not in result.err, result.err
    assert last_commit(box, box.project) == "inside Test\n"


@pytest.mark.parametrize("mappings", [{}, AT_WORK], ids=["same path", "other path"])
def test_linked_worktree_commits_without_seeing_the_main_checkout(box, mappings):
    main = make_repository(box, box.home / "main")
    box.host(f"git worktree add -q {box.project}; git worktree add -q ../other", cwd=main)
    box.tool(mappings)
    box.sh(f"{COMMIT}; test ! -e {main}/file", "t")
    assert last_commit(box, box.project) == "inside Test\n"


def test_worktrees_out_of_sight_survive_a_prune(box):
    make_repository(box)
    box.host("git worktree add -q ../other")
    box.run("shell", "git", "worktree", "prune")
    assert last_commit(box, box.home / "other") == "first Test\n"
    box.output("--set", "protect = nil", "shell", "git", "worktree", "prune")
    assert not (box.project / ".git/worktrees/other").exists()


@pytest.mark.parametrize("mappings", [{}, AT_WORK], ids=["same path", "other path"])
def test_submodule_as_the_current_directory(box, mappings):
    library = make_repository(box, box.home / "library")
    make_repository(box)
    box.host(f"git submodule -q add {library} deps/library")
    box.tool(mappings)
    box.sh(COMMIT, "t", cwd=box.project / "deps/library")
    assert last_commit(box, box.project / "deps/library") == "inside Test\n"


def test_repository_that_does_not_point_back_is_not_mounted(box):
    main = make_repository(box, box.home / "main")
    box.host("git worktree add -q ../own", cwd=main)
    look = ("shell", "test", "-e", f"{main}/.git/HEAD")
    assert box.run(*look, cwd=box.home / "own").status == 0
    write(box.project / "made/commondir", f"{main}/.git\n")
    write(box.project / "made/gitdir", f"{box.project}/.git\n")
    for named in (main / ".git", main / ".git/worktrees/own", "made"):
        write(box.project / ".git", f"gitdir: {named}\n")
        result = box.run(*look)
        assert result.status == 1 and "not mounting" in result.err


def test_identity_arrives_from_an_included_file_and_nothing_else_of_it(box):
    make_repository(box)
    write(box.home / ".gitconfig", f'[includeIf "gitdir:{box.project}/"]\npath = work.inc\n')
    write(box.home / "work.inc", '[user]\nname = "At \\"Work\\" Now"\nemail = w@example.test\n'
                                 "[github]\ntoken = private\n")
    assert "private" not in box.sh(f"{COMMIT}; git config --list")
    assert last_commit(box, box.project) == 'inside At "Work" Now\n'


def test_reftable_repository_works_under_the_guards(box):
    """It is made in a container, as this machine's git may be too old for it."""
    write(box.home / ".gitconfig", IDENTITY)
    box.output(*UNPROTECTED, "shell", "git", "init", "-q", "--ref-format=reftable")
    assert_guarded(box, ["git config core.fsmonitor false", "touch .git/hooks/new"],
                   still=["git commit --allow-empty -m inside", "git pack-refs", "git log"])


@pytest.mark.parametrize("mappings", [{}, AT_WORK], ids=["same path", "other path"])
def test_worktree_with_relative_paths_works_under_the_guards(box, mappings):
    main = make_repository(box, box.project / "main")
    box.output(*UNPROTECTED, "shell",
               *"git -C main worktree add -q --relative-paths ../linked".split())
    assert (box.project / "linked/.git").read_text() == "gitdir: ../main/.git/worktrees/linked\n"
    box.tool(mappings)
    assert_guarded(box, ["git config core.fsmonitor false", "echo >>.git",
                         "touch $(git rev-parse --git-path hooks)/new"],
                   still=["git commit --allow-empty -m inside", f"test ! -e {main}/file"],
                   tool="t", cwd=box.project / "linked")
    assert box.sh("git -C main log -1 --format=%s linked") == "inside\n"
