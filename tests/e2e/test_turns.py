"""dbox-event, an entry for each turn, and --undo and --apply while a run waits."""

import fcntl
import json
import os
import re
import signal

import pexpect
import pytest

from harness.box import write
from harness.guards import make_repository
from harness.pages import blocks
from harness.services import WAIT, Service
from harness.turns import Agent, only_run, turns_in
from harness.waiting import eventually
from harness.work import history

SHOW = "ls | xargs; xargs <list"


@pytest.fixture(autouse=True)
def project(box):
    make_repository(box)
    box.host("seq 9 >list; git add list; git commit -qm list")


def three_turns(box):
    agent = Agent(box)
    agent.turn("one", "touch a; sed -i s/1/one/ list")
    agent.turn("\n  two\nand its second line", "touch b; git add b; git commit -qm b")
    box.host("touch mine; sed -i s/5/five/ list")
    agent.turn("three", "rm a b file; sed -i s/9/nine/ list")
    return agent


def test_last_turn_is_undone_while_the_agent_waits_and_it_is_told(box):
    agent = three_turns(box)
    assert turns_in(box) == ["one", "two", "you", "three"]
    assert re.search(r'@4 .* shell-\w+  "three" +4 files', box.output("--history"))
    assert box.output("--diff", "@", "--", "--name-only").split() == ["a", "b", "file", "list"]
    assert 'undid "three"' in box.run("--undo", "@").err
    assert agent.do(SHOW) == "a b file list mine\none 2 3 4 five 6 7 8 9\n"
    told = agent.turn("four", "touch c")
    assert "undone" in told and "- file (it is there again)" in told and "- list (changed)" in told
    assert agent.turn("five") == ""
    assert turns_in(box) == ["one", "two", "you", "three", "undo", "four"]
    assert box.output("--complete", "bash", "--undo", "@").split()[:2] == ["@", "@6"]


@pytest.mark.parametrize("has_ended", [False, True])
def test_whole_run_is_undone_around_the_users_edits(box, has_ended):
    agent = three_turns(box)
    box.host("touch later")
    if has_ended:
        agent.finish()
    diff = box.output("--diff")
    assert "+one" in diff and "+nine" in diff and "+five" not in diff and "mine" not in diff
    box.output("--undo")
    assert box.host(f"{SHOW}; git log --format=%s") == (
        "file later list mine\n1 2 3 4 five 6 7 8 9\nlist\nfirst\n")
    box.output("--redo")
    assert box.host(SHOW) == "later list mine\none 2 3 4 five 6 7 8 nine\n"


def test_one_path_of_an_earlier_turn_is_undone(box):
    three_turns(box)
    box.output("--undo", "@1", "--", "list")
    assert box.host(SHOW) == "list mine\n1 2 3 4 five 6 7 8 nine\n"


def test_during_a_turn_undo_refuses_and_diff_shows_that_turn(box):
    agent = three_turns(box)
    for script in "dbox-event prompt four; touch c", "dbox-event waiting":
        agent.do(script)
        assert "wait for its answer" in box.refusal("--undo", "@")
        assert box.output("--diff", "@", "--", "--name-only") == "c\n"


