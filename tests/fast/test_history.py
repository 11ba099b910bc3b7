"""The history's entries, what a snapshot holds, and what an undo leaves alone."""

import os
import signal
import subprocess

import pytest

from harness.box import write
from harness.waiting import eventually
from harness.work import (KINDS, LOG, history, in_workspace, files_of, listing, make_old,
                          project_of_kind, state, stored_bytes, used_project)

UNGUARDED = ("--set", "protect = nil")


@pytest.fixture
def project(box):
    return used_project(box)


def told(box, *words, status=0):
    result = box.run(*words)
    assert result.status == status, result.err
    return result.err


def test_history_lists_runs_the_users_edits_and_undos_newest_first(box, project):
    box.script("echo 1 >one")
    box.host("echo mine >mine")
    box.script("echo 2 >two; echo 3 >three")
    box.output("--undo")
    rows = [line.split("  ") for line in box.output("--history").splitlines()]
    rows = [[cell.strip() for cell in row if cell] for row in rows]
    first, second = (entry["names"][0] for entry in history(box)[:0:-2])
    assert rows == [["@4", "just now", "undo of @3", "2 files"],
                    ["@3", "just now", second, "2 files, undone"],
                    ["@2", "just now", "you", "1 file"], ["@1", "just now", first, "1 file"]]
    assert [box.output("--diff", what, "--name-status") for what in ("@2", first, "@", "@4")] == \
        ["A\tmine\n", "A\tone\n", "A\tone\n", "D\tthree\nD\ttwo\n"]
    assert box.output("--complete", "bash", "--undo", "@").split() == "@ @4 @3 @2 @1".split()
    assert "undone already" in box.refusal("--undo", "@3")
    assert "no @9" in box.refusal("--undo", "@9") and "put --" in box.refusal("--undo", "mine")


def test_earlier_entry_is_undone_by_its_name_and_merged_with_later_edits(box, project):
    box.script("sed -i s/^3$/three/ src/list")
    box.script("sed -i s/^15$/fifteen/ src/list")
    box.host("sed -i s/^28$/mine/ src/list")
    box.output("--undo", history(box)[-1]["names"][0])
    assert box.host("grep [a-z] src/list") == "fifteen\nmine\n"


def test_paths_are_undone_alone_and_then_the_rest(box, project):
    before = state(box)
    box.script("echo x >>file; rm -r src; touch new; git commit -qam all")
    box.output("--undo", "@", "--", "../file", "../src/deep", cwd=project / "empty")
    assert box.host("cat file src/*/*; ls new; git log -1 --format=%s") == \
        "content\ndeep\nunstaged\nnew\nall\n"
    assert "did not change run" in box.refusal("--undo", "--", "run")
    assert "not among" in box.refusal("--undo", "--", "/etc")
    box.output("--undo")
    assert state(box) == before


def test_workspace_has_a_history_of_its_own(box, project):
    in_workspace(box, "echo 1 >n; git add n; git commit -qm one n")
    in_workspace(box, "echo 2 >n; git commit -qm two n")
    before = state(box)
    assert len(history(box, "w")) == 2 and history(box) == []
    assert "-1\n+2\n" in box.output("--diff", history(box, "w")[0]["names"][0])
    assert "`d -w w --redo`" in told(box, "--undo", "-w", "w")
    assert (files_of(box) / "n").read_text() == "1\n" and state(box) == before
    box.host("d -w w --redo; d -w w --undo; d --apply w")
    assert box.host("git log -1 --format=%s; cat n") == "one\n1\n"


def test_undo_and_diff_name_the_refs(box, project):
    old = box.host("git rev-parse --short=7 HEAD").strip()
    box.script("git commit -qam all; git branch -qD topic; git stash drop -q; rm untracked")
    new = box.host("git rev-parse --short=7 HEAD").strip()
    assert f"refs/heads/main: {old} -> {new}\n" in box.output("--diff")
    message = told(box, "--undo")
    for line in ["A untracked", f"refs/heads/main: {new} -> {old}",
                 f"refs/heads/topic: none -> {old}", "refs/stash: 0 stashed -> 1 stashed"]:
        assert f"  {line}\n" in message


