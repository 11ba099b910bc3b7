"""The shipped agents' own logic, with a reporter in each agent's place.

tests/agents runs the real ones.
"""

import json
import os
import re
import tomllib

import pytest

from harness.agents import SKIPPING, show
from harness.box import write
from harness.network import MockNetwork, sealed_gateway
from harness.services import fetch, free_port

REPORTER = """#!/usr/bin/python3
import json, os, sys
print("report", json.dumps({"args": sys.argv[1:], "cwd": os.getcwd(), "env": dict(os.environ)}))
"""
SERVER = """#!/bin/sh
[ "$1" != status ] || exec cat /tmp/readyz
for port; do :; done
echo "$OPENCODE_SERVER_PASSWORD$OPENCLAW_GATEWAY_TOKEN" >/tmp/readyz
exec python3 -m http.server --directory /tmp "$port"
"""
KEY = "sk-\"dummy\"\\$(key)'"


def impersonate(box, agent, program=REPORTER):
    write(box.tree / agent / "program", program, 0o755)
    box.write({f"{agent}/tool.local.lua":
               f'build = nil\nmounts["/usr/local/bin/{agent}"] = '
               'file { "program", readonly = true }\n'})


def report(box, *args, **options):
    return json.loads(box.output(*args, **options).removeprefix("report"))


def state(box, agent, profile="default"):
    return box.tree / agent / "profiles" / profile / "data" / agent


def mode(path):
    return path.stat().st_mode & 0o777


def converse(box, args, *exchanges):
    """Answers each prompt in turn. The agent must then start, with nothing more asked."""
    terminal = box.terminal(*args)
    for prompt, answer in exchanges:
        terminal.expect_exact(prompt)
        terminal.sendline(answer)
    assert terminal.expect(["report {", r"\[y/N\]"]) == 0, terminal.transcript
    assert terminal.finish() == 0
    return terminal.transcript


def give_endpoint(box, tool, url, model):
    transcript = converse(box, ["-y", tool], ("[y/N]", "maybe"), ("[y/N]", "Y"),
                          ("Base URL", "llm.test"), ("Base URL", url), ("API key", KEY),
                          ("Model", model))
    assert "dummy" not in transcript


@pytest.mark.parametrize("agent, hosts", [
    ("claude", ["mcp-proxy.anthropic.com"]),
    ("pi", ["github.com", "api.github.com", "api.individual.githubcopilot.com"])])
def test_restricted_allows_connectors_and_logins(box, agent, hosts):
    urls = " ".join(f"https://{host}/" for host in hosts)
    impersonate(box, agent, f"#!/bin/sh\nexec curl -sS --cacert network.pem {urls}\n")
    with MockNetwork(sealed_gateway(), box.project, hosts):
        assert box.output("--set", 'network = "restricted"', agent) == "page\n" * len(hosts)


def test_claude_asks_once_for_an_endpoint_and_keeps_it_to_the_profile(box):
    impersonate(box, "claude")
    write(box.home / ".claude/.credentials.json", "the host's login")
    give_endpoint(box, "claude-zai", "https://llm.test/anthropic/v1/", "big model")
    settings = state(box, "claude", "zai") / "settings.json"
    assert json.loads(settings.read_text())["env"].items() >= {
        "ANTHROPIC_BASE_URL": "https://llm.test/anthropic", "ANTHROPIC_AUTH_TOKEN": KEY,
        "ANTHROPIC_MODEL": "big model"}.items()
    assert mode(settings) == 0o600
    converse(box, ["claude-zai"], ("your login. [y/N]", "y"))

    converse(box, ["claude"], ("your login. [y/N]", "y"), ("[y/N]", ""))
    converse(box, ["claude"])
    kept = "".join(path.read_text() for path in state(box, "claude").iterdir())
    assert "llm.test" not in kept and "host's login" not in kept


def test_codex_adds_an_endpoint_to_the_users_own_config(box):
    impersonate(box, "codex")
    config = write(state(box, "codex") / "config.toml", 'model = "old"\n[tui]\nmodel = "kept"')
    give_endpoint(box, "codex", "https://llm.test/v1", "new")
    assert tomllib.loads(config.read_text()) == {
        "model": "new", "model_provider": "endpoint", "tui": {"model": "kept"},
        "model_providers": {"endpoint": {"name": "endpoint", "base_url": "https://llm.test/v1",
                                         "experimental_bearer_token": KEY}}}
    assert mode(config) == 0o600


