"""The box's own node_modules and .venv. tests/agents has the real package managers."""

import shutil

from harness.box import write
from harness.dependencies import add_macs_package, add_package, add_venv, make_project
from harness.turns import Agent

# What pre-commit's own hook does.
HOOK = """#!/bin/sh
if [ -x {python} ]; then exec {python} -m checker; fi
echo 'pre-commit not found' >&2; exit 1
"""


def test_box_installs_beside_a_macs_modules_for_every_tool_and_new_workspace(box):
    make_project(box)
    add_macs_package(box.project)
    box.tool({"tool.lua": 'require("dbox").dependencies()'})
    first = box.run("shell", "sh", "-c", "ls -A node_modules; echo linux >node_modules/own")
    assert first.out == "" and "your node_modules cannot work in the box" in first.err
    second = box.run("t", "cat", "node_modules/own")
    assert (second.out, second.err) == ("linux\n", "")
    assert box.script("ls node_modules; rm -r node_modules", "-w", "w") == "own\n"
    assert box.sh("ls node_modules") == "own\n"
    assert box.host("ls node_modules") == "@esbuild\n"
    assert "install them: `node_modules`" in box.sh("cat /sandbox/NOTE.md")


def test_pnpms_hard_links_do_not_lead_to_the_hosts_store(box):
    make_project(box)
    write(box.project / "pnpm-lock.yaml", "")
    add_package(box.project, "a")
    stored = write(box.home / "store/file", "original\n")
    (box.project / "node_modules/a/index.js").hardlink_to(stored)
    assert box.sh("cat node_modules/a/index.js; echo x >node_modules/a/index.js") == "original\n"
    assert stored.read_text() == "original\n"
    box.sh("git add -f node_modules/a/index.js")
    write(box.project / "node_modules/.cache/file", "")
    assert box.sh("cat node_modules/a/index.js") == "x\n"
    agent = Agent(box)
    add_package(box.project, "b")
    assert box.script("ls node_modules", "-w", "w") == box.sh("ls node_modules") == "a\nb\n"
    add_package(box.project, "c")
    assert box.sh("ls node_modules") == "a\nb\nc\n"
    assert agent.do("cat node_modules/a/index.js") == "x\n"
    agent.finish()
    assert list(box.state.glob("dependencies/*/*.replaced"))
    box.output("--prune")
    assert not list(box.state.glob("dependencies/*/*.replaced"))


def test_agent_builds_its_own_venv_and_commits_through_the_hosts_hook(box):
    make_project(box)
    add_venv(box.project / ".venv")
    write(box.project / ".git/hooks/pre-commit",
          HOOK.format(python=box.project / ".venv/bin/python"), 0o755)
    before = box.host("ls -lR .venv")
    box.sh("""! git commit --allow-empty -m early
        python3 -m venv --without-pip .venv
        echo 'open("checked", "w")' >"$(echo .venv/lib/*/site-packages)/checker.py"
        git commit --allow-empty -m 'in place'; rm checked""")
    box.script("git commit --allow-empty -m copy; test -e checked", "-w", "w")
    assert box.host("git log -1 --format=%s") == "in place\n"
    assert box.host("ls -lR .venv") == before


def test_prune_removes_those_of_a_project_that_is_gone(box):
    make_project(box)
    add_macs_package(box.project)
    box.sh("touch node_modules/own")
    box.output("--prune")
    assert box.sh("ls node_modules") == "own\n"
    shutil.rmtree(box.project)
    assert "dependencies of 1 project" in box.run("--prune", cwd=box.home).err
    assert not list((box.state / "dependencies").iterdir())


def test_run_in_a_subfolder_says_that_git_will_not_work(box):
    make_project(box)
    (box.project / "lib").mkdir()
    said = box.run("shell", "true", cwd=box.project / "lib").err
    assert "git will not work" in said and "--set repository=true" in said
    for choice in "true", "false":
        assert box.run("--set", f"repository={choice}", "shell", "true",
                       cwd=box.project / "lib").err == ""


def test_note_says_what_to_ask_for(box):
    note = box.sh("cat /sandbox/NOTE.md")
    for text in "`sudo`", "`docker`", "with = {", "d --install NAME", '"gh", "auth", "token"':
        assert text in note