@pytest.mark.parametrize("kind", KINDS)
def test_git_state_of_every_kind_of_repository_comes_back(plain_box, kind):
    box = plain_box
    project_of_kind(box, kind)
    box.host("""echo s >>file; git stash -q; echo t >>file; git stash -q; git branch x; git tag v
        touch intent; git add -N intent; git update-index --assume-unchanged a/list""")
    before = state(box)
    box.script("""git update-index --no-assume-unchanged a/list; echo run >>a/list; git add -A
        git commit -qm run; git stash drop -q 'stash@{1}'; git branch -qD x; git switch -qc x/y
        git tag -d v; git stash clear; git reflog expire --expire=now --all
        git gc -q --prune=now; rm -rf $(git rev-parse --git-path lfs/objects)""")
    after = state(box)
    box.output("--undo")
    assert state(box) == before
    box.output("--redo")
    assert state(box)[0] == after[0] and state(box)[1].split("\n")[:6] == after[1].split("\n")[:6]


@pytest.mark.parametrize("script", [
    "rm -rf .git/objects/pack", "rm -rf .git", "rm -rf .git/refs .git/packed-refs .git/index",
    "find . -type f -exec sed -i s/e/3/g {} +", "chmod -R a-w .git; chmod 0 .git/objects/pack/*"])
def test_damage_to_the_repository_is_undone(box, project, script):
    box.script("echo earlier >earlier")
    box.host("git gc -q; git commit -qm loose")
    box.leave_root()
    before = state(box)
    box.script(script, *UNGUARDED)
    assert "undid" in told(box, "--undo")
    assert state(box)[1] == before[1] and state(box) == before


def test_ignored_files_come_back(box, project):
    write(project / ".git/info/exclude", "*.db\ndata/\n")
    write(project / "dev.db", os.urandom(3 << 20))
    write(project / "data/notes", "only here")
    before = state(box)
    for script in "git clean -qfdx", ": >dev.db", "mv data/notes notes":
        box.script(script)
        box.output("--undo")
        assert state(box) == before


def test_large_ignored_file_costs_no_copy_and_a_rewrite_of_it_is_named(box, project):
    large = write(project / "weights.big", b"weights!" * (9 << 20))
    box.script("rm weights.big")
    box.output("--undo")
    assert large.stat().st_size == 72 << 20 and stored_bytes(box) < 5 << 20
    box.script("echo more >>weights.big; rm file")
    result = box.run("--undo")
    is_reflinked = large.stat().st_nlink == 1
    assert (result.status, "weights.big" in result.err, large.stat().st_size - (72 << 20)) == \
        ((0, True, 0) if is_reflinked else (1, True, 5))
    assert (project / "file").exists()


def test_huge_sparse_file_is_undone_and_the_next_run_recorded(box, project):
    box.script("truncate -s 5G huge")
    assert "Binary files" in box.output("--diff")
    box.output("--undo")
    assert not (project / "huge").exists()
    box.host("d --redo")
    box.script("rm file")
    box.output("--undo")
    assert (project / "huge").stat().st_size == 5 << 30 and (project / "file").exists()


def test_skipped_folders_that_a_run_changed_are_named_in_one_line(box, project):
    box.host("""mkdir -p .venv/lib/python3/site-packages node_modules/mocha target idle/node_modules
        echo '*' >.venv/.gitignore; touch target/CACHEDIR.TAG
        printf '__pycache__\ntarget\n' >>.git/info/exclude""")
    box.script("""touch .venv/lib/python3/site-packages/new target/new; rm -r node_modules/mocha
        for n in $(seq 300); do mkdir -p src/$n/__pycache__; done; rm file""")
    [line] = [line for line in told(box, "--undo").splitlines() if "rebuild" in line]
    assert line.endswith(": .venv, __pycache__ (300), node_modules, target")


def test_skip_is_for_ignored_folders_alone_and_a_run_cannot_hide_in_it(box, project):
    box.host("mkdir venv dist; echo code >venv/a; echo built >dist/a; echo dist >>.gitignore")
    before = state(box)
    box.script("""rm venv/a dist/a; touch src/CACHEDIR.TAG; git rm -qrf --cached src
        echo src >>.gitignore; rm src/list""")
    box.output("--undo")
    assert state(box) == before
    box.script("rm dist/a", "--set", 'snapshot_skip = "dist"')
    assert "rebuild dist" in box.refusal("--undo")


@pytest.mark.parametrize("script, flags, cause", [
    ("rm -r node_modules", (), "rebuild node_modules"),
    ("touch unseen", ("--set", "snapshot = false"), "was not recorded")])
def test_undo_does_not_pass_over_a_run_that_it_cannot_take_back(box, project, script, flags, cause):
    box.script("touch one")
    box.script("touch two")
    box.script(script, *flags)
    for _ in "12":
        message = box.refusal("--undo")
        assert cause in message and "d --undo @2" in message and (project / "two").exists()
    box.host("d --undo @2; d --undo; test ! -e one -a ! -e two")


