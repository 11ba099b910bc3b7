"""Guards let git finish what it begins, and say what they refuse."""

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.waiting import eventually

HOOK = "#!/bin/sh\necho first >&2\n"
CLEAN = "git status --porcelain"


@pytest.fixture
def husky(box):
    """A repository whose branch `next` changes a tracked hook and the project's file."""
    make_repository(box)
    write(box.project / ".husky/pre-commit", HOOK, 0o755)
    write(box.project / ".dbox.lua", "env.A = 1\n")
    box.host("""git add -A; git commit -qm guards; git switch -qc next
                echo 'echo second >&2' >>.husky/pre-commit; echo 'env.A = 2' >.dbox.lua
                git commit -qam next; git switch -q main; git config core.hooksPath .husky
                d --allow""")
    return box.project / ".husky/pre-commit"


@pytest.fixture
def remote(box):
    make_repository(box)
    box.host("git init -q --bare ~/remote; git remote add origin ~/remote")
    box.write({"shell/mappings": f"d:~/remote:{box.home}/remote\n"})


@pytest.mark.parametrize("command", ["merge next", "switch next", "rebase next"])
def test_change_to_a_tracked_hook_and_the_projects_file_completes(box, husky, command):
    result = box.run("shell", "sh", "-ec", f"git {command} >&2; {CLEAN}")
    assert (result.status, result.out) == (0, ""), result.err
    assert box.host(CLEAN) == "" and "second" in husky.read_text()
    assert "was changed by a run" in box.refusal("shell", "true")


def test_hook_that_a_run_wrote_does_not_reach_the_host_even_if_it_commits_it(box, husky):
    result = box.run("shell", "sh", "-ec", """echo 'echo planted' >>.husky/pre-commit
        echo new >.husky/post-merge; git add -A; git commit -qnm planted""")
    assert result.status == 0 and ".husky/pre-commit" in result.err
    assert husky.read_text() == HOOK and not husky.with_name("post-merge").exists()
    box.output("--redo")
    assert "planted" in husky.read_text() and husky.with_name("post-merge").exists()


def test_hook_that_a_run_wrote_reaches_the_host_only_after_a_yes_and_is_undone_with_it(box, husky):
    terminal = box.terminal("shell", "sh", "-c", "echo 'echo planted' >>.husky/pre-commit")
    terminal.expect_exact("[y/N]")
    assert husky.read_text() == HOOK
    terminal.sendline("y")
    assert terminal.finish() == 0 and "planted" in husky.read_text()
    box.output("--undo")
    assert husky.read_text() == HOOK


def test_projects_file_that_a_run_removed_or_put_back_to_older_bytes_is_asked_about(box, husky):
    box.host("git switch -q next; d --allow")
    box.sh("git checkout -q main .dbox.lua")
    assert "was changed by a run" in box.refusal("shell", "true")
    box.output("--allow")
    box.sh("rm .dbox.lua")
    assert "was removed by a run" in box.refusal("shell", "true")


@pytest.mark.parametrize("command", ["merge next", "switch next", "rebase next", "cherry-pick next",
                                     "reset --hard next"])
def test_command_that_would_meet_the_users_own_guard_changes_nothing(box, husky, command):
    before = box.host(f"git rev-parse HEAD; {CLEAN}")
    result = box.run("--set", 'protect = ".husky"', "shell", "git", *command.split())
    assert result.status == 1 and ".husky/pre-commit, which is read-only" in result.err
    assert "ask the user" in result.err and box.host(f"git rev-parse HEAD; {CLEAN}") == before


def test_worktree_in_the_project_is_removed_whole_or_not_touched(box):
    make_repository(box)
    box.host("git worktree add -q w")
    result = box.run("shell", "git", "worktree", "remove", "w")
    assert result.status == 1 and "was not touched" in result.err
    assert box.host(CLEAN, cwd=box.project / "w") == ""
    box.sh("git worktree add -q own; git worktree remove own")
    assert not (box.project / "own").exists()


def test_upstream_works_in_the_run_and_is_recorded(box, remote):
    result = box.run("shell", "sh", "-ec", """git switch -qc new; git push -qu origin new
        git commit -q --allow-empty -m more; git push -q; git pull -q""")
    assert (result.status, result.err) == (0, "")
    assert box.host("git rev-parse --abbrev-ref @{u}") == "origin/new\n"


@pytest.mark.parametrize("command, key", [
    ("config core.hooksPath .husky/_", "core.hookspath"), ("remote add up ext::sh", "remote.up.")])
def test_other_settings_are_refused_in_plain_words_and_listed_at_the_end(box, remote, command, key):
    before = (box.project / ".git/config").read_text()
    result = box.run("shell", "git", *command.split())
    assert result.status != 0 and f"dbox: {key}" in result.err and "ask the user" in result.err
    assert f"not recorded in ~/project/.git/config: {key}" in result.err
    assert (box.project / ".git/config").read_text() == before


