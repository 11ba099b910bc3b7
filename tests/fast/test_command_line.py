"""Flags, tool names, exit statuses and messages."""

import re

import pytest

ESCAPE = "\x1b["


@pytest.mark.parametrize("args", [[], ["-h"], ["--help"]], ids=str)
def test_help_names_the_flags(box, args):
    help_text = box.output(*args, env={"DOCKER_HOST": f"unix://{box.root}/none"})
    for flag in ("--shell", "--yes", "--build", "--update", "--version", "-e", "-m"):
        assert flag in help_text


@pytest.mark.parametrize("flag", ["-v", "--version"])
def test_version(box, flag):
    assert re.match(r"dbox \d+\.\d+", box.output(flag))


@pytest.mark.parametrize("args", [["--frobnicate", "shell"], ["-e"], ["-m"], ["-s"]], ids=str)
def test_wrong_command_line_exits_2(box, args):
    assert args[0] in box.refusal(*args, status=2)


def test_unknown_tool_is_named(box):
    assert "nonesuch" in box.refusal("nonesuch")
    assert "`d --up`" in box.refusal("up", "web")


@pytest.mark.parametrize("name", ["../t", "t/.", "t-../../x", "t x"])
def test_name_with_other_characters_is_refused(box, name):
    box.tool()
    before = box.snapshot()
    result = box.run("-y", name, "true")
    assert result.status in (2, 125) and name in result.err
    assert box.snapshot() == before


def test_tool_without_a_command_says_what_to_add(box):
    box.write({"t/mappings": ""})
    assert "tool.sh" in box.refusal("t")


@pytest.mark.parametrize("no_color, is_coloured", [(None, True), ("1", False)])
def test_colour_on_a_terminal_honours_no_color(box, no_color, is_coloured):
    terminal = box.terminal("nonesuch", env={"NO_COLOR": no_color})
    assert terminal.finish() == 125
    assert (ESCAPE in terminal.transcript) == is_coloured


def test_no_colour_in_a_pipe(box):
    assert ESCAPE not in box.refusal("nonesuch")
