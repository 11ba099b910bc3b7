"""`review`, without a terminal: what is taken back, what needs no yes, and --apply."""

import json
import os
import signal

import pytest

from harness.box import write
from harness.guards import UNREVIEWED, make_repository
from harness.terminal import Terminal
from harness.work import history

TASKS = ".vscode/tasks.json"
UNRECORDED = ("--set", "snapshot = false")


@pytest.fixture(autouse=True)
def project(box):
    return make_repository(box)


def plant(path, text="planted"):
    return f"mkdir -p $(dirname {path}); echo {text} >{path}"


def run(box, script, *flags, **options):
    """What dbox says of a run that succeeds."""
    result = box.start_script(script, *flags, **options).finish()
    assert result.status == 0, result.err
    return result.err


def held(box, script, *flags):
    """A run that has done `script`, and ends when it is finished."""
    process = box.start_script(f"{script}; echo up; cat", *flags)
    process.expect_line("up")
    return process


def branch_with(box, name, text):
    box.host(f"""git switch -qc {name}; {plant(TASKS, text)}; git add -A; git commit -qm {name}
                 git switch -q main""")


RUN_BY_THEMSELVES = [
    ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks/stop.sh", ".mcp.json",
    ".codex/config.toml", ".codex/hooks.json", ".gemini/settings.json", "opencode.jsonc",
    ".opencode/plugins/a.ts", ".github/hooks/a.json", ".pi/extensions/a.ts", TASKS,
    ".vscode/settings.json", "a.code-workspace", ".zed/settings.json", ".idea/watcherTasks.xml",
    ".devcontainer/devcontainer.json", ".husky/pre-commit", ".pre-commit-config.yaml",
    "lefthook-local.yml", ".lefthook/pre-commit/a", ".envrc", "mise.local.toml",
    ".config/mise/conf.d/a.toml", ".ENVRC", ".v\u017fcode/tasks.json"]
ORDINARY = ["Makefile", "package.json", "CLAUDE.md", ".claude/skills/a/SKILL.md", "src/mise.rs",
            ".github/workflows/ci.yml", ".idea/workspace.xml", ".vscode/extensions.json"]


@pytest.mark.parametrize("flags", [(), UNRECORDED], ids=["recorded", "unrecorded"])
def test_what_the_host_would_run_is_taken_back_and_redo_restores_it(box, flags):
    def present():
        return [path for path in everything if (box.project / path).exists()]

    everything = RUN_BY_THEMSELVES + ORDINARY
    script = "; ".join(map(plant, everything))
    assert run(box, script, *flags, *UNREVIEWED) == "" and present() == everything
    box.host("git clean -qfdx")
    assert "d --redo" in run(box, script, *flags) and present() == ORDINARY
    box.output("--redo")
    assert present() == everything


def test_changed_file_gets_the_users_version_back_and_the_rest_is_undone_as_usual(box):
    mine = write(box.project / ".envrc", "mine\n", 0o750)
    run(box, f"{plant('.envrc')}; echo more >>file")
    assert (mine.read_text(), mine.stat().st_mode & 0o777) == ("mine\n", 0o750)
    assert [(entry["kind"], entry["review"], entry["files_changed"]) for entry in history(box)] == [
        ("run", False, 1), ("undo", True, 1)]
    assert "review of shell-" in box.output("--history")
    assert "-planted\n+mine" in box.output("--diff", "@1")
    box.output("--undo")
    assert box.host("git status -s; cat .envrc") == "?? .envrc\nmine\n"


def test_users_edits_after_a_review_are_an_entry_of_just_those(box):
    run(box, "echo 1 >>file")
    run(box, plant(TASKS))
    box.host("touch mine")
    run(box, "echo 2 >>file")
    assert [entry["files_changed"] for entry in history(box) if entry["kind"] == "you"] == [1]