def test_what_the_user_sets_up_during_a_run_stays_and_no_ref_goes_unnamed(box, project):
    box.host("git worktree add -q -b other ~/other")
    run = box.start_script("rm file; echo up; read go", "--set", 'mask = ".env"')
    run.expect_line("up")
    box.host("""git remote add up /up; echo true >.git/hooks/pre-push; echo MORE=1 >>.env
        cd ~/other; git commit -q --allow-empty -m other; git branch side; git tag t
        echo s >file; git stash -q""")
    run.finish(b"\n")
    message = told(box, "--undo")
    assert all(name in message for name in ("heads/other stays", "heads/side", "tags/t", "stash"))
    assert box.host("git remote; cat file .git/hooks/pre-push .env; git log -1 --format=%s other") \
        == "up\ncontent\ntrue\nKEY=1\nMORE=1\nother\n"


def test_what_the_user_does_after_a_run_was_killed_stays(box, project):
    run = box.start_script("rm run; echo x >made; echo up; read go")
    run.expect_line("up")
    [reserve] = box.state.glob("projects/*/reserve")
    assert eventually(lambda: reserve.stat().st_mtime > (project / "made").stat().st_mtime)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    box.host("sleep 0.4; echo mine >>file; git commit -qm mine file")
    box.output("--undo")
    assert box.host("git log -1 --format=%s; cat file run") == "mine\ncontent\nmine\n#!/bin/sh\n"
    assert not (project / "made").exists()


def test_forced_undo_is_reversed_by_redo(box, project):
    box.script("echo run >>file")
    box.host("echo mine >>file")
    before = state(box)
    box.host("d --undo --force; test $(cat file) = content; d --redo")
    assert state(box) == before


def test_each_message_names_the_command_that_reverses_it(box, project):
    box.script("touch a")
    box.output("--undo")
    box.script("touch b")
    for verb in "--redo", "--undo", "--undo", "--redo", "--redo":
        before = state(box)
        reverser = told(box, verb).split("`")[1]
        after = state(box)
        box.host(reverser)
        assert state(box) == before != after
        box.output(verb)
        assert state(box) == after


def test_undo_of_an_old_entry_can_be_redone_after_that_has_expired(box, project):
    box.script("echo run >new")
    make_old(box, 31)
    box.output("--undo")
    box.tidy()
    assert [entry["kind"] for entry in history(box)] == ["undo"]
    box.output("--redo")
    assert (project / "new").read_text() == "run\n"


def test_twenty_runs_are_kept_and_then_their_bytes_go(plain_box):
    box = plain_box
    write(box.project / "file", os.urandom(1 << 20))
    for number in range(22):
        box.script(f"echo {number} >file")
    assert len(listing(box, "undo")) == 20 and stored_bytes(box) > 1 << 20
    box.tidy()
    assert stored_bytes(box) < 20_000
    box.host("for n in $(seq 20); do d --undo; done; test $(cat file) = 1")
    make_old(box, 31)
    box.tidy()
    assert history(box) == [] and not list(box.state.glob("stores/*/blobs/*"))


def test_repacking_and_more_worktrees_add_no_copy(box):
    project_of_kind(box, "plain")
    write(box.project / "large", os.urandom(4 << 20))
    box.host("git add -A; git commit -qm large")
    for number in range(4):
        box.script(f"echo {number} >file; git commit -qam {number}")
        box.host(f"git gc -q; git worktree add -q ~/tree{number}")
        box.script("touch new", cwd=box.home / f"tree{number}")
    assert 4 << 20 < stored_bytes(box) < 4.5 * (1 << 20)
    box.tidy()
    box.script("rm -rf .git large", *UNGUARDED)
    box.output("--undo")
    assert box.host(f"git fsck --no-dangling; {LOG}") == "3 2 1 0 large second first\n"


def test_second_command_says_what_it_waits_for(box, project):
    box.script("true")
    [store] = box.state.glob("stores/*")
    write(store / "doing", "recording the project: 5 files")
    holder = box.launch(type(box.programs[-1]), ["flock", store, "sh", "-c", "echo held; read go"])
    holder.expect_line("held")
    terminal = box.terminal("--undo")
    terminal.expect("waiting for another dbox, which is recording the project: 5 files")
    holder.finish(b"\n")
    assert terminal.finish() == 125


