"""The real agents keep each place's conversations apart, and their memory together."""

import re

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.work import listing
from model import DONE
from test_real_agents import ALL_TURNS, build, complete_turn
from test_real_bridge import SESSIONS, read_on, trust_the_project, wait_for

CONTINUE = {"claude": ["--continue"], "codex": ["resume", "--last"], "pi": ["--continue"],
            "gemini": ["--resume", "latest"], "opencode": ["--continue"], "copilot": ["--continue"]}
TOPICS = ["aardvarks", "bananas", "cellos"]
AS_IN_0_4 = ["--set", "finally.conversations = nil"]
LOGIN = ["-w", "login"]


@pytest.fixture(autouse=True)
def refusals_are_quick(box):
    """OpenCode would try its package registry for a minute."""
    box.write({"opencode/config": "NETWORK=restricted\n"})


def turn(agent, prompt, *words):
    """The agent's command line, with `words` before its prompt."""
    start = ALL_TURNS[agent][:-1]
    has_flag = start[-1] == "-p"
    return [*start[:len(start) - has_flag], *words, *["-p"] * has_flag, prompt]


def continued(box, provider, agent, *flags, **options):
    """The topics that the model is reminded of when the agent continues."""
    provider.requests.clear()
    result = box.run(*flags, *turn(agent, "carry on", *CONTINUE[agent]), **options)
    assert DONE in result.out or re.search(r"(?i)no \w* ?(conversation|session)", result.err), \
        result.out + result.err
    return [topic for topic in TOPICS if provider.has_seen(topic)]


def quit_after_answer(box, terminal, prompt):
    def has_answered():
        return any((run.get("prompt"), run.get("activity")) == (prompt, "waiting")
                   for run in listing(box))

    wait_for(terminal, has_answered)
    for keys in "", "/quit", "\r":
        terminal.send(keys)
        read_on(terminal, 1)
    wait_for(terminal, lambda: "in the box: d " in terminal.transcript)
    assert terminal.finish() == 0


@pytest.mark.parametrize("agent", ALL_TURNS)
def test_each_place_continues_its_own_conversation(box, provider, agent):
    make_repository(box)
    build(box, agent)
    provider.command = "true"
    complete_turn(box, *AS_IN_0_4, *turn(agent, "aardvarks"))
    complete_turn(box, *LOGIN, *turn(agent, "bananas"))
    assert continued(box, provider, agent) == ["aardvarks"]
    assert continued(box, provider, agent, *LOGIN) == ["bananas"]
    box.output("--drop", "login", "--force")
    assert continued(box, provider, agent, *LOGIN) == []
    assert continued(box, provider, agent) == ["aardvarks"]


def test_two_projects_at_one_path_continue_their_own(box, provider):
    other = write(box.home / "other/file", "").parent
    provider.command = "true"
    box.write({"claude/tool.lua": 'mounts[ctx.cwd] = nil; mounts["/work"] = dir(ctx.cwd)'})
    complete_turn(box, *AS_IN_0_4, *turn("claude", "aardvarks"))
    assert continued(box, provider, "claude") == ["aardvarks"]
    complete_turn(box, *turn("claude", "bananas"), cwd=other)
    assert continued(box, provider, "claude") == ["aardvarks"]
    assert continued(box, provider, "claude", cwd=other) == ["bananas"]
    assert continued(box, provider, "claude", *AS_IN_0_4, cwd=other) == ["aardvarks"]


@pytest.mark.parametrize("is_linked", [False, True])
def test_claudes_memory_is_shared_with_a_workspace(box, provider, is_linked):
    make_repository(box)
    if is_linked:
        box.host("git worktree add -q ../linked")
        box.project = box.home / "linked"
    complete_turn(box, *LOGIN, *turn("claude", "go"))
    [folder] = set(re.findall(r"/home/devuser/\.claude/projects/[\w-]+/memory",
                              "".join(provider.requests)))
    provider.call = "Write", {"file_path": f"{folder}/MEMORY.md", "content": "Likes cellos.\n"}
    complete_turn(box, *LOGIN, *turn("claude", "remember"))
    provider.call = None
    for flags in [], ["-w", "other"]:
        provider.requests.clear()
        complete_turn(box, *flags, *turn("claude", "go"))
        assert provider.has_seen("Likes cellos.")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode", "pi"])
def test_the_line_at_the_end_resumes_the_conversation(box, provider, agent):
    def ask_and_quit(terminal, prompt):
        wait_for(terminal, lambda: ready in terminal.transcript)
        for keys in "", prompt, "\r":
            terminal.send(keys)
            read_on(terminal, 1)
        quit_after_answer(box, terminal, prompt)
        return re.search(r"to resume it in the box: d (.*)", terminal.transcript)[1].split()

    words, ready = SESSIONS.get(agent) or (ALL_TURNS[agent][:-2], "claude-sonnet")
    build(box, agent)
    make_repository(box)
    trust_the_project(box, agent)
    provider.command = "true"
    terminal = box.terminal(*LOGIN, *words, size=(40, 120))
    line = ask_and_quit(terminal, "aardvarks")
    assert line[:3] == [*LOGIN, agent] and terminal.transcript.count(line[-1]) > 1
    provider.requests.clear()
    complete_turn(box, *LOGIN, *turn(agent, "carry on", *line[3:]))
    assert provider.has_seen("aardvarks", "carry on")


def test_copilots_line_resumes_the_conversation(box, provider):
    make_repository(box)
    terminal = box.terminal(*turn("copilot", "aardvarks"))
    assert terminal.finish() == 0
    flag = re.search(r"to resume it in the box: d copilot (\S+)", terminal.transcript)[1]
    complete_turn(box, *turn("copilot", "carry on", flag))
    assert provider.has_seen("aardvarks", "carry on")


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_at_a_terminal_too_each_place_continues_its_own(box, provider, agent):
    def converse(prompt, flags=(), more=()):
        provider.requests.clear()
        terminal = box.terminal(*flags, *words, *more, prompt, size=(40, 120))
        quit_after_answer(box, terminal, prompt)
        return [topic for topic in TOPICS if provider.has_seen(topic, prompt)]

    words, _ = SESSIONS[agent]
    make_repository(box)
    trust_the_project(box, agent)
    converse("aardvarks")
    converse("bananas", LOGIN)
    assert converse("carry on", more=CONTINUE[agent]) == ["aardvarks"]
    assert converse("and again", LOGIN, CONTINUE[agent]) == ["bananas"]