def test_ordinary_choices_of_claude_need_no_yes_and_all_else_there_does(box):
    def is_kept(text):
        write(box.project / "new", text)
        run(box, "mv new .claude/settings.local.json")
        return settings.read_text() == text

    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "mine"}]}]}
    settings = write(box.project / ".claude/settings.local.json", json.dumps({"hooks": hooks}))
    mine = json.dumps({"outputStyle": "Learning", "hooks": hooks,
                       "permissions": {"allow": ["Bash(npm test)"]}}, indent=2)
    assert is_kept(mine)
    for more in ['"hooks": {"Stop": []}', '"apiKeyHelper": "x"', '"env": {"PATH": "."}',
                 '"enableAllProjectMcpServers": true', '"aKeyOfNextYear": 1',
                 '"permissions": {"defaultMode": "bypassPermissions"}']:
        assert not is_kept(f"{mine[:-1]}, {more}}}"), more
    assert not is_kept(mine.replace("mine", r"mine\u0000; planted"))


@pytest.mark.parametrize("flags", [(), UNRECORDED], ids=["recorded", "unrecorded"])
def test_version_that_git_had_needs_no_yes(box, flags):
    branch_with(box, "other", "older")
    box.host(f"git switch -q other; echo newer >{TASKS}; git commit -qam newer; git switch -q main")
    for script, text in [("git switch -q other", "newer"), ("git checkout -q other~", "older")]:
        assert run(box, script, *flags) == ""
        assert (box.project / TASKS).read_text() == f"{text}\n"
    assert run(box, "git switch -q main", *flags) == "" and not (box.project / TASKS).exists()


def test_version_that_a_run_committed_is_the_users_only_once_they_have_had_it(box):
    run(box, f"git switch -qc new; {plant(TASKS)}; git add -A; git commit -qm x; git switch -q -")
    box.host("git commit -q --allow-empty -m mine")
    assert TASKS in run(box, "git checkout -q new .") and not (box.project / TASKS).exists()
    box.host("git checkout -q new .")
    run(box, "git reset -q --hard")
    assert run(box, "git checkout -q new .") == "" and (box.project / TASKS).exists()


def test_users_own_edit_survives_a_stash_in_one_run_and_its_pop_in_the_next(box):
    box.host(f"{plant(TASKS, 'old')}; git add -A; git commit -qm old; echo mine >{TASKS}")
    assert run(box, "git stash -q") + run(box, "git stash pop -q") == ""
    assert (box.project / TASKS).read_text() == "mine\n"


def test_neither_a_merge_nor_line_ends_make_a_version_new(box):
    box.host(f"""git branch old; git switch -qc topic; git commit -q --allow-empty -m topic
        git switch -q main; {plant(TASKS, 'mine')}; echo '*.json eol=crlf' >.git/info/attributes
        git add -A; git commit -qm mine; git switch -q topic""")
    assert run(box, "git merge -q --no-edit main; git switch -q old") == ""
    assert run(box, "git switch -q main") == ""
    assert (box.project / TASKS).read_bytes() == b"mine\r\n"


def test_renamed_file_is_there_again_after_a_no_and_a_commit_is_named(box):
    write(box.project / ".mise.toml", "mine\n")
    message = run(box, "mv .mise.toml mise.toml; git add -A; git commit -qm moved", *UNRECORDED)
    assert "git still has the run's version" in message
    assert box.host("cat .mise.toml; ls") == "mine\nfile\n"


def test_object_that_a_run_has_forged_proves_nothing(box):
    branch_with(box, "other", "mine")
    assert TASKS in run(box, f"""file() {{ git rev-parse $1 | sed 's|^..|.git/objects/&/|'; }}
        {plant(TASKS)}; git add -A
        cp -f $(file $(git write-tree):.vscode) $(file other:.vscode)
        git show other:{TASKS} | grep -q planted""")


def test_symlinks_are_reviewed_with_what_lies_behind_the_users_own(box):
    write(box.project / "shared/envrc", "mine\n")
    write(box.project / "src/tasks.json", "ordinary\n")
    (box.project / ".envrc").symlink_to("shared/envrc")
    run(box, "echo planted >.envrc; ln -s src .vscode; ln -s file .mcp.json")
    assert box.host("cat .envrc src/tasks.json file; ls -A") == (
        "mine\nordinary\ncontent\n.envrc\n.git\nfile\nshared\nsrc\n")


