"""What a tool finds inside its container."""

import pytest

from harness.box import write
from harness.engine import BUSYBOX


def test_every_run_gets_a_new_container_with_the_same_hostname(box):
    script = "test ! -e ~/mark; touch ~/mark; hostname"
    assert box.sh(script) == box.sh(script)


def test_running_container_is_labelled_and_has_an_init(box):
    script = "orphan=$(sleep 0.1 & echo $!); while [ -e /proc/$orphan ]; do sleep 0.05; done; "
    running = box.start("shell", "sh", "-c", script + "echo ready; cat")
    running.expect_line("ready")
    [container] = box.containers()
    assert container["Names"][0].startswith("/dbox.shell-default.")
    assert container["Labels"]["dbox.role"] == "run"
    first = box.engine.inspect(container)
    assert first["Path"].endswith("/dbox-inside") and "/sandbox/dbox-inside" in first["Args"]


def test_no_capabilities_and_no_new_privileges(box):
    lines = box.output("shell", "grep", "-E", "^(Cap|NoNewPrivs)", "/proc/self/status")
    status = {name: int(value, 16) for name, value in map(str.split, lines.splitlines())}
    assert status.pop("NoNewPrivs:") == 1
    assert "CapBnd:" in status and not any(status.values())


def test_sandbox_is_read_only(box):
    box.tool({"env": "X=1\n"})
    result = box.run("t", "touch", "/sandbox/new", "/sandbox/tool.sh", "/sandbox/env/tool")
    assert result.err.count("Read-only file system") == 3


def test_only_listed_variables_are_passed_in(box):
    passed = {"TERM": "vt100", "COLORTERM": "truecolor", "TZ": "Asia/Tokyo"}
    lines = box.output("shell", "env", env={**passed, "PRIVATE": "x"}).splitlines()
    inside = dict(line.split("=", 1) for line in lines)
    expected = {**passed, "DBOX_TOOL": "shell", "DBOX_PROFILE": "default", "HOME": "/home/devuser"}
    assert expected.items() <= inside.items()
    assert not {"PRIVATE", "DOCKER_HOST", "DBOX_HOME", "ASAN_OPTIONS"} & inside.keys()
    assert inside["PATH"].startswith("/home/devuser/.local/bin:")


@pytest.mark.parametrize("where", [".gitconfig", "included"])
def test_git_identity_arrives(box, where):
    write(box.home / ".gitconfig", "[include]\npath = included\n")
    write(box.home / where, "[user]\nname = Ada L\nemail = ada@example.test\n")
    box.sh("git init -q; git commit -q --allow-empty -m inside")
    assert box.host("git log --format='%an <%ae>'") == "Ada L <ada@example.test>\n"


def test_git_config_arrives_and_the_hosts_cannot_be_changed(box):
    text = "[alias]\nst = status\n"
    config = write(box.home / ".gitconfig", text)
    assert box.sh("git config alias.st; git config --global alias.st log || true") == "status\n"
    assert config.read_text() == text


def test_base_image_has_what_agents_reach_for(box):
    programs = ["bash", "git", "curl", "jq", "tmux", "vim", "rg", "python3", "make", "ssh"]
    assert len(box.output("shell", "which", *programs).split()) == len(programs)


def test_image_with_only_busybox_runs_env_hooks_and_tool(box):
    box.tool({"config": f"IMAGE={BUSYBOX}\n", "env": "WORD=env\n",
              "pre-exec": "echo pre", "post-exec": 'echo "$DBOX_EXIT_CODE"'})
    result = box.run("t", "sh", "-c", 'echo "$WORD"; cat; exit 3', data=b"input\n")
    assert (result.status, result.out.split()) == (3, ["pre", "env", "input", "3"]), result.err
    assert box.output("-s", "t", "-c", 'echo "$WORD"').split() == ["pre", "env", "0"]


def test_interpreter_that_the_image_lacks_is_named(box):
    box.tool({"config": f"IMAGE={BUSYBOX}\n", "pre-exec": "#! /bin/sh -e\necho pre",
              "tool.sh": "#!/bin/bash\necho ran"})
    result = box.run("t")
    assert (result.status, result.out) == (127, "pre\n")
    assert "tool.sh asks for /bin/bash" in result.err
