"""Git in the box never takes a masked file for emptied, and the host's index shows no sign."""

import os

import pytest

from harness.box import write
from harness.guards import make_repository, write_files

# Where case is ignored, dbox refuses to mask a file whose name is not ASCII.
ODD = "a b/e[1].pem" if os.environ.get("ENGINE") == "vm" else "a b/é[1].pem"
MASKED = ("--set", f'mask = {{ "conf.env", "keys", "{ODD}", ".env", "private" }}')
TRACKED = "conf.env", "keys/a", "keys/deep/b", ODD
UNTRACKED = ".env", "private/a"
HOSTS_STATUS = " M conf.env\n?? .env\n?? private/\n"


@pytest.fixture(autouse=True)
def project(box):
    make_repository(box)
    write_files(box.project, *TRACKED, "a b/open", "docs/index", "docs/conf.env")
    box.host("git add .; git commit -qm second; git branch side")
    write_files(box.project, *UNTRACKED)
    write(box.project / "conf.env", "secret\n")


def inside(box, script, *flags, **options):
    result = box.run(*MASKED, *flags, "shell", "sh", "-ec", script, **options)
    assert result.status == 0 and "secret" not in result.out + result.err, result.err
    return result.out


def assert_host_is_untouched(box):
    assert box.host("git status --porcelain; git fsck --no-dangling") == HOSTS_STATUS
    assert {line[0] for line in box.host("git ls-files -v").splitlines()} == {"H"}
    assert "secret" not in box.host("git cat-file --batch-all-objects --batch | tr -cd a-z")
    assert (box.project / "conf.env").read_text() == "secret\n"


def test_git_without_the_wrapper_commits_them_as_emptied(box):
    inside(box, "/usr/bin/git add -A; /usr/bin/git commit -qm all")
    assert box.host("git show --name-status --format= -- .env conf.env keys") == (
        "A\t.env\nM\tconf.env\nD\tkeys/a\nD\tkeys/deep/b\n")


@pytest.mark.parametrize("commit", [
    "git commit -qam x", "git add -A; git commit -qm x", "git add -f .; git commit -qm x",
    "git add -u; git commit -qm x", "git commit -qm x .", "cd docs; git commit -qam x",
    "git stash -q; git diff --quiet; git stash pop -q; git commit -qam x",
    "git stash -qu; git stash pop -q; git commit -qam x",
    "git switch -q side; git commit -qam x; git switch -q main; git commit -q --allow-empty -m y;"
    "git rebase -q main side",
    "git read-tree HEAD; git commit -qam x",
    "export GIT_INDEX_FILE=/tmp/own; git read-tree HEAD; git add -A; git commit -qm x;"
    "unset GIT_INDEX_FILE; git reset -q"])
def test_commit_leaves_masked_files_alone(box, commit):
    inside(box, f"echo more >>file; echo more >>docs/index; echo more >>docs/conf.env; {commit}")
    assert box.host("git show --name-only --format=") == "docs/conf.env\ndocs/index\nfile\n"
    assert_host_is_untouched(box)


def test_worktree_is_clean_and_can_be_reset(box):
    assert inside(box, """git status --porcelain --ignored; git diff; git diff HEAD; git stash
        echo more >>file; git reset -q --hard; git checkout -q .; git clean -fdx
        ls /tmp | grep index || true
        """) == "No local changes to save\n"
    assert_host_is_untouched(box)


@pytest.mark.parametrize("setup", [
    "git update-index --index-version 4", "git config core.splitIndex true; git add file",
    "git config core.untrackedCache true; git status", "git sparse-checkout set keys docs 'a b'"])
def test_other_kinds_of_index(box, setup):
    box.host(setup)
    assert inside(box, "echo more >>file; touch new; git status --porcelain; git add -A;"
                       "git commit -qam x; git status --porcelain") == " M file\n?? new\n"
    assert box.host("git show --name-only --format=") == "file\nnew\n"
    assert_host_is_untouched(box)


def test_hook_sees_no_change_and_the_host_no_mark_meanwhile(box):
    write(box.project / ".git/hooks/pre-commit",
          "#!/bin/sh\ngit diff --cached --name-only; git diff --name-only; git add -A\n"
          "ls conf.env*; echo up; until [ -e .git/go ]; do sleep 0.05; done\n", 0o755)
    run = box.start(*MASKED, "shell", "sh", "-c", "echo >>file; git commit -qam x 2>&1")
    for line in "file", "conf.env", "up":
        run.expect_line(line)
    assert box.host("git ls-files -v conf.env; touch .git/go") == "H conf.env\n"
    assert run.finish().status == 0
    assert_host_is_untouched(box)


def test_mark_of_the_users_own_stays(box):
    box.host("git update-index --skip-worktree conf.env")
    inside(box, "echo more >>file; git commit -qam x")
    assert box.host("git ls-files -v conf.env keys/a") == "S conf.env\nH keys/a\n"


def test_linked_worktree_and_submodule(box):
    make_repository(box, box.home / "library")
    linked = box.home / "linked"
    box.host("""git worktree add -q ../linked; cd ../linked
        git submodule -q add ../library sub; git commit -qm sub""")
    commit = "git status --porcelain; git commit -qa --allow-empty -m x"
    assert inside(box, f"{commit}; cd sub; {commit}", "--set", 'mask = "sub/file"',
                  cwd=linked) == ""
    look = "git show --name-only --format=; git ls-files -v conf.env file"
    assert box.host(f"{look}; cd sub; {look}", cwd=linked) == "H conf.env\nH file\nH file\n"


@pytest.mark.parametrize("first", [(), MASKED], ids=["made before the mask", "made with it"])
def test_workspace(box, first):
    box.host("git checkout -q conf.env; rm -r .env private")
    box.output(*first, "-w", "w", "shell", "true")
    assert inside(box, "echo more >>file; git add -A; git commit -qam x; git status --porcelain;"
                       "git show --name-only --format=", "-w", "w") == "file\n"
    box.output("--apply", "w")
    assert box.host("git status --porcelain; git ls-files -v conf.env") == "H conf.env\n"
    assert box.host("cat conf.env file") == "content\ncontent\nmore\n"
