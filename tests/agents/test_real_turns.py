"""The real agents' turns: their events, an undo while they wait, and an interruption."""

import json
import os
import shlex
import subprocess
import time

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.turns import only_run, turns_in
from harness.waiting import eventually
from test_real_agents import ALL_TURNS, build
from test_real_bridge import SESSIONS, trust_the_project

EARLIER = """pre_exec.earlier = [[dbox-event prompt earlier; rm file; dbox-event done; echo up
    until [ -e file ]; do sleep 0.1; done]]"""


@pytest.mark.parametrize("agent", ALL_TURNS)
def test_agent_reports_its_turn_and_is_told_what_was_undone(box, provider, agent):
    make_repository(box)
    log = box.home / "log"
    box.write({"global.lua": f"""{EARLIER}
        host_events.log = function(event)
            event.exec {{ "sh", "-c", 'echo "$1" >>"$2"', "-", event.kind, "{log}" }}
        end"""})
    build(box, agent)
    run = box.start(*ALL_TURNS[agent])
    run.expect_line("up")
    box.output("--undo", "@")
    result = run.finish()
    assert result.status == 0 and "dbox: warning" not in result.err, result.out + result.err
    assert turns_in(box) == ["earlier", "undo", "go"]
    assert provider.has_seen("the user has undone", "- file (it is there again)")
    assert sorted(log.read_text().split()) == ["done", "done", "ended", "prompt", "prompt"]


class Pane:
    """`d` in a tmux of its own."""

    def __init__(self, box, words):
        self.box, self.socket = box, box.root / "tmux"
        self.tmux("new-session", "-d", "-x", "120", "-y", "40", shlex.join([str(box.d), *words]))

    def tmux(self, *words):
        env = {name: str(value) for name, value in self.box.env.items()}
        return subprocess.run(["tmux", "-f", os.devnull, "-S", self.socket, *words], env=env,
                              cwd=self.box.project, capture_output=True, text=True).stdout

    def await_that(self, condition):
        assert eventually(condition), self.tmux("capture-pane", "-p")

    def see(self, text):
        self.await_that(lambda: text in self.tmux("capture-pane", "-p"))

    def submit(self, prompt):
        self.tmux("send-keys", "-l", prompt)
        self.see(prompt)
        time.sleep(1)  # or the agent would take Enter for part of a paste
        self.tmux("send-keys", "Enter")

    def await_answer(self, prompt):
        self.await_that(lambda: [only_run(self.box)[key] for key in ("prompt", "activity")]
                        == [prompt, "waiting"])


@pytest.fixture(params=["claude", "codex"])
def pane(request, box, provider):
    words, ready = SESSIONS[request.param]
    make_repository(box)
    trust_the_project(box, request.param)
    hook = {"hooks": [{"type": "command", "command": "echo mine >>~/.claude/own-hook"}]}
    write(box.tree / "claude/profiles/default/data/claude/settings.json",
          json.dumps({"hooks": {"UserPromptSubmit": [hook]}}))
    pane = Pane(box, words)
    pane.agent = request.param
    try:
        pane.see(ready)
        yield pane
    finally:
        pane.tmux("kill-server")


def test_third_prompt_is_undone_while_the_agent_waits(box, provider, pane):
    def ask(prompt, command):
        provider.command = command
        pane.submit(prompt)
        pane.await_answer(prompt)
        provider.earlier_calls += 1

    ask("write the notes", "seq 9 >notes")
    ask("add the code", "mkdir src; echo code >src/main")
    box.host("sed -i s/5/mine/ notes")
    ask("tidy things up", "rm -r src file; echo ten >>notes")
    assert turns_in(box) == ["write the notes", "add the code", "you", "tidy things up"]
    box.output("--undo", "@")
    assert box.host("cat src/main file notes | xargs") == "code content 1 2 3 4 mine 6 7 8 9\n"
    assert not provider.has_seen("the user has undone")
    ask("carry on now", "true")
    assert provider.has_seen("carry on now", "the user has undone", "- src/main (it is there")
    own_hook = box.tree / "claude/profiles/default/data/claude/own-hook"
    assert pane.agent != "claude" or own_hook.read_text() == "mine\n" * 4


def test_interrupted_turn_ends_and_later_edits_are_the_users(box, provider, pane):
    provider.command = "touch begun; python3 -c 'import time; time.sleep(300)'"
    pane.submit("take your time")
    pane.await_that((box.project / "begun").exists)
    assert only_run(box)["activity"] == "working"
    pane.tmux("send-keys", "Escape")
    pane.await_answer("take your time")
    box.host("touch mine")
    box.output("--undo", "@")
    assert box.host("ls | xargs") == "file mine\n"
