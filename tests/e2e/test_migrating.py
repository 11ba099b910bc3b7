"""A checkout of the shell-script dbox 0.2, used as DBOX_HOME."""

import uuid

import pytest

from harness.old_checkout import write_old_checkout


@pytest.fixture(autouse=True)
def checkout(box):
    write_old_checkout(box)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_old_tool_runs_on_the_old_dockerfile_with_its_login(box):
    before = contents(box.tree)
    script = "whoami; echo $GLOBAL $ACCOUNT; cd; cat /etc/origin .from-image .claude.json; touch x"
    assert box.output("claude-zai", script).split() == [
        "pre", "devuser", "global", "zai", "old-base", "kept", "logged-in", "post"]
    assert list(box.project.iterdir()) == []
    assert contents(box.tree) == before


def test_new_profile_comes_from_the_old_template_and_the_caller_owns_its_files(box, needs_root):
    box.become(501, 20)
    box.output("-y", "claude-new", "echo saved > ~/.claude/state; touch ~/x; cat ~/.from-image")
    state = box.tree / "claude/profiles/new/data/claude/state"
    assert (state.read_text(), state.stat().st_uid) == ("saved\n", 501)


def test_old_service_takes_commands(box):
    word = f"opencode-{uuid.uuid4().hex[:8]}"
    box.output("-y", "-u", word)
    wait = "until [ -e /tmp/serving ]; do sleep 0.1; done; echo kept > /data/file"
    assert box.output(word, "sh", "-c", wait).split() == ["pre", "post"]
    box.output("-d", word)
    assert (box.tree / "opencode/data/file").read_text() == "kept\n"
