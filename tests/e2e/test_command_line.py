"""Flags, tool names, exit statuses and messages."""

import shutil
import stat

import pytest

from harness.box import write
from harness.scripts import PRINT_ARGUMENTS, printed_arguments


def test_flags_after_the_tool_are_the_tools(box):
    box.tool({"tool.sh": PRINT_ARGUMENTS})
    flags = ["--help", "-v", "-e", "X=1", "-s"]
    assert printed_arguments(box.output("t", *flags)) == flags


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 33"], 33),
    (["sh", "-c", "exit 255"], 255),
    (["sh", "-c", "kill -KILL $$"], 137),
    (["no-such-command"], 127),
], ids=["33", "255", "killed", "missing"])
def test_exit_status_is_the_tools(box, command, status):
    assert box.run("shell", *command).status == status


def test_e_sets_and_forwards_variables_over_env_files(box):
    box.tool({"env": "A=file\n"})
    args = ["-e", "A=first", "-e", "A=x=$y 'z'", "-e", "B", "-e", "C=", "t", "printenv", *"ABC"]
    assert box.output(*args, env={"B": "from\nhost"}) == "x=$y 'z'\nfrom\nhost\n\n"


def test_e_with_an_unset_name_is_an_error(box):
    assert "ABSENT" in box.refusal("-e", "ABSENT", "shell", "true")


def test_m_adds_mappings_over_the_tools(box):
    box.tool({"mappings": "d:data:/a\n", "data/file": "tool\n"})
    file = write(box.home / "flag/file", "flag\n")
    args = ["-m", f"d:{file.parent}:/a", "-m", f"f:{file}:/b:ro", "t", "cat", "/a/file", "/b"]
    assert box.output(*args) == "flag\nflag\n"


def test_s_gives_its_arguments_to_a_shell_instead_of_the_tool(box):
    box.tool({"tool.sh": "echo tool", "env": "WHO=shell\n"})
    result = box.run("-s", "t", "-c", 'echo "$WHO ${BASH_VERSION:+bash}"; exit 4')
    assert (result.status, result.out) == (4, "shell bash\n")


def test_shell_tool_without_arguments_is_a_shell(box):
    assert box.output("shell", data=b"pwd\n") == f"{box.project}\n"


def test_default_tree_is_created_private_with_a_gitignore(box):
    shutil.rmtree(box.tree)
    box.output("shell", "true", env={"DBOX_HOME": None})
    assert stat.S_IMODE(box.tree.stat().st_mode) == 0o700
    paths = ["t/data/x", "t/profiles/work/env", "t/env.local"]
    ignored = box.host(f"git init -q; git check-ignore t/tool.sh {' '.join(paths)}", cwd=box.tree)
    assert ignored.split() == paths


def test_state_follows_xdg_state_home(box):
    box.state = box.root / "state/dbox"
    running = box.start("shell", "sh", "-c", "echo ready; cat",
                        env={"XDG_STATE_HOME": box.state.parent})
    running.expect_line("ready")
    assert len(list(box.state.glob("runs/*"))) == 1
    assert not (box.home / ".local").exists()
