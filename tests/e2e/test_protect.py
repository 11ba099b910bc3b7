"""`protect`: a run cannot change what the host's git would run or obey."""

import pytest

from harness.box import write
from harness.guards import (appending, assert_guarded, make_repository, renaming,
                            succeeding, write_files)


@pytest.fixture
def repository(box):
    return make_repository(box)


def add_submodules(box):
    """deps/library, which has the submodule inner."""
    library, inner = (make_repository(box, box.home / name) for name in ("library", "inner"))
    box.host(f"git submodule -q add {inner}; git commit -qm inner", cwd=library)
    box.host(f"git submodule -q add {library} deps/library; git commit -qm library\n"
             "git submodule -q update --init --recursive")


def test_hooks_config_and_project_file_are_read_only_and_git_cannot_be_swapped(box, repository):
    write(repository / ".dbox.lua", "")
    box.output("--deny")
    messages = assert_guarded(
        box, [*appending(".git/hooks/pre-commit", ".git/config", ".dbox.lua"),
              *renaming(".git", ".git/hooks", ".git/config", ".dbox.lua"),
              "git config core.pager $(date +%N)", "ln .git/config link; rm link"],
        still=appending("file", ".git/description"))
    assert messages.startswith("dbox: warning: not recorded in ~/project/.git/config: core.pager\n")


def test_one_line_lifts_the_read_only_config(box, repository):
    attempts = ["git remote add origin /elsewhere", *appending(".git/hooks/pre-commit")]
    assert succeeding(box, attempts)[0] == []
    box.write({"global.lua": 'protect[".git/config"] = nil'})
    assert succeeding(box, attempts)[0] == attempts[:1]


def test_hooks_directory_that_is_missing_is_protected_too(box, repository):
    attempt = ["mkdir -p .git/hooks; touch .git/hooks/pre-commit; rm -r .git/hooks"]
    box.host("rm -r .git/hooks")
    assert_guarded(box, attempt)


@pytest.mark.parametrize("chosen, hook", [("tools/hooks", "tools/hooks/pre-commit"),
                                          (".husky/_", ".husky/pre-commit")])
def test_hooks_path_is_protected_in_every_worktree(box, repository, chosen, hook):
    box.host(f"git config core.hooksPath {chosen}; git worktree add -q trees/one")
    write_files(repository, hook, f"trees/one/{hook}")
    assert_guarded(box, [*appending(hook, f"trees/one/{hook}", "trees/one/.git"),
                         *renaming(hook.split("/")[0])], still=appending("trees/one/file"))


@pytest.mark.parametrize("trouble", ["no HEAD", "GIT_DIR"])
def test_hooks_path_is_found_when_git_would_pass_over_the_config(box, repository, trouble):
    box.host("git config core.hooksPath hooks; mkdir hooks")
    env = {}
    if trouble == "no HEAD":
        (repository / ".git/HEAD").unlink()
    else:
        env["GIT_DIR"] = make_repository(box, box.home / "other") / ".git"
    assert_guarded(box, appending("hooks/pre-commit"), env=env)


def test_included_configs_and_scripts_that_hooks_link_to_are_protected(box, repository):
    write(repository / "conf/shared", "[include]\npath = deeper\n")
    write(repository / "conf/deeper", "")
    write_files(repository, "scripts/check", "scripts/other")
    box.host("git config include.path ../conf/shared\n"
             "ln -s ../../scripts/check .git/hooks/pre-commit")
    assert_guarded(box, [*appending("conf/shared", "conf/deeper", "scripts/check"),
                         *renaming("conf", "scripts")], still=appending("scripts/other"))


