"""Awkward working directories and arguments."""

import os

import pytest

from harness.box import write
from harness.scripts import AWKWARD_ARGUMENTS, PRINT_ARGUMENTS, printed_arguments


@pytest.mark.parametrize("name", [
    "a b (c) 'd'", "a$b", "p$(touch MARK)", "a:b", "Acme, Inc", "a\\b", "项目", "${HOME}", "{repo}",
])
def test_cwd_is_mounted_as_it_is(box, name):
    file = write(box.project / name / "file", "here\n")
    assert box.sh('printf "%s\\n" "$PWD"; cat file', cwd=file.parent) == f"{file.parent}\nhere\n"
    assert sorted(box.project.rglob("*")) == [file.parent, file]
    assert not list(box.root.rglob("MARK"))


def test_symlinked_cwd_keeps_the_path_that_was_typed(box):
    write(box.project / "file", "here\n")
    link = box.home / "link"
    link.symlink_to(box.project)
    assert box.sh("pwd -P; cat file", cwd=link) == f"{link}\nhere\n"


def test_stale_pwd_variable_is_ignored(box):
    assert box.output("shell", "pwd", env={"PWD": "/usr"}) == f"{box.project}\n"


def test_allow_home_permits_it(box):
    box.write({"config": "ALLOW_HOME=true\n"})
    assert box.output("shell", "ls", cwd=box.home) == "project\n"


def test_tool_that_does_not_map_the_cwd_runs_from_home(box):
    box.tool({"mappings": ""})
    assert box.output("t", "echo", "ran", cwd=box.home) == "ran\n"


@pytest.mark.parametrize("arguments", [AWKWARD_ARGUMENTS, ["--", "-h"], [], ["x" * 100_000]],
                         ids=["awkward", "dashes first", "none", "long"])
def test_arguments_arrive_unchanged(box, arguments):
    box.tool({"tool.sh": PRINT_ARGUMENTS})
    assert printed_arguments(box.output("t", *arguments)) == arguments


def test_arguments_that_are_not_utf8_arrive_intact(box):
    box.tool({"tool.sh": PRINT_ARGUMENTS})
    arguments = [b"caf\xe9", b"\xe9\n\xc3", bytes(range(1, 256))]
    assert box.run("t", *map(os.fsdecode, arguments)).stdout.split(b"\0")[:-1] == arguments