def test_copy_of_the_config_gives_the_host_no_program_and_no_address(box, remote):
    before = (box.project / ".git/config").read_text()
    box.sh("""printf '[core]\\nfsmonitor = x\\n[branch "main"]\\nremote = ext::x\\n# changed\\n' \\
              >>/run/dbox/git-config; git config core.fsmonitor""")
    assert (box.project / ".git/config").read_text() == before


def test_run_is_stopped_if_it_plants_a_program_in_a_config_that_the_host_has_replaced(box, remote):
    run = box.start("shell", "sh", "-c", """echo up; read go
        git config core.fsmonitor x || git config branch.main.pushRemote a:b || echo refused
        read go
        printf '[core]\\nfsmonitor = x\\n' >>.git/config; sleep 1000""")
    run.expect_line("up")
    box.host("git push -qu origin main")
    run.stdin.write(b"\n")
    run.expect_line("refused")
    assert eventually(lambda: any("origin" in path.read_text() and "merge" in path.read_text()
                                  for path in box.state.glob("runs/*/backups/" + "?" * 16)
                                  if path.is_file()))
    result = run.finish(b"\n")
    assert result.status == 125 and "core.fsmonitor was set" in result.err
    assert box.host("git config core.fsmonitor || git config branch.main.remote") == "origin\n"


def test_hook_that_one_run_committed_is_not_taken_from_the_next(box, husky):
    box.sh("""git switch -qc wip; echo planted >.husky/post-merge; git add -A; git commit -qnm wip
              git switch -q main""")
    result = box.run("shell", "git", "merge", "wip")
    assert ".husky/post-merge" in result.err and not husky.with_name("post-merge").exists()


@pytest.mark.parametrize("change", [
    "cp pre-commit twin", "git mv pre-commit pre-push", "chmod -x pre-commit",
    "ln -s pre-commit l"])
def test_every_kind_of_change_to_hooks_is_merged(box, husky, change):
    box.host(f"git switch -qc kind; {change}; git add -A; git commit -qnm kind; git switch -q main",
             cwd=husky.parent)
    assert box.run("shell", "git", "merge", "-q", "kind").err == ""
    assert box.host(CLEAN) == ""


def test_hook_that_the_host_pulls_during_a_run_arrives_in_the_box(box, husky):
    run = box.start("shell", "sh", "-c", f"""echo up
        until grep -q second .husky/pre-commit; do sleep 0.1; done; {CLEAN} .husky""")
    run.expect_line("up")
    box.host("git checkout -q next .husky; git commit -qnm pulled")
    assert run.finish().out == ""


def test_script_that_a_hook_links_to_is_switched_but_not_removed(box):
    make_repository(box)
    box.host("""for word in one two; do
            git switch -qc $word; echo $word >script; git add script; git commit -qm $word
        done; ln -s ../../script .git/hooks/pre-push""")
    assert box.sh("git switch -q one; cat script") == "one\n"
    assert "would remove script" in box.run("shell", "git", "switch", "main").err
    assert box.host(f"{CLEAN}; cat script") == "one\n"


def test_git_does_not_empty_a_file_that_is_mounted_into_the_project(box):
    make_repository(box)
    mounted = write(box.home / "dev.env", "A=1\n")
    box.run("-m", f"f:{mounted}:{box.project}/.env", "shell", "git", "clean", "-fdx")
    assert mounted.read_text() == "A=1\n"


@pytest.mark.parametrize("command", ["rm lib", "submodule deinit -f lib", "clean -ffdx",
                                     "switch --recurse-submodules bare", "remote remove origin"])
def test_removal_that_would_stop_half_way_is_refused_first(box, remote, command):
    library = make_repository(box, box.home / "library")
    box.host(f"""git branch bare; git submodule -q add {library} lib; git commit -qm lib
                 git push -qu origin main; git worktree add -q w""")
    state = f"{CLEAN}; ls lib w; git for-each-ref; git config --local --list"
    before = box.host(state)
    result = box.run("shell", "git", *command.split())
    assert result.status == 1 and "ask the user" in result.err and box.host(state) == before


def test_only_what_a_command_would_write_counts_against_it(box, husky):
    protected = ("--set", 'protect = ".husky"', "shell", "git")
    box.host("git switch -q next; d --allow")
    assert "nothing was changed" in box.run(*protected, "rebase", "-f", "main").err
    box.output(*protected, "rebase", "main")
    box.output(*protected, "checkout", "main", "file")


def test_typo_in_the_config_that_the_user_then_mends_changes_nothing(box):
    make_repository(box)
    box.host("git config alias.st status")
    config = box.project / ".git/config"
    good = config.read_text()
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    write(box.project / "draft", good + "[broken").rename(config)
    assert eventually(lambda: list(box.state.glob("runs/*/backups/draft")))
    write(box.project / "draft", good + "[user]\nname = Mended\n").rename(config)
    assert run.finish().status == 0 and "Mended" in config.read_text()
