"""A checkout of the shell-script dbox 0.2, used as DBOX_HOME."""

import json

import pytest

from harness.old_checkout import write_old_checkout


@pytest.fixture(autouse=True)
def checkout(box):
    write_old_checkout(box)


def test_old_tools_replace_shipped_ones_and_old_scripts_are_no_tools(box, installation):
    shipped = {path.name for path in (installation.share / "tools").iterdir()}
    assert {"claude", "opencode"} <= shipped
    assert {line.split()[0] for line in box.output("--tools").splitlines()[1:]} == shipped
    assert box.run("--check").err == ""

    def uses_shipped_files(tool):
        return str(installation.share / "tools") in json.dumps(
            json.loads(box.output("--show", "--json", tool)), ensure_ascii=False)

    assert not uses_shipped_files("claude") and not uses_shipped_files("opencode")
    # The way over to the shipped tool that docs/migrating.md gives.
    (box.tree / "claude").rename(box.tree / "oldclaude")
    assert uses_shipped_files("claude") and not uses_shipped_files("oldclaude-zai")


def test_check_finds_each_line_that_must_change(box):
    box.write({
        "claude/config": "SHELL_CONTAINER=new\nIMAGE=$(cat image)\nif true; then\n",
        "opencode/mappings": "p:4096:4096\nservice:p:4096:4096\nd:data:relative\n",
    })
    result = box.run("--check")
    assert result.status == 125
    for name in ("claude/config", "opencode/mappings"):
        assert all(f"{name}:{line}" in result.err for line in (1, 2, 3)), result.err