def test_folder_that_cannot_be_listed_hides_nothing(box):
    box.leave_root()
    run(box, f"{plant(TASKS)}; {plant('.githooks/a')}; chmod 111 .vscode .githooks/a", *UNRECORDED)
    assert box.host("find .vscode .githooks -type f") == ""


def test_patterns_can_be_added_and_lifted_and_a_projects_file_only_adds(box):
    run(box, f"{plant('a/b/Makefile')}; {plant('.envrc')}; ln -s a link",
        "--set", 'review = "**/Makefile"; review[".envrc"] = nil')
    assert box.host("git status -s") == "?? .envrc\n?? link\n"
    write(box.project / ".dbox.lua", 'review[".envrc"] = nil')
    box.run("--allow")
    assert "lift '.envrc'" in box.start_script("true").finish().err


def test_run_beside_another_leaves_that_ones_changes_to_it_and_cannot_launder_them(box):
    first = held(box, plant(TASKS))
    assert run(box, "true") == "" and (box.project / TASKS).exists()
    second = box.start_script(f"echo up; read go; {plant(TASKS)}")
    second.expect_line("up")
    assert TASKS in first.finish().err
    assert TASKS in second.finish(b"\n").err and not (box.project / TASKS).exists()


def test_run_that_nobody_saw_end_is_reviewed_by_the_next_and_later_edits_stay(box):
    process = held(box, plant(TASKS), *UNRECORDED)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert TASKS in run(box, "true") and not (box.project / TASKS).exists()

    process = held(box, "true", *UNRECORDED)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    [record] = box.state.glob("approvals/reviews/*.json")
    os.utime(record, (0, 0))
    write(box.project / TASKS, "mine")
    assert run(box, "true") == "" and (box.project / TASKS).exists()
    assert list(box.state.glob("approvals/reviews/*")) == []


def test_change_goes_even_if_the_history_cannot_take_it(box):
    write(box.project / ".envrc", "mine\n")
    write(box.state / "projects", "not a folder")
    assert "kept here" in run(box, plant(".envrc"), *UNRECORDED)
    [kept] = box.state.glob(f"quarantine/*{box.project}/.envrc")
    assert (kept.read_text(), (box.project / ".envrc").read_text()) == ("planted\n", "mine\n")


@pytest.mark.parametrize("answer, is_kept", [("y\n", True), ("\n", False), ("\x04", False)])
def test_at_a_terminal_the_change_is_shown_and_asked_about(box, answer, is_kept):
    script = r"echo up; read go; printf 'a\033[2Jb\0c\n' >.envrc"
    terminal = box.launch(Terminal, [box.host_run, "shell", "sh", "-c", script])
    terminal.expect_exact("up")
    terminal.send("go\ny\n")
    terminal.expect_exact("+a^[[2Jb^@c")
    terminal.expect_exact("keep these changes? [y/N]")
    terminal.send(answer)
    assert terminal.finish() == 0 and (box.project / ".envrc").exists() == is_kept


def test_apply_asks_too_and_without_a_terminal_needs_force(box):
    assert run(box, f"{plant(TASKS)}; {plant('Makefile')}; echo more >>file", "-w", "x",
               "--set", 'review = "Makefile"') == ""
    message = box.refusal("--apply", "x")
    assert TASKS in message and "Makefile" in message and "--force" in message
    for answer, status in ("n", 125), ("y", 0):
        assert box.host("git status -s") == ""
        terminal = box.terminal("--apply", "x")
        terminal.expect_exact("+planted")
        terminal.expect_exact("[y/N]")
        terminal.sendline(answer)
        assert terminal.finish() == status
    box.output("--undo")
    box.output("--force", "--apply", "x")
    assert (box.project / TASKS).exists()


def test_apply_needs_no_yes_for_what_git_had_and_its_branch_gives_a_later_run_none(box):
    branch_with(box, "other", "mine")
    run(box, "git checkout -q other .", "-w", "known")
    run(box, plant(".envrc"), "-w", "new")
    box.output("--apply", "known")
    box.output("--apply", "new", "--branch", "new")
    assert ".envrc" in run(box, "git checkout -q new .envrc")