def test_prompt_waits_for_an_undo(box):
    agent = three_turns(box)
    [vault] = box.state.glob("projects/*")
    lock = os.open(vault, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    agent.process.stdin.write(b"dbox-event prompt four; touch began\n")
    assert eventually(lambda: only_run(box)["activity"] == "working")
    assert not eventually((box.project / "began").exists, within=1)
    os.close(lock)
    assert eventually((box.project / "began").exists)


def test_queued_prompt_a_second_done_and_a_crash_blame_nothing_on_the_wrong_one(box):
    agent = Agent(box, "--set", 'pre_exec.install = "touch installed"')
    assert eventually(lambda: (box.project / "installed").exists())
    box.host("sleep 0.5; touch early")
    agent.do("dbox-event prompt one; touch a; dbox-event prompt two; touch b; dbox-event done")
    box.host("touch mine")
    agent.do("dbox-event done; dbox-event waiting; dbox-event prompt three; touch c")
    agent.process.kill()
    assert eventually(lambda: not box.has_leftovers())
    assert turns_in(box) == ["run", "you", "one", "two", "you", "three"]
    box.output("--undo")
    assert box.host("ls | xargs") == "early file list mine\n"


def test_run_beside_a_waiting_agent_has_its_entry_to_itself(box):
    agent = Agent(box)
    agent.turn("one", "touch a")
    box.sh("touch beside")
    agent.turn("two", "touch b")
    box.output("--undo", only_run(box)["name"])
    assert box.host("ls | xargs") == "beside file list\n"


def test_force_takes_back_what_a_tool_passed_off_as_the_users(box):
    agent = Agent(box)
    agent.do("dbox-event done; rm -rf file .git")
    name = only_run(box)["name"]
    agent.finish()
    assert turns_in(box) == ["you"]
    box.output("--undo", name, "--force")
    assert box.host("ls | xargs; git status -s") == "file list\n"


def test_endless_turns_push_nothing_out_and_the_last_200_stay_apart(box):
    box.sh("touch earlier")
    agent = Agent(box)
    for first in range(1, 205, 17):
        agent.do(f"""for n in $(seq {first} {first + 16}); do
            dbox-event prompt "turn $n"; echo $n >>count; touch $n; done""")
    agent.do("dbox-event done")
    assert turns_in(box) == ["run", "turn 1", *(f"turn {n}" for n in range(5, 205))]
    assert "in its earlier turns" in box.output("--history")
    box.output("--undo")
    assert box.host("ls | xargs") == "earlier file list\n"


def test_failed_snapshot_holds_up_no_agent_and_is_said(box):
    agent = Agent(box)
    agent.turn("one", "touch a")
    [record] = box.state.glob("projects/*/vault.json")
    good = record.read_text()
    record.write_text("{")
    assert agent.do("dbox-event prompt two; echo $?; touch b") == "0\n"
    record.write_text(good)
    assert "a snapshot of the last turn failed" in box.run("--history").err
    agent.do("dbox-event done")
    assert "since a snapshot failed" in box.output("--history")
    box.output("--undo", "@")
    assert box.host("ls | xargs") == "a file list\n"


def test_events_get_nothing_past_the_review(box):
    agent = Agent(box)
    agent.do("dbox-event done; echo planted >.envrc; dbox-event prompt; dbox-event done")
    assert ".envrc" in agent.finish() and not (box.project / ".envrc").exists()


@pytest.mark.parametrize("last_word", ["done", "waiting"])
def test_what_the_review_takes_back_is_no_edit_of_the_user_or_the_last_turn(box, last_word):
    agent = Agent(box)
    agent.turn("plant", "echo planted >.envrc")
    agent.do(f"dbox-event prompt last; touch a; dbox-event {last_word}")
    assert box.output("--ps").count(only_run(box)["name"]) == 1
    agent.finish()
    box.output("shell", "touch", "b")
    assert "you" not in turns_in(box)
    box.output("--undo")
    box.output("--undo", "@")
    assert box.host("ls -A | xargs") == ".git file list\n"


def test_tool_that_only_says_it_is_done_cannot_lead_an_undo_out_of_the_project(box):
    outside = box.home / "outside"
    outside.mkdir()
    agent = Agent(box)
    agent.turn("make", "mkdir d; for n in $(seq 400); do echo $n >d/$n; done")
    agent.turn("remove", "rm d/*")
    agent.do(f"(until [ -e d/1 ]; do :; done; mv d e; ln -s {outside} d) &")
    box.run("--undo", "@")
    agent.do("wait")
    assert not os.listdir(outside) and len(os.listdir(box.project / "e")) == 400


def test_run_goes_on_when_the_command_that_paused_it_is_killed(box):
    def is_paused():
        return [container["State"] for container in box.containers()] == ["paused"]

    box.output("-w", "task", "shell", "touch", ".envrc")
    agent = Agent(box)
    agent.turn("one")
    terminal = box.terminal("--apply", "task")
    terminal.expect_exact("apply these changes too?")
    assert eventually(is_paused)
    terminal.kill(signal.SIGKILL)
    assert agent.do("echo alive") == "alive\n"


def test_what_the_user_deletes_or_stages_before_the_first_prompt_is_theirs(box):
    agent = Agent(box)
    box.host("sleep 0.5; rm file; echo 10 >>list; git add list")
    agent.turn("one", "touch a")
    agent.finish()
    box.output("--undo")
    assert box.host("git status --short") == " D file\nM  list\n"


def test_workspace_is_undone_and_applied_between_turns(box):
    agent = Agent(box, "-w", "task")
    agent.turn("one", "touch a")
    agent.do("dbox-event prompt two; touch b; rm file")
    assert "still writing" in box.refusal("--apply", "task")
    agent.do("dbox-event done")
    assert re.search(r"^task .* waiting.* 3$", box.output("--ps"), re.MULTILINE)
    assert box.output("--ps").count("task") == 1
    box.output("-w", "task", "--undo", "@")
    box.output("--apply", "task")
    assert "still writing" in box.refusal("--drop", "task")
    assert "- b (removed)" in agent.turn("three", "touch c; ls >listed")
    box.output("--apply", "task")
    assert box.host("xargs <listed") == "a c file list listed\n"
    assert turns_in(box, "task") == ["one", "two", "undo", "three"]


def test_it_is_in_every_container_and_wrong_words_are_an_error(box):
    box.tool({"tool.lua": "image = 'dbox-busybox'"})
    assert box.sh("dbox-event prompt a b; env -i /sandbox/host/dbox-event done", "t") == ""
    result = box.run("shell", "dbox-event", "finished")
    assert result.status == 1 and "usage: dbox-event" in result.err
    service = Service(box)
    service.write({"service.sh": f"dbox-event prompt && touch sent; {WAIT}"})
    service.do("-u")
    box.output("--set", "snapshot = true", service.name,
               "sh", "-c", "dbox-event prompt in; touch a")
    assert (box.project / "sent").exists() and turns_in(box) == ["in"]


def test_text_of_a_prompt_cannot_reach_the_terminal_or_break_the_history(box):
    agent = Agent(box)
    agent.turn("\033]0;title\a" + "é" * 5000, "touch a")
    agent.do(r'''dbox-event prompt "$(printf '\377')"; touch b; dbox-event done''')
    assert "\033" not in box.output("--history") + box.run("--undo", "@1").err
    assert len(history(box)[-1]["prompt"].encode()) <= 200


SPINNER = """dbox-event prompt one; touch a; stty raw -echo
    spin() { while :; do printf .; sleep 0.1; done & }
    key() { dd bs=16 count=1 2>/dev/null >/dev/null; }"""


def activity_becomes(box, terminal, wanted):
    def is_so():
        terminal.expect(["<never>", pexpect.TIMEOUT], timeout=0.05)
        return only_run(box)["activity"] == wanted

    return eventually(is_so)


@pytest.mark.parametrize("key", ["\033", "\033[27u", "\003"])
def test_interrupted_turn_ends_once_the_screen_stands_still(box, key):
    terminal = box.terminal("shell", "sh", "-c", f"{SPINNER}; spin; key; kill $!; key")
    terminal.expect_exact("..")
    terminal.send(key)
    assert activity_becomes(box, terminal, "waiting")
    box.output("--undo", "@")
    assert not (box.project / "a").exists()


def test_esc_that_only_closed_a_menu_does_not_end_the_turn_later(box):
    terminal = box.terminal("shell", "sh", "-c",
                            f"{SPINNER}; spin; key; sleep 7; kill $!; sleep 3; echo still; key")
    terminal.expect_exact("..")
    terminal.send("\033")
    terminal.expect_exact("still")
    assert only_run(box)["activity"] == "working"


def test_answered_question_counts_as_work_again_and_esc_alone_ends_nothing(box):
    terminal = box.terminal("shell", "sh", "-c", f"""{SPINNER}; dbox-event waiting; echo asks
        key; spin; key; sleep 3; echo spun; kill $!
        dbox-event waiting; sleep 3; echo still; key""")
    terminal.expect_exact("asks")
    assert only_run(box)["activity"] == "waiting"
    terminal.send("\r")
    assert activity_becomes(box, terminal, "working")
    terminal.send("\033")
    terminal.expect_exact("still")
    assert "wait for its answer" in box.refusal("--undo", "@")


def background(box, name, script):
    return box.output("-b", "-w", name, "shell", "sh", "-c", script, data=b"").strip()


def test_wait_names_the_run_that_needs_the_user_or_has_ended(box):
    hold = "until [ -e /tmp/go ]; do sleep 0.1; done; rm /tmp/go"
    busy = background(box, "busy", f"dbox-event prompt; {hold}")
    background(box, "asks", f"dbox-event prompt; {hold}; dbox-event waiting; {hold}")
    waiter = box.start("--wait")
    assert not eventually(lambda: waiter.poll() is not None, within=1)
    box.output("--join", "asks", "touch", "/tmp/go")
    assert waiter.finish().out == "asks\n"
    assert {run["workspace"]: run["activity"]
            for run in json.loads(box.output("--ps", "--json"))["runs"]} == {
                "busy": "working", "asks": "waiting"}
    waiter = box.start("--wait", busy)
    box.output("--stop", "busy")
    assert waiter.finish().out == f"{busy}\n"
    box.output("--stop", "asks")
    assert "there is no run 'other'" in box.refusal("--wait", "asks", "other")


def test_logs_gives_a_kept_runs_output_as_plain_text_and_leaves_it(box):
    draw = r"printf '\033[1;31mred\033[0m\033[3Cword\033[5;1Hnext\n\033]0;title\a1%%\r9%%\n'"
    terminal = box.terminal("-b", "-w", "task", "shell", "sh", "-c", f"{draw}; sleep 1; echo last")
    assert terminal.finish() == 0
    text = "red word\nnext\n1%\n9%\nlast\n"
    assert box.output("--logs", "task", "--follow") == text == box.output("--logs", "task")
    assert "last" in box.output("-a", "task")
    name = background(box, "piped", r"printf 'a\r\n\n\n\n\033[1mb'; echo error >&2")
    box.output("--wait", name)
    result = box.run("--logs", name)
    assert (result.out, result.err) == ("a\r\n\n\n\nb", "error\n")


def test_host_events_get_each_event_and_neither_a_slow_one_nor_an_error_holds_the_tool(box):
    box.write({"global.lua": f"""host_events.log = function(event)
        local words = ("%s %s %s"):format(event.kind, event.workspace, event.text or event.status)
        event.exec {{ "sh", "-c", 'echo "$1" >>"$2"', "-", words, "{box.home}/log" }}
        if event.kind == "done" then
            event.exec {{ "sh", "-c", 'until [ -e "$1" ]; do sleep 0.1; done',
                "-", "{box.home}/go" }}
        end
        assert(event.kind ~= "waiting", "a slip in " .. event.run)
    end"""})
    log = write(box.home / "log", "")
    agent = Agent(box, "-w", "task")
    expected = ""
    for words in "prompt one", "waiting", "done", "prompt two":
        assert agent.do(f"dbox-event {words}") == ""
        expected += f"{words.split()[0]} task {'two' if 'two' in words else 'one'}\n"
        assert eventually(lambda: log.read_text() == expected), log.read_text()
    write(box.home / "go", "")
    assert re.search(r"global.lua:8: host_events.log: a slip in shell-", agent.finish())
    assert log.read_text() == f"{expected}ended task 0\n"


def test_notify_shows_an_answer_and_a_question_as_text(box):
    shown = write(box.home / "shown", "")
    write(box.home / "bin/notify-send", f'#!/bin/sh\necho "$2: $3" >>{shown}\n', 0o755)
    box.env["PATH"] += f":{box.home}/bin"
    box.write({"global.lua": 'require("dbox").notify()'})
    agent = Agent(box, "-w", "task")
    agent.do("dbox-event prompt '<b> $(x)'; dbox-event waiting")
    assert eventually(shown.read_text)
    agent.do("dbox-event done")
    assert eventually(lambda: "answered" in shown.read_text())
    agent.finish()
    assert shown.read_text() == "task needs you: &lt;b> $(x)\ntask has answered: &lt;b> $(x)\n"


def test_recipe_of_the_docs_runs_the_tests_in_the_box_after_each_answer(box):
    shown = write(box.home / "shown", "")
    write(box.home / "bin/notify-send", f'#!/bin/sh\necho "$2: $3" >>{shown}\n', 0o755)
    write(box.project / "Makefile", "test:\n\ttest -e /sandbox && touch tested && false\n")
    box.env["PATH"] += f":{box.home}/bin"
    box.write({"global.lua": next(b for b in blocks("turns.md", "lua") if "host_events" in b)})
    agent = Agent(box)
    agent.turn("one")
    assert eventually(shown.read_text) == "The tests fail: one\n"
    assert (box.project / "tested").exists()


def test_repl_has_the_history_and_the_runs(box):
    three_turns(box)
    said = box.output("--repl", data=b"print(#history(), history()[1].prompt, history()[2].kind, "
                                     b"runs()[1].activity, runs()[1].files_changed)\n")
    assert said.split() == ["4", "three", "you", "waiting", "2"]
