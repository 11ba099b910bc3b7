"""--diff, --apply and --drop. e2e/ssh/test_workspace_suite.py repeats these on another machine."""

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.work import COMMIT, LOG, files_of, in_workspace, state, used_project


@pytest.fixture
def project(box):
    return used_project(box)


def test_work_from_before_that_the_tool_commits_is_neither_lost_nor_doubled(box, project):
    in_workspace(box, "echo tool >>src/deep/file; git commit -qam all")
    assert "+tool" in box.output("--diff", "w") and "+unstaged" not in box.output("--diff", "w")
    box.output("--apply", "w")
    assert box.host(f"{LOG}; cat gone src/deep/file") == \
        "all second first\n?? untracked\ngone\nstaged\ndeep\nunstaged\ntool\n"


def test_project_that_has_moved_on_and_was_collected_still_gets_the_work(box, project):
    in_workspace(box, "true")
    box.host("""sed -i s/^28$/late/ src/list; git commit -q --amend -am rewritten; git stash clear
        git tag -d v1; git branch -qD topic; git reflog expire --expire=now --all
        git gc -q --prune=now; sed -i s/^20$/twenty/ src/list""")
    in_workspace(box, f"git fsck 2>&1; {COMMIT}; sed -i s/^10$/ten/ src/list")
    box.output("--apply", "w")
    assert box.host(f"{LOG}; grep [a-z] src/list | xargs; git show HEAD:src/list | grep [a-z]") == \
        "three rewritten first\n M src/list\n?? untracked\nthree ten twenty late\nthree\nlate\n"


@pytest.mark.parametrize("ours", ["", "git commit -qm ours src/list"])
def test_conflict_changes_nothing_names_the_files_and_leaves_a_ref(box, project, ours):
    in_workspace(box, f"{COMMIT}; echo new >new")
    box.host(f"sed -i s/^3$/drei/ src/list; {ours}")
    before = state(box)
    message = box.refusal("--apply", "w")
    assert "  src/list\n" in message and "refs/dbox/w" in message and state(box) == before
    left = box.host("git show refs/dbox/w:new; git log -1 --format=%s refs/dbox/w^")
    assert left == "new\nthree\n"


@pytest.mark.parametrize("script, path", [
    ("echo x >.dbox.lua", ".dbox.lua"),
    ("mkdir .husky; echo x >.husky/pre-push", ".husky/pre-push"),
    ("ln -s src .HUSKY", ".HUSKY"), ("echo x >src/deep/a.pem", "src/deep/a.pem"),
    ("echo x >Makefile; git add Makefile; git commit -qm m; rm Makefile", "Makefile")])
def test_change_to_a_protected_or_masked_path_is_refused(box, project, script, path):
    box.host("git config core.hooksPath .husky")
    box.script(script, "--set", 'mask = "**/*.pem"; protect = "Makefile"', "-w", "w")
    before = state(box)
    assert f"  {path}\n" in box.refusal("--apply", "w") and state(box) == before


@pytest.mark.parametrize("name", [".git", "..", ".GIT"])
def test_commit_with_a_path_that_leads_out_is_refused(box, project, name):
    in_workspace(box, f"""tree=$(echo "100644 blob $(git hash-object -w file)\tx" | git mktree)
        tree=$({{ git ls-tree HEAD; echo "040000 tree $tree\t{name}"; }} | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m out $tree)""")
    before = state(box)
    box.refusal("--apply", "w")
    assert state(box) == before and not (box.home / "x").exists()


def test_nothing_is_written_through_a_symlink(box, project):
    (box.home / "outside").mkdir()
    in_workspace(box, f"ln -s {box.home}/outside way")
    box.output("--apply", "w")
    in_workspace(box, "rm way; mkdir way; echo x >way/x; echo y >src/deep/y")
    box.host("rm -r src/deep; ln -s ~/outside src/deep")
    assert "src/deep" in box.refusal("--apply", "w")
    box.host("rm src/deep")
    box.output("--apply", "w")
    assert list((box.home / "outside").iterdir()) == [] and (project / "way/x").exists()


