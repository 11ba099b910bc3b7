"""A checkout of the shell-script dbox 0.2, used as DBOX_HOME."""

import json
import uuid

import pytest

from harness.box import write
from harness.engine import STAND_IN

OWN_SCRIPTS = ["d", "exec.sh", "install.sh", "completion", "lib/common.sh"]


@pytest.fixture(autouse=True)
def checkout(box):
    for name in OWN_SCRIPTS:
        write(box.tree / name, f"#!/bin/sh\ntouch '{box.project}/ran-old-script'\nexit 99\n", 0o755)
    box.write({
        ".git/HEAD": "ref: refs/heads/main\n",
        ".gitignore": "*.local\n",
        "README.md": "# dbox\n",
        "snippets.txt": "",
        # The image has a devuser already, whose uid is seldom the caller's.
        "Dockerfile": f"FROM {STAND_IN}\n"
                      "RUN useradd -m -u 1234 devuser && echo old-base > /etc/origin\n"
                      "USER devuser\nWORKDIR /home/devuser\n"
                      "RUN echo kept > .from-image\n"
                      'ENTRYPOINT ["/sandbox/entrypoint"]\nCMD ["bash"]\n',
        "env.local": "export GLOBAL=global\n",
        "pre-exec.local": "#!/bin/bash\necho pre\n",
        "post-exec": "#!/bin/bash\necho post\n",
        "claude/config": "TMUX_IN_ITERM=true\n",
        "claude/tool.sh": '#!/bin/bash\nexec claude "$@"\n',
        "claude/mappings": "d:{cwd}:{cwd}\nd:data/local:/home/devuser/.local\n"
                           "f:tool.sh:/sandbox/tool.sh\n",
        "claude/profiles/template/mappings": "d:data/claude:/home/devuser/.claude\n"
                                             "f:data/claude.json:/home/devuser/.claude.json\n",
        "claude/profiles/zai/mappings": "f:data/claude.json:/home/devuser/.claude.json\n",
        "claude/profiles/zai/env": "export ACCOUNT=zai\n",
        "claude/profiles/zai/data/claude.json": "logged-in\n",
        "opencode/config": "COMMAND_CONTAINER=service\n",
        "opencode/tool.sh": 'exec "$@"\n',
        "opencode/service.sh": "touch /tmp/serving; exec sleep 1000\n",
        "opencode/mappings": "service:d:data:/data\ncommand:d:{cwd}:{cwd}\n",
    })
    # As 0.2 had it: the program lives in the tool's data, and not in an image.
    write(box.tree / "claude/data/local/bin/claude", '#!/bin/bash\neval "$1"\n', 0o755)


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


def test_old_service_takes_commands(box):
    word = f"opencode-{uuid.uuid4().hex[:8]}"
    box.output("-y", "-u", word)
    wait = "until [ -e /tmp/serving ]; do sleep 0.1; done; echo kept > /data/file"
    assert box.output(word, "sh", "-c", wait).split() == ["pre", "post"]
    box.output("-d", word)
    assert (box.tree / "opencode/data/file").read_text() == "kept\n"


def test_check_finds_each_line_that_must_change(box):
    box.write({
        "claude/config": "SHELL_CONTAINER=new\nIMAGE=$(cat image)\nif true; then\n",
        "opencode/mappings": "p:4096:4096\nservice:p:4096:4096\nd:data:relative\n",
    })
    result = box.run("--check")
    assert result.status == 125
    for name in ("claude/config", "opencode/mappings"):
        assert all(f"{name}:{line}" in result.err for line in (1, 2, 3)), result.err