def test_skipped_folder_that_has_become_tracked_is_held_from_the_next_run(box, project):
    box.script("touch first")
    box.script(": >.gitignore; git add -A; git commit -qm track")
    box.script("echo bad >node_modules/module")
    box.output("--undo")
    assert (project / "node_modules/module").read_text() == "large\n"


def test_branch_that_the_user_has_switched_to_stays(box, project):
    box.script("git branch new")
    box.host("git switch -q new")
    assert "heads/new stays" in told(box, "--undo")
    assert box.host("git log -1 --format=%s new") == "second\n"


@pytest.mark.parametrize("then, cause", [
    ("git branch -qD main", "which is gone"), ("git worktree add -q ~/other main", "another")])
def test_head_does_not_go_back_to_a_branch_that_it_cannot_be_on(box, project, then, cause):
    box.script("git switch -q topic")
    box.host(then)
    assert cause in box.refusal("--undo")
    box.output("--undo", "--force")
    assert box.host("git branch --show-current; git log -1 --format=%s") == "main\nsecond\n"


def test_sparse_file_that_git_does_not_ignore_is_copied(box, project):
    os.truncate(write(project / "disk", "start"), 65 << 20)
    box.script("echo rewritten | dd of=disk conv=notrunc status=none")
    box.output("--undo")
    assert box.host("head -c 6 disk") == "start\0"


def test_linked_file_that_was_moved_and_rewritten_is_not_removed(box, project):
    write(project / "old.big", b"weights!" * (9 << 20))
    box.script("mv old.big new.big; echo more >>new.big")
    status = box.run("--undo").status
    assert (status, [path.name for path in project.glob("???.big")]) in \
        [(0, ["old.big"]), (1, ["new.big"])], "with a reflink, or with a hard link"


def test_only_ignored_files_use_up_the_room_for_copies(box, plain_installation, project):
    box.use(plain_installation)
    box.host("mkdir z; yes | head -c 1030M >unignored; yes | head -c 1M >z/db.big")
    box.script("echo rewritten >z/db.big")
    box.output("--undo")
    assert (project / "z/db.big").stat().st_size == 1 << 20


def test_run_beside_an_open_shell_is_undone_to_what_it_found(box, project):
    shell = box.start_script("echo up; read go")
    shell.expect_line("up")
    box.host("echo a day of work >notes")
    box.script("rm notes")
    shell.finish(b"\n")
    assert [len(entry["names"]) for entry in history(box)] == [2, 1]
    box.output("--undo")
    assert (project / "notes").read_text() == "a day of work\n"
    box.output("--undo")
    assert not (project / "notes").exists()


def test_run_is_shown_undone_and_kept_whole_however_many_ran_beside_it(plain_box):
    box = plain_box
    long = box.start_script("touch first; echo up; read go; touch last")
    long.expect_line("up")
    for number in range(21):
        box.script(f"echo {number} >count")
    long.finish(b"\n")
    assert box.output("--diff", "--name-only") == "count\nfirst\nlast\n"
    box.output("--undo")
    assert not list(box.project.iterdir()) and all(entry["undone"] for entry in history(box)[1:])
    box.output("--redo")
    assert box.host("ls; cat count") == "count\nfirst\nlast\n20\n"


def test_linked_file_that_has_become_tracked_is_copied(box, plain_installation, project):
    box.use(plain_installation)
    write(project / "data.big", b"weights!" * (9 << 20))
    box.script("sleep 0.1; touch first")
    box.script(": >.gitignore")
    box.script("echo rewritten >data.big")
    box.output("--undo")
    assert (project / "data.big").stat().st_size == 72 << 20


@pytest.mark.parametrize("closed", [".", ".git/refs", "-R .git"])
def test_folders_that_a_run_has_closed_are_open_after_an_undo(box, project, closed):
    box.leave_root()
    box.script(f"echo more >>file; git commit -qm more file; chmod a-w {closed}", *UNGUARDED)
    box.output("--undo")
    assert box.host("touch new; git commit -qam next; git log --format=%s; cat file") == \
        "next\nsecond\nfirst\ncontent\n"


def test_git_gc_on_both_sides_is_no_conflict(box, project):
    box.script("git commit -qam more; git gc -q")
    box.host("git tag later HEAD~; git gc -q")
    box.output("--undo")
    assert box.host("git log -1 --format=%s") == "second\n"


def test_prune_spares_the_history_of_a_renamed_project(box, project):
    box.script("rm file")
    renamed = project.rename(project.with_name("renamed"))
    subprocess.run([box.host_run, "--prune"], env=box.env, cwd=box.home, check=True)
    box.output("--undo", cwd=renamed)
    assert (renamed / "file").exists()