@pytest.mark.parametrize("script", [
    "rm -rf .git", "git commit -q --amend -am other",
    "git switch -qc other HEAD --discard-changes; git reset -q HEAD~"])
def test_files_are_seen_and_applied_whatever_became_of_the_history(box, project, script):
    head = box.host("git rev-parse HEAD")
    in_workspace(box, f"echo new >new; {script}")
    assert "+new" in box.output("--diff", "w")
    box.output("--apply", "w")
    assert box.host("git rev-parse HEAD") == head and (project / "new").exists()


def test_other_branches_and_stashes_count_as_work(box, project):
    in_workspace(box, "git switch -qc side; git commit -qm side; git switch -q main")
    assert "refs/heads/side" in box.run("--apply", "w").err
    assert "refs/heads/side" in box.refusal("--drop", "w")
    box.output("--drop", "w", "--force")


def test_bytes_modes_and_odd_names_arrive_as_they_are(box, project):
    box.host("git config core.autocrlf true")
    in_workspace(box, r"""printf 'a\r\nb\n' >mixed; head -c 9999 /dev/urandom >binary
        chmod 750 file
        rm gone link; mkdir gone; touch gone/$'a\nb' $'\xff'; ln -s /nowhere link; git add -A
        git commit -qm odd; rm -r src; echo >src""")
    box.output("--apply", "w")
    look = "find . -name .git -prune -o ! -name .env ! -name '*.big' ! -path './node_*' " \
           "-printf '%p %M %l\\n' -type f -exec cksum {} + | sort; git status -s"
    assert box.host(look) == box.host(look.replace("; git status -s", ""), cwd=files_of(box)) \
        + box.host("git status -s")


def test_work_follows_a_renamed_project_and_no_other_of_that_name(box, project):
    in_workspace(box, "echo new >new")
    moved = project.rename(box.home / "moved")
    make_repository(box)
    assert "no workspace 'w'" in box.refusal("--apply", "w")
    assert in_workspace(box, "ls") == "file\n"
    box.output("--apply", "w", cwd=moved)
    assert (moved / "new").exists() and not (project / "new").exists()


def test_apply_can_be_undone_and_then_made_again(box, project):
    before = state(box)
    in_workspace(box, f"{COMMIT}; git checkout -q .; git clean -qfd")
    box.output("--apply", "w")
    applied = state(box)
    box.output("--undo")
    assert state(box) == before != applied and "not applied" in box.refusal("--drop", "w")
    box.output("--apply", "w")
    assert state(box) == applied


def test_work_that_was_merged_by_hand_counts_as_applied(box, project):
    in_workspace(box, COMMIT)
    box.host("sed -i s/^3$/drei/ src/list; git commit -qam ours")
    box.refusal("--apply", "w")
    box.host("git merge -q -s ours --no-edit refs/dbox/w; d --drop w")


def test_ignored_files_count_once_they_are_committed_or_no_longer_ignored(box, project):
    in_workspace(box, "echo 1 >log.big; echo 1 >other.big")
    box.output("--apply", "w")
    in_workspace(box, """echo 2 >>log.big; mkdir -p a/node_modules; echo 1 >a/node_modules/b
                         git add -f a; git commit -qm forced a""")
    box.output("--apply", "w")
    assert box.host("ls *.big a/*/*") == "a.big\na/node_modules/b\n"
    in_workspace(box, "sed -i /big/d .gitignore")
    assert box.output("--diff", "w", "--name-only") == ".gitignore\nlog.big\nother.big\n"


def test_folder_with_ignored_data_does_not_give_way_to_a_file(box, project):
    data = write(project / "src/node_modules/data", "only here")
    in_workspace(box, "mv src moved; ln -s moved src")
    assert "  src\n" in box.refusal("--apply", "w") and data.exists()


def test_config_of_the_project_cannot_redirect_an_apply(box, project):
    in_workspace(box, COMMIT)
    box.host("git config protocol.ext.allow always; git config 'url.ext::touch ran .insteadOf' /")
    box.output("--apply", "w")
    assert not (project / "ran").exists()
