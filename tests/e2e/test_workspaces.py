"""What a container sees of a workspace, and that its work can be applied."""

import pytest

from harness.box import write
from harness.guards import IDENTITY, make_repository
from harness.work import (COMMIT, LOG, files_of, in_workspace, listing, state, used_project,
                          write_lua)


@pytest.fixture
def project(box):
    return used_project(box)


def test_workspace_is_the_project_at_its_own_path_and_changes_nothing_of_it(box, project):
    write(project / ".worktreeinclude", "node_modules/module\n*.key\n")
    write(project / "tracked.key", "secret")
    box.host("git add tracked.key; git remote add origin /nowhere")
    write_lua(box, 'mask = "*.key"')
    look = "pwd; git status -s; git branch; git stash list; git remote; cat link untracked node_*/*"
    before, native = state(box), box.host(look)
    assert in_workspace(box, look) == native
    assert in_workspace(box, """ls .env a.big tracked.key 2>/dev/null || echo $DBOX_WORKSPACE
        git remote add up /up; touch .git/hooks/pre-push; ! touch /run/dbox/borrowed/x
        find . -mindepth 1 -delete""") == "w\n"
    assert state(box) == before and listing(box, "undo") == []


def test_new_is_set_until_a_run_gets_past_its_pre_hooks_and_caches_are_shared(box, project):
    box.sh("echo cached >~/.npm/file")
    assert box.run("-w", "w", "--set", 'pre_exec.a = "exit 3"', "shell", "true").status == 3
    script = "echo ${DBOX_WORKSPACE_NEW-no} $(cat ~/.npm/file)"
    assert [in_workspace(box, script) for _ in "12"] == ["1 cached\n", "no cached\n"]


def test_commits_come_as_commits_the_rest_uncommitted_and_only_once(box, project):
    tip = in_workspace(box, f"{COMMIT}; echo new >new; echo junk >x.big; git rev-parse HEAD")
    assert box.output("--diff", "w", "--", "--name-only") == "new\nsrc/list\n"
    assert listing(box, "workspaces")[0]["files_changed"] == 2
    assert "not applied" in box.refusal("--drop", "w", "--yes")
    box.output("--prune")
    box.output("--apply", "w")
    assert box.host("git rev-parse HEAD") == tip and box.output("--diff", "w") == ""
    assert box.host(LOG) == "three second first\nM  gone\n M src/deep/file\n?? new\n?? untracked\n"
    in_workspace(box, "git add new; git commit -qm new new")
    for _ in range(2):
        box.output("--apply", "w")
    assert box.host(LOG) == "new three second first\nM  gone\n M src/deep/file\n?? untracked\n"
    assert "x.big" in box.refusal("--drop", "w")
    in_workspace(box, "rm x.big")
    box.output("--drop", "w")
    assert listing(box, "workspaces") == []


def test_users_own_guards_hold_in_a_workspace(box, project):
    write_lua(box, 'protect = "src"')
    assert "Read-only" in box.run("-w", "w", "shell", "touch", "src/x").err


def test_nothing_that_the_tool_configures_runs_on_the_host(box, project):
    ran = box.root / "ran"
    in_workspace(box, f"""{COMMIT}; echo '* filter=x diff=x merge=x' >.gitattributes; echo x >>file
        git init -q inner; echo inner >inner/file
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv merge.x.driver \\
                core.pager uploadpack.packObjectsHook core.alternateRefsCommand; do
            git config $key 'touch {ran}'; git -C inner config $key 'touch {ran}'
        done
        printf '#!/bin/sh\\ntouch {ran}' >.git/hooks/reference-transaction
        chmod +x .git/hooks/*""")
    box.host("git commit -qm moved; d --diff w; d --apply w; git status; git -C inner status")
    assert not ran.exists() and (project / "inner/file").exists()
    assert not (project / "inner/.git").exists()


SHAPES = {
    "no commit yet": "git init -q",
    "detached": "git clone -q ~/origin .; git switch -q --detach",
    "shallow": "git clone -q --depth 1 file://$HOME/origin .",
    "partial": "git -C ~/origin config uploadpack.allowFilter true;"
               "git clone -q --filter=blob:none file://$HOME/origin .",
    "sparse": "git clone -q --sparse ~/origin .",
    "linked": "git -C ~/origin worktree add -q $PWD",
    "submodules": "git init -q; git submodule -q add ~/origin lib; git commit -qm lib",
    "lfs": "git lfs install; git init -q; git lfs track new; git add -A; git commit -qm lfs",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_repository_works(box, shape):
    origin = make_repository(box, box.home / "origin")
    box.host("mkdir dir; seq 3 >dir/a; git add dir; git commit -qm dir", cwd=origin)
    box.host(SHAPES[shape])
    assert in_workspace(box, """git status -s; git submodule -q foreach git status -s
        echo new >new; git add new; git commit -qm new; echo more >more""") == ""
    box.output("--apply", "w")
    assert box.host("git log -1 --format=%s; git status -s; rm new; git checkout -q .; cat new") \
        == "new\n?? more\nnew\n"
    box.output("--drop", "w")


def test_plain_folder_and_subfolder_work_and_a_rebase_is_named(box):
    write(box.home / ".gitconfig", IDENTITY)
    below = write(box.project / "below/file", "one\n").parent
    in_workspace(box, "echo two >>below/file", "plain")
    box.output("--apply", "plain")
    box.host("git init -q; git add -A; git commit -qm one")
    assert in_workspace(box, "pwd; echo three >>file", cwd=below) == f"{below}\n"
    box.host("GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi --root")
    for words in ["--apply", "w"], ["-w", "other", "shell"]:
        assert "rebase is in progress" in box.refusal(*words)
    box.host("git rebase --abort; d --apply w")
    assert (below / "file").read_text() == "one\ntwo\nthree\n"


def test_apply_and_drop_name_a_run_that_still_writes(box, project):
    box.start("-w", "w", "shell", "sh", "-c", "touch new; echo up; read go").expect_line("up")
    [run] = listing(box)
    assert listing(box, "workspaces")[0]["state"] == "in use"
    for words in ["--apply", "w"], ["--drop", "w", "--force"]:
        assert run["name"] in box.refusal(*words)
    assert box.output("--diff", "w", "--name-only") == "new\n"
    for flag in "-w", "--diff", "--apply", "--stop":
        assert "w" in box.output("--complete", "bash", flag, "").split()


def test_workspace_of_a_later_format_is_left_alone(box, project):
    in_workspace(box, "touch new")
    files = files_of(box)
    write(files.parent / "workspace.json", '{"format": 3}')
    for words in ["--drop", "w", "--force"], ["--apply", "w"], ["-w", "w", "shell"]:
        assert "later dbox" in box.refusal(*words)
    assert (files / "new").exists() and "name" in box.refusal("-w", "../x", "shell")


def test_folder_of_the_project_that_is_mapped_by_name_is_the_hosts(box, project):
    assert box.output("-w", "w", "-m", project / "node_modules", "shell",
                      "cat", "node_modules/module") == "large\n"
