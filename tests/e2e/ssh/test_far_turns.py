"""Turns of a run on another machine."""

import pytest

from harness.far import ENGINE
from harness.turns import Agent, only_run, turns_in
from harness.waiting import eventually

IN_W = ("--on", ENGINE, "-w", "w")


def test_turn_is_undone_there_and_the_rest_applied_while_the_agent_waits(box):
    agent = Agent(box, *IN_W)
    agent.turn("one", "touch a")
    agent.do("touch mine; dbox-event prompt two; rm a file; touch b")
    assert "still writing" in box.refusal("-w", "w", "--undo", "@")
    agent.do("dbox-event done")
    assert turns_in(box, "w") == ["one", "you", "two"]
    box.output("-w", "w", "--undo", "@")
    assert agent.do("ls | xargs") == "a file mine\n"
    box.output("--apply", "w")
    assert box.host("ls | xargs") == "a file mine\n"
    assert "- b (removed)" in agent.turn("three")
    agent.finish()


@pytest.mark.parametrize("before, meanwhile, activity", [
    ("dbox-event prompt one", "touch a", "working"),
    ("dbox-event done", "dbox-event prompt one; touch a", "waiting")], ids=["ends", "begins"])
def test_turn_during_a_lost_link_ends_later_and_is_not_the_users(box, before, meanwhile, activity):
    script = f"{before}; sleep 5; {meanwhile}; dbox-event done; sleep 1000"
    box.output("-b", *IN_W, "shell", "sh", "-c", script, data=b"")
    assert eventually(lambda: only_run(box)["activity"] == activity)
    box.link.cut()
    assert eventually(lambda: only_run(box)["state"] == "away")
    assert not eventually(lambda: only_run(box)["state"] != "away", within=6)
    box.link.mend()
    assert box.output("--wait") == "w\n"
    assert eventually(lambda: turns_in(box, "w")) and turns_in(box, "w") == ["run"]
    box.output("--stop", "w")
