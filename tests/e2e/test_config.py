"""The `config` file. WORKDIR is the setting whose effect is easiest to see."""

import pytest


@pytest.mark.parametrize("line, workdir", [
    ('WORKDIR="/tmp/a b # c"', "/tmp/a b # c"),
    ("WORKDIR='/tmp/${PLACE}'", "/tmp/${PLACE}"),
    ("export WORKDIR=/usr", "/usr"),
    ("WORKDIR=/usr/${PLACE}", "/usr/lib"),
    ('WORKDIR="/usr/${ABSENT:-bin}"', "/usr/bin"),
    ("WORKDIR=/usr/${PLACE:-bin}", "/usr/lib"),
    ("  # comment\n\n\tWORKDIR = /usr  # why  \n", "/usr"),
])
def test_syntax(box, line, workdir):
    box.tool({"config": line})
    result = box.run("t", "pwd", env={"PLACE": "lib"})
    assert (result.out, result.err) == (f"{workdir}\n", "")


def test_empty_value_resets_a_setting(box):
    box.tool({"config": "WORKDIR=/usr\n", "config.local": "WORKDIR=\n"})
    assert box.output("t", "pwd") == f"{box.project}\n"


@pytest.mark.parametrize("value, is_true", [("True", True), ("yes", True), ("False", False)])
def test_booleans_as_people_write_them(box, value, is_true):
    box.tool({"config": f"ALLOW_HOME={value}\n"})
    assert box.run("t", "true", cwd=box.home).status == (0 if is_true else 125)


@pytest.mark.parametrize("key", ["SHELL_CONTAINER", "NONSENSE"])
def test_unknown_key_warns_and_runs(box, key):
    box.tool({"config": f"\n{key}=new\n"})
    result = box.run("t", "echo", "ran")
    assert (result.status, result.out) == (0, "ran\n")
    assert all(part in result.err for part in ("warning", "t/config:2:", key))
