"""What each release stored opens whole. tests/stored/make says what each archive holds."""

import hashlib

import pytest

from harness.box import write
from harness.configs import repl, shown, values
from harness.stored import restore_0_3, restore_vault
from harness.work import LOG, listing


def test_tree_of_0_3_is_sound_and_its_profile_keeps_its_data(box):
    restore_0_3(box)
    assert box.output("--check") == "all tools: no errors\n"
    assert {"made", "t", "web"} <= set(box.output("--tools").split())
    data = box.tree / "t/profiles/work/data"
    assert str(data) in str(shown(box, "t-work")["settings"]["mounts"])
    assert (data / "login").read_text() == "logged-in\n"


def test_approval_and_denial_of_0_3_hold(box):
    restore_0_3(box)
    assert values(box, "t")["env"]["WORD"] == "approved"
    assert "WORD" not in values(box, "t", cwd=box.home / "denied")["env"]
    write(box.project / ".dbox.lua", 'env.WORD = "changed"')
    assert "has changed since you allowed it" in box.refusal("--show", "t")


@pytest.fixture(params=["0.4", "0.5"])
def project(box, request):
    restore_vault(box, request.param)
    return box.project


def test_stored_runs_are_listed_shown_undone_and_redone(box, project):
    assert [run["files_changed"] for run in listing(box, "undo")] == [2, 1]
    assert box.output("--diff", "--name-status") == "M\tfile\nD\tgone\n"
    box.output("--undo")
    assert box.host(f"{LOG}; cat file gone") == "applied first\ncontent\ncontent\n"
    box.host("d --redo; d --redo")
    assert box.host(f"{LOG}; cat undone") == "done applied first\n D gone\n?? undone\nundone\n"


def test_stored_workspace_that_was_applied_counts_as_applied(box, project):
    assert box.output("--diff", "applied") == ""
    box.output("--drop", "applied")
    assert [workspace["name"] for workspace in listing(box, "workspaces")] == ["open"]


def test_stored_apply_is_undone_and_made_again(box, project):
    box.host("d --undo; d --undo")
    assert box.host(LOG) == "first\n" and "not applied" in box.refusal("--drop", "applied")
    box.output("--apply", "applied")
    assert box.host(f"{LOG}; cat applied") == "applied first\napplied\n"


def test_stored_unapplied_workspace_takes_more_work_and_gives_all_of_it(box, project):
    assert "not applied" in box.refusal("--drop", "open")
    assert box.output("--diff", "open", "--name-only") == "committed\nnotes\nuntracked\n"
    box.script("echo more >>committed; git commit -qm more committed", "-w", "open")
    box.output("--apply", "open")
    assert box.host(LOG) == "more open done applied first\n D gone\n M notes\n?? untracked\n"
    assert box.host("cat committed notes untracked") == \
        "committed\nmore\ncontent\nuncommitted\nuntracked\n"


def test_stored_kept_run_delivers_its_output_and_status(box, project):
    [run] = listing(box)
    assert (run["tool"], run["state"], run["status"]) == ("t", "ended", 7)
    result = box.run("-a", run["name"])
    assert (result.status, result.out, result.err) == (7, "out\n", "err\n")
    assert listing(box) == []


def test_place_keeps_the_digest_for_which_profiles_name_folders(box):
    place = box.output("--repl", "shell", data=b"print(ctx.place)\n", cwd="/")
    assert place == "ade0274f84b828b0\n"


def digest(*texts):
    return hashlib.sha256("".join(f"{text}\0" for text in texts).encode()).hexdigest()[:16]


def test_answer_to_a_question_is_found_where_0_5_stores_it(box):
    box.write({"global.lua": 'env.ANSWER = tostring(ctx.ask("sure", "Sure?"))'})
    write(box.state / f"approvals/{digest(box.tree, 'shell', 'default')}.sure", "true")
    assert values(box, "shell")["env"]["ANSWER"] == "true"


def test_boxs_own_dependencies_are_found_where_0_5_stores_them(box):
    box.write({"global.lua": 'mounts[ctx.cwd .. "/deps"] = scratch { ctx.cwd .. "/deps" }'})
    stored = box.state / "dependencies" / digest(box.project) / digest("deps")
    assert f'"{stored}"' in repl(box, "request()\n", "shell")