def test_only_a_finished_dialogue_at_a_terminal_counts_as_asked(box):
    impersonate(box, "claude")
    piped = box.run("claude", "-p", data=b"y\n")
    assert (piped.status, piped.err) == (0, "")
    converse(box, ["claude", "--version"])
    terminal = box.terminal("claude")
    for prompt, answer in [("[y/N]", "y\n"), ("Base URL", "http://llm.test\n"), ("API key", "\3")]:
        terminal.expect_exact(prompt)
        terminal.send(answer)
    assert terminal.finish() == 130 and "report" not in terminal.transcript
    converse(box, ["claude"], ("[y/N]", "n"))
    assert "llm.test" not in (state(box, "claude") / "settings.json").read_text()


def test_settings_that_the_user_made_or_broke_are_left_alone(box):
    impersonate(box, "gemini")
    settings = state(box, "gemini") / "settings.json"
    write(settings, '{"security": {"auth": {"selectedType": "vertex-ai"}}}')
    box.output("-e", "GEMINI_API_KEY=dummy", "gemini")
    assert json.loads(settings.read_text()) == {
        "security": {"auth": {"selectedType": "vertex-ai"}}, "general": {"enableAutoUpdate": False}}
    write(settings, "{ // a comment\n}")
    result = box.run("gemini")
    assert result.status == 0 and "could not set general.enableAutoUpdate" in result.err
    assert settings.read_text() == "{ // a comment\n}"
    assert sorted(os.listdir(settings.parent)) == ["settings.json", "trustedFolders.json"]


@pytest.mark.parametrize("agent, env_file", [
    ("claude", "env"), ("codex", "codex/env.local"), ("gemini", "gemini/profiles/default/env")])
def test_approvals_are_off_until_an_env_file_says_otherwise(box, agent, env_file):
    impersonate(box, agent)
    args = ["it's $HOME", "", "--", "--yolo"]
    seen = report(box, agent, *args)
    assert (seen["args"], seen["cwd"]) == ([SKIPPING[agent], *args], str(box.project))
    box.write({env_file: "NO_SKIP_PERMISSIONS=1\n"})
    assert report(box, agent, *args)["args"] == args


def test_opencode_gets_its_flag_only_where_that_works(box):
    impersonate(box, "opencode")
    for given, passed in [("auth list", "auth list"), ("run a b", "run --auto a b"),
                          ("--model m", "--auto --model m")]:
        seen = report(box, "opencode", *given.split())
        assert seen["args"] == passed.split() and "OPENCODE_PERMISSION" not in seen["env"]
    seen = report(box, "-e", "NO_SKIP_PERMISSIONS=1", "opencode")
    assert json.loads(seen["env"]["OPENCODE_PERMISSION"])["bash"] == "ask"


@pytest.mark.parametrize("agent, port, file", [
    ("opencode", 4096, "password"), ("openclaw", 18789, "token")])
def test_a_service_gets_its_port_and_a_token_of_its_own(box, agent, port, file):
    impersonate(box, agent, SERVER)
    [published] = show(box, "-u", agent)["ports"]
    assert published["value"] == f"127.0.0.1:{port}"
    host_port = free_port()
    box.write({f"{agent}/profiles/default/profile.lua": f"ports[{port}] = {host_port}\n"})
    path = box.tree / agent / "profiles/default" / file

    started = box.run("-u", agent)
    assert started.status == 0 and str(path) in started.err, started.err
    token = path.read_text()
    assert re.fullmatch(r"[0-9a-f]{48}\n", token) and mode(path) == 0o600
    assert fetch(host_port, "/readyz") == token
    assert (box.run(agent, "status").out == token) == (agent == "openclaw")
    described = box.engine.call("GET", f"/containers/dbox-{agent}-default/json")
    public = [started.err, show(box, "-u", agent), described]
    assert token.strip() not in str(public)
    box.output("-r", agent)
    assert fetch(host_port, "/readyz") == token

    box.run("-y", "--set", 'command_container = "new"', f"{agent}-other", "status")
    assert (path.parents[1] / "other" / file).read_text() != token
    box.output("-d", agent)
