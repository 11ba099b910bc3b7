"""The order of layers, env files, and shipped tools."""

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.install import Installation

LAYERS = ["", "t/", "t/profiles/default/"]


def slots(name):
    """The six places of a flat file, earliest first."""
    return [f"{layer}{name}{twin}" for layer in LAYERS for twin in ("", ".local")]


@pytest.fixture
def shipped(box, installation):
    """A tool `s` shipped with a private installation."""
    private = Installation(box.root / "usr", installation.d, installation.checkout)
    box.use(private)
    files = {"tool.sh": 'echo "shipped $ORDER"; touch /data/made', "env": "ORDER=first\n",
             "mappings": "d:data:/data\n", "profiles/template/note": "template"}
    for name, content in files.items():
        write(private.share / "tools/s" / name, content)
    return private.share / "tools/s"


def test_env_files_are_sourced_in_layer_order(box):
    box.tool()
    box.write({path: f'ORDER="$ORDER {path}"\n' for path in slots("env")})
    assert box.output("t", "printenv", "ORDER").split() == slots("env")


def test_later_mappings_win_at_every_step(box):
    box.tool()
    paths = slots("mappings")
    # File n maps targets n and up, so target n must come from file n.
    for number, path in enumerate(paths):
        source = write(box.home / f"source{number}", f"{path}\n")
        box.write({path: "".join(f"f:{source}:/m{n}\n" for n in range(number, len(paths)))})
    assert box.sh("cat /m[0-9]", tool="t").split() == paths


@pytest.mark.parametrize("last", range(1, 6), ids=slots("config")[1:])
def test_later_config_wins(box, last):
    box.tool()
    paths = slots("config")[:last + 1]
    box.write({path: f"WORKDIR=/usr/{'lib' if path == paths[-1] else 'bin'}\n" for path in paths})
    assert box.output("t", "pwd") == "/usr/lib\n"


def test_other_tools_and_profiles_have_no_effect(box):
    box.tool({"profiles/other/env": "LEAK=profile\n"})
    box.tool({"env": "LEAK=tool\n"}, name="other")
    assert box.sh('echo "${LEAK-none}"', tool="t") == "none\n"


def test_env_is_shell_run_in_the_container_for_tool_and_hooks(box):
    box.tool({
        "env": 'PLAIN=1\nexport WHO="$(whoami)"\nif true; then LATE=$HOME; fi\n',
        "pre-exec": "printenv PLAIN",
        "post-exec": "printenv WHO",
    })
    assert box.output("t", "printenv", "LATE").split() == ["1", "/home/devuser", "devuser"]


@pytest.mark.parametrize("config, env", [
    ("", "if true\nKEY=lost\n"), (f"IMAGE={BUSYBOX}", "if true\nKEY=lost\n"), ("", "exit 0\n"),
], ids=["bash", "busybox", "exit"])
def test_env_file_that_is_cut_short_stops_the_run(box, config, env):
    box.tool({"config": config, "env.local": env})
    assert "the tool.local env file" in box.refusal("t", "echo", "ran")


def test_env_file_may_end_in_a_failure_and_replace_path(box):
    box.tool({"env": "declare PATH=/nowhere\n[ -e /none ] && . /none\n"})
    result = box.run("t", "/usr/bin/printenv", "PATH")
    assert (result.status, result.out, result.err) == (0, "/nowhere\n", "")


def test_aliases_from_env_work_in_the_shell(box):
    box.tool({"env": "alias answer='echo $((6 * 7))-is-it'\n"})
    terminal = box.terminal("-s", "t")
    terminal.sendline("answer; exit 5")
    terminal.expect_exact("42-is-it")
    assert terminal.finish() == 5


def test_users_folder_adds_to_a_shipped_tool_and_holds_its_data(box, shipped):
    before = sorted(shipped.rglob("*"))
    box.write({"s/env": 'ORDER="$ORDER second"\n'})
    assert box.output("s") == "shipped first second\n"
    assert (box.tree / "s/data/made").exists()
    assert (box.tree / "s/profiles/default/note").read_text() == "template"
    assert sorted(shipped.rglob("*")) == before


def test_own_tool_script_replaces_a_shipped_tool_whole(box, shipped):
    box.write({"s/tool.sh": 'echo "mine ${ORDER-unset}"; test ! -e /data'})
    assert box.output("s") == "mine unset\n"
