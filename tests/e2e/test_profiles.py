"""Choosing a profile, and creating one from the template."""

import os
import uuid

import pytest

from harness.engine import BUSYBOX

IDENTITY = 'echo "$DBOX_TOOL/$DBOX_PROFILE"'


def test_default_profile_is_created_silently_and_empty(box):
    profiles = box.tool({"tool.sh": IDENTITY}) / "profiles"
    result = box.run("t")
    assert (result.out, result.err) == ("t/default\n", "")
    assert list(profiles.rglob("*")) == [profiles / "default"]


def test_yes_copies_the_template_whole(box):
    profiles = box.tool({
        "profiles/template/env": "FROM=template\n",
        "profiles/template/.hidden/script": "kept\n",
    }) / "profiles"
    (profiles / "template/.hidden/script").chmod(0o700)
    (profiles / "template/link").symlink_to("env")
    assert box.output("-y", "t-work", "printenv", "FROM") == "template\n"
    assert (profiles / "work/.hidden/script").stat().st_mode & 0o777 == 0o700
    assert os.readlink(profiles / "work/link") == "env"


def test_existing_profile_is_not_overwritten(box):
    box.tool({"profiles/template/env": "FROM=template\n", "profiles/work/env": "FROM=work\n"})
    assert box.output("-y", "t-work", "printenv", "FROM") == "work\n"


@pytest.mark.parametrize("answer, is_created", [("", True), ("y", True), ("n", False)])
def test_new_profile_is_asked_about_on_a_terminal(box, answer, is_created):
    tool = box.tool({"tool.sh": IDENTITY})
    terminal = box.terminal("t-work")
    terminal.expect_exact("[Y/n]")
    terminal.sendline(answer)
    assert (terminal.finish() == 0) == is_created
    assert ("t/work" in terminal.transcript) == is_created
    assert (tool / "profiles/work").exists() == is_created


def test_piped_data_is_never_read_as_the_answer(box):
    tool = box.tool()
    output = box.host("echo y | { d t-work true 2>error || echo $?; cat; }")
    assert output == "125\ny\n"
    assert "--yes" in (box.project / "error").read_text()
    assert not (tool / "profiles/work").exists()


def test_profile_name_may_hold_dashes(box):
    box.tool({"tool.sh": IDENTITY}, name="a")
    assert box.output("-y", "a-b-c") == "a/b-c\n"


def test_longest_tool_name_wins(box):
    for name in ("a", "a-b"):
        box.tool({"tool.sh": IDENTITY}, name=name)
    assert box.output("-y", "a-b-c") == "a-b/c\n"


def test_twenty_first_runs_share_one_profile_and_one_build(box, proxy):
    def dockerfile():
        return f"FROM {BUSYBOX}\nRUN echo {uuid.uuid4()} > /nonce\n"

    def builds():  # less those that Podman broke off, which are repeated
        return proxy.count("/build") - sum(b"runtime: signal: killed" in data for data in answers)

    answers = []
    proxy.alter_answer = lambda data: answers.append(data) or data
    box.tool({"Dockerfile": dockerfile()}, name="alone")
    box.output("alone", "true")
    builds_of_one_run = builds()

    tool = box.tool({
        "tool.sh": 'echo "$1" $(ls /files | wc -l)',
        "Dockerfile": dockerfile(),
        "profiles/template/mappings": "d:files:/files\n",
        **{f"profiles/template/files/{number}": "x" for number in range(200)},
    })
    runs = [box.start("-y", "t-work", str(number)) for number in range(20)]
    results = [run.finish() for run in runs]
    assert [r.out or r.err for r in results] == [f"{number} 200\n" for number in range(20)]
    assert sorted(os.listdir(tool / "profiles")) == ["template", "work"]
    assert builds() == 2 * builds_of_one_run > 0