def test_submodules_are_protected_at_any_depth(box, repository):
    add_submodules(box)
    embedded = make_repository(box, repository / "embedded")
    box.host(f"git submodule -q add {embedded} embedded")
    # As an earlier run could have left it, to make modules/ pass for a repository.
    write(repository / ".git/modules/config", "")
    modules = (".git/modules/deps/library", ".git/modules/deps/library/modules/inner",
               "embedded/.git")
    assert_guarded(
        box, [*appending(*(f"{module}/{file}" for module in modules
                           for file in ("config", "hooks/pre-commit"))),
              *appending("deps/library/.git", "deps/library/inner/.git"),
              *renaming(".git/modules", "deps", "embedded/.git")],
        still=["git -C deps/library/inner commit --allow-empty -m inside"])


def test_linked_worktree_protects_the_repository_it_belongs_to(box):
    common = make_repository(box, box.home / "main") / ".git"
    box.host(f"git worktree add -q {box.project}", cwd=common.parent)
    own = common / "worktrees/project"
    assert_guarded(box, [*appending(".git", common / "config", common / "hooks/pre-commit",
                                    own / "commondir", own / "gitdir"), *renaming(own)])


def test_paths_and_globs_are_protected_under_every_mount(box):
    write_files(box.project, "ci/jobs/a.yml", "ci/jobs/b.txt", "deploy/run")
    box.tool({"mappings": "d:{cwd}:{cwd}\nd:{cwd}:/again\nd:{cwd}/deploy:/deploy\n",
              "config": 'PROTECT="ci/*/*.yml deploy"\n'})
    assert_guarded(
        box, [*appending("ci/jobs/a.yml", "/again/ci/jobs/a.yml", "deploy/new", "/deploy/run"),
              *renaming("ci", "/again/ci/jobs")],
        still=["cat deploy/run", *appending("ci/jobs/b.txt")], tool="t")


@pytest.mark.parametrize("setup, link", [
    ("mv .git/hooks hooks; ln -s ../hooks .git/hooks", ".git/hooks"),
    ("mkdir real; ln -s real via; git config core.hooksPath via/hooks", "via"),
    ("ln -s file via; ln -s ../../via .git/hooks/pre-commit", "via"),
    ("mv .git ../moved; ln -s ../moved .git", ".git")])
def test_symlink_that_a_run_could_replace_stops_the_run(box, repository, setup, link):
    box.host(setup)
    message = box.refusal("shell", "true")
    assert f"the symlink {repository / link}\n" in message and "protect[" in message


def test_symlinked_hooks_stop_a_run_in_a_linked_worktree_too(box, repository):
    box.host("git worktree add -q ../linked; mv .git/hooks hooks; ln -s ../hooks .git/hooks")
    assert "could replace the symlink" in box.refusal("shell", "true", cwd=box.home / "linked")
    box.output("--set", 'protect[".git/hooks"] = nil', "shell", "true", cwd=box.home / "linked")


def test_config_that_git_cannot_read_stops_the_run(box, repository):
    write(repository / ".git/config", "[broken")
    assert "cannot tell what to protect" in box.refusal("shell", "true")


def test_masked_file_that_the_host_replaces_ends_the_run(box):
    write_files(box.project, ".env")
    run = box.start("--set", 'mask = ".env"', "shell", "sh", "-c", "echo up; sleep 1000")
    run.expect_line("up")
    box.host("sed -i s/c/C/ .env")
    result = run.finish()
    assert result.status == 125 and f"{box.project}/.env lost its mask" in result.err


def test_hook_that_the_user_installs_during_a_run_stays(box, repository):
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    hook = write(repository / ".git/hooks/pre-commit", "true\n", 0o755)
    result = run.finish()
    assert (result.status, result.err, hook.read_text()) == (0, "", "true\n")


@pytest.mark.parametrize("is_repository", [True, False])
def test_repositories_nested_in_the_project_are_guarded_too(box, is_repository):
    if is_repository:
        make_repository(box)
    inner = make_repository(box, box.project / "vendor/library")
    write(box.project / "broken/.git/config", "[")
    assert_guarded(box, [*appending(inner / ".git/config", inner / ".git/hooks/pre-push",
                                    "broken/.git/config"), *renaming("vendor")],
                   still=[f"git -C {inner} commit --allow-empty -m x"])
