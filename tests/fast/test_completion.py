"""The candidates that the binary supplies, and Tab in the real shells."""

import pytest

from harness.box import write
from harness.clone import succeed
from harness.install import Installation
from harness.terminal import Terminal

PROMPT = "ready> "
# What is typed before Tab, and the words on the line after it.
UNIQUE = {
    "d yo": "d yoke",
    "dbox --doc": "dbox --doctor",
    "d -u y": "d -u yard",
    "d yoke-w": "d yoke-work",
    "d -e A=b:c -m d:/x:/y yo": "d -e A=b:c -m d:/x:/y yoke",
    "d --set=pids=9 --show yo": "d --set=pids=9 --show yoke",
    "d --set 'pids = 9' yo": "d --set pids = 9 yoke",
    "d yoke cat not": "d yoke cat notes.txt",
    "d not": "d not",
}


@pytest.fixture(autouse=True)
def tools(box):
    box.tool({"config": "DESCRIPTION='Pulls: a $(cart)'", "profiles/work/env": "",
              "profiles/home/env": "", "profiles/template/env": ""}, name="yoke")
    box.tool({"service.sh": ""}, name="yard")
    write(box.project / "notes.txt", "")


def candidates(box, *words, shell="bash"):
    result = box.run("--complete", shell, *words, env={"DOCKER_HOST": f"unix://{box.root}/none"})
    assert (result.status, result.err) == (0, "")
    return result.out.splitlines()


@pytest.mark.parametrize("words, expected", [
    (["y"], ["yard", "yoke"]),
    (["-u", "y"], ["yard"]),
    (["-yd", "y"], ["yard"]),
    (["--show", "-u", "y"], ["yard"]),
    (["yoke-"], ["yoke-home", "yoke-work"]),
    (["--logs", "yard", "--f"], ["--follow"]),
    (["--logs", "--"], ["--on", "--follow", "--help"]),
    (["--logs", "yard", ""], []),
    (["yoke", "--h"], [":files"]),
    (["-e", ""], []),
    (["--new", ""], []),
    (["--list", ""], []),
    (["--frobnicate", ""], []),
], ids=str)
def test_candidates(box, words, expected):
    assert candidates(box, *words) == expected


def test_first_word_offers_flags_and_tools_whatever_is_broken_and_creates_nothing(box):
    box.write({"broken/tool.lua": "this is not Lua"})
    before = box.snapshot()
    offered = dict(line.partition("\t")[::2] for line in candidates(box, "", shell="zsh"))
    assert {"--up", "-e", "broken", "shell", "yard"} <= set(offered)
    assert offered["yoke"] == "Pulls: a $(cart)"
    assert box.snapshot() == before


def open_shell(box, argv, setup):
    terminal = box.launch(Terminal, argv, size=(50, 200), env={"PS1": PROMPT, "TERM": "vt100"})
    terminal.expect_exact(PROMPT)
    terminal.sendline(setup)
    terminal.expect_exact(PROMPT)
    return terminal


def after_tab(terminal, typed):
    """Ctrl-A goes to the start of the line, to have it printed instead of run."""
    terminal.send(f"{typed}\t\x01echo $((1+1))words: \r")
    terminal.expect(r"2words: (.*?) *\r\n")
    line = terminal.match[1]
    terminal.expect_exact(PROMPT)
    return line


@pytest.mark.parametrize("argv, setup", [
    (["bash", "--norc"], "set -u; source {}/dbox/completion"),
    (["zsh", "-f"], "bindkey -e; source {}/dbox/completion"),
    (["zsh", "-f"], "bindkey -e; fpath+={}/zsh/site-functions; autoload compinit; compinit -u"),
], ids=["bash", "zsh", "zsh fpath"])
def test_tab_in_a_real_shell(box, installation, argv, setup):
    terminal = open_shell(box, argv, setup.format(installation.share.parent))
    assert {typed: after_tab(terminal, typed) for typed in UNIQUE} == UNIQUE
    terminal.send("d \t\t")
    for word in ("--up", "yoke"):
        terminal.expect_exact(word)


def test_fish_finds_its_file_and_completes(box, installation):
    Installation(box.home / ".local", installation.d, installation.checkout)
    # Otherwise a first fish goes on to index every man page, in the background.
    (box.home / ".local/share/fish/generated_completions").mkdir()

    def fish(line):
        return succeed(box, "fish", "-c", "complete --do-complete $argv", line).out.splitlines()

    for typed in UNIQUE.keys() - {"d not"}:
        assert [line.split("\t")[0] for line in fish(typed)] == UNIQUE[typed].split()[-1:]
    assert fish("d not") == []
    assert {"yoke\tPulls: a $(cart)", "--up\tStart a service"} <= set(fish("d "))


@pytest.mark.parametrize("shell, query", [("bash", "complete -p"), ("zsh", "echo $_comps")])
def test_another_program_named_d_keeps_its_completion(box, installation, shell, query):
    write(box.root / "other/d", "", 0o755)

    def mentions(path):
        script = f"source {installation.share}/completion; {query}"
        return succeed(box, shell, "-c", script, env={"PATH": path}).out.count("_dbox")

    assert mentions(box.env["PATH"]) == 2
    assert mentions(f"{box.root}/other:{box.env['PATH']}") == 1
