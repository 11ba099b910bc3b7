"""What the real agents get from the host: logins, pasted images, and the user's own files."""

import base64
import contextlib
import json
import shlex
import time
import urllib.error
import urllib.parse
import urllib.request

import pexpect
import pytest

from harness.box import write
from harness.bridge import Clipboard, pasted, png, stand_in_browser
from harness.guards import make_repository
from harness.waiting import eventually
from harness.work import listing
from model import DONE
from test_real_agents import KEY, TURNS, complete_turn

# For each: its words, and a text that shows when it is ready for a prompt.
SESSIONS = {
    "claude": (["-e", f"ANTHROPIC_AUTH_TOKEN={KEY}", "claude"], "bypass"),
    "codex": (["codex", "--model", "mock"], "mock"),
    "gemini": ([*TURNS["gemini"][:-2]], "Type your message"),
    "opencode": ([*TURNS["opencode"][:3], "--model", "anthropic/claude-sonnet-4-5"],
                 "Ask anything"),
}
HOMES = {"claude": ".claude/CLAUDE.md", "codex": ".codex/AGENTS.md", "gemini": ".gemini/GEMINI.md",
         "opencode": ".config/opencode/AGENTS.md"}
SERVER = """
import json, sys
open("served", "w")
for line in sys.stdin:
    request = json.loads(line)
    result = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "tools": [],
              "serverInfo": {"name": "mine", "version": "1"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def read_on(terminal, seconds):
    """Keeps the screen flowing, and answers a question for the cursor's place."""
    with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
        while terminal.expect_exact("\x1b[6n", timeout=seconds) == 0:
            terminal.send("\x1b[1;1R")


def wait_for(terminal, condition):
    assert eventually(lambda: read_on(terminal, 0.2) or condition()), terminal.transcript[-3000:]


@pytest.mark.parametrize("words", [["codex", "login"], ["claude", "auth", "login"]], ids=" ".join)
def test_login_reaches_its_callback(box, provider, words):
    opened = stand_in_browser(box)
    terminal = box.terminal("--set", 'network = "restricted"', *words)
    wait_for(terminal, opened)
    query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(opened()[0]).query))
    assert urllib.parse.urlsplit(query["redirect_uri"]).hostname in ("localhost", "127.0.0.1")
    with contextlib.suppress(urllib.error.URLError, ConnectionError):
        urllib.request.urlopen(f"{query['redirect_uri']}?code=the-code&state={query['state']}")
    wait_for(terminal, lambda: provider.has_seen("token", "the-code"))


def trust_the_project(box, agent):
    data = box.tree / agent / "profiles/default/data" / agent
    if agent == "claude":
        write(data / ".claude.json",
              json.dumps({"projects": {str(box.project): {"hasTrustDialogAccepted": True}}}))
    elif agent == "codex":
        box.output("codex", "login", "--with-api-key", data=KEY.encode())
        with open(data / "config.toml", "a") as config:
            config.write(f'\n[projects."{box.project}"]\ntrust_level = "trusted"\n')


@pytest.mark.parametrize("how", ["ctrl-v", "drag"])
@pytest.mark.parametrize("agent", SESSIONS)
def test_pasted_image_reaches_the_model(box, provider, agent, how):
    words, prompt = SESSIONS[agent]
    make_repository(box)
    trust_the_project(box, agent)
    image = write(box.home / "my shot.png", png())
    Clipboard(box).copy(image.read_bytes(), "image/png")
    terminal = box.terminal(*words, size=(40, 120))
    wait_for(terminal, lambda: prompt in terminal.transcript)
    for keys in "", "\x16" if how == "ctrl-v" else pasted(f"'{image}'"), " what is this", "\r":
        terminal.send(keys)
        read_on(terminal, 2)
    wait_for(terminal, lambda: provider.has_seen(base64.b64encode(image.read_bytes()).decode()))


@pytest.mark.parametrize("agent", TURNS)
def test_own_instructions_skills_and_servers_are_used(box, provider, agent):
    make_repository(box)
    notes = write(box.home / HOMES[agent], "Always mention walruses.\n")
    write(notes.parent / "skills/juggle/SKILL.md",
          "---\nname: juggle\ndescription: Keeps seven plates aloft\n---\nThrow.\n")
    write(box.project / "server.py", SERVER)
    servers = {"mcpServers": {"mine": {"command": "python3", "args": ["server.py"]}}}
    write(box.home / ".claude.json", json.dumps(servers))
    write(box.home / ".gemini/settings.json", json.dumps(servers))
    write(box.home / ".codex/config.toml", '[mcp_servers.mine]\ncommand = "python3"\n'
                                           'args = ["server.py"]\n')
    write(box.home / ".config/opencode/opencode.json",
          json.dumps({"mcp": {"mine": {"type": "local", "command": ["python3", "server.py"]}}}))
    box.write({"global.lua": 'require("dbox.agent").from_host()'})
    complete_turn(box, *TURNS[agent])
    for text in "walruses", "juggle", "You run in a dbox container":
        assert provider.has_seen(text), text
    assert (box.project / "served").exists()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_kept_run_is_left_and_rejoined_in_tmux_at_another_size(box, provider, agent):
    def tmux(*words):
        return box.host(shlex.join(["tmux", "-S", str(box.root / "tmux"), *words]))

    def shows(session, text):
        return eventually(lambda: text in tmux("capture-pane", "-pt", session))

    def ask(session, text):
        tmux("send-keys", "-t", session, text)
        assert shows(session, text)
        time.sleep(1)  # or Enter counts as part of a paste
        tmux("send-keys", "-t", session, "Enter")
        assert eventually(lambda: provider.has_seen(text))

    words, prompt = SESSIONS[agent]
    make_repository(box)
    trust_the_project(box, agent)
    try:
        tmux("new", "-ds", "wide", "-x150", "-y45", "sh", "-c",
             'd "$@"; echo back in the shell; read line', "sh", "--set", "keep = true", *words)
        assert shows("wide", prompt)
        ask("wide", "first question")
        assert shows("wide", DONE)
        tmux("send-keys", "-t", "wide", "C-\\")
        assert shows("wide", "back in the shell")
        assert tmux("display", "-pt", "wide", "#{alternate_on} #{cursor_flag}") == "0 1\n"
        tmux("new", "-ds", "narrow", "-x70", "-y30", "d", "-a")
        assert shows("narrow", DONE)
        ask("narrow", "second question")
        box.output("--stop", listing(box)[0]["name"])
    finally:
        tmux("kill-server")
