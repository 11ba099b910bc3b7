"""Each real agent, with a dummy key, against the mock model."""

import base64
import json
import re
import urllib.request

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.network import PRIVATE
from harness.servers import serving
from harness.services import fetch
from harness.waiting import PATIENCE, eventually
from model import DONE, Model

USER = 4321
KEY = "sk-dummy"
TURNS = {
    "claude": ["-e", f"ANTHROPIC_API_KEY={KEY}", "claude", "-p", "go"],
    "codex": ["-e", f"CODEX_API_KEY={KEY}", "codex", "exec", "--model", "mock", "go"],
    "gemini": ["-e", f"GEMINI_API_KEY={KEY}", "gemini", "--model", "mock", "-p", "go"],
    "opencode": ["-e", f"ANTHROPIC_API_KEY={KEY}", "opencode", "run",
                 "--model", "anthropic/claude-sonnet-4-5", "go"],
}
COPILOT = f"""env.COPILOT_PROVIDER_API_KEY = "{KEY}"; env.COPILOT_PROVIDER_TYPE = "anthropic"
    env.COPILOT_PROVIDER_BASE_URL = "https://api.anthropic.com"; allow_hosts = "api.anthropic.com"
    env.COPILOT_MODEL = "claude-sonnet-4.5" """
ALL_TURNS = {
    **TURNS, "copilot": ["--set", COPILOT, "copilot", "-p", "go"],
    "pi": ["-e", f"ANTHROPIC_API_KEY={KEY}", "pi", "--model", "anthropic/claude-sonnet-4-5",
           "-p", "go"],
}


def complete_turn(box, *args, **options):
    result = box.run(*args, **options)
    assert result.status == 0 and DONE in result.out, result.out + result.err
    return result


def build(box, agent):
    """Copying the many files of pi or OpenClaw onto an image can take minutes, and is no hang."""
    builder = box.start("--build", agent)
    _, said = builder.communicate(timeout=5 * PATIENCE)
    assert builder.returncode == 0, said


@pytest.mark.parametrize("agent", TURNS)
def test_version_and_subcommands_work_on_a_new_profile(box, agent, capsys):
    box.become(USER, USER)
    version = box.output(agent, "--version")
    assert re.search(r"\d+\.\d+\.\d+", version)
    with capsys.disabled():
        print(f" {agent}: {version.strip()}")
    listing = box.run(agent, "mcp", "list")
    assert listing.status == 0 and "No MCP servers" in listing.out + listing.err, listing.err


@pytest.mark.parametrize("agent", ALL_TURNS)
def test_a_guarded_turn_commits_in_a_linked_worktree(box, provider, agent):
    repository, worktree = make_repository(box), box.home / "linked"
    box.host(f"git worktree add -q -b work {worktree}")
    write(worktree / ".env", "PASSWORD=hidden\n")
    box.write({"global.lua": 'network = "restricted"\nmask = { ".env" }\n'})
    provider.command = ("{ cat .env; curl -sI http://refused.test | head -n 1; } >proof"
                        " && git add proof && git commit -m 'By the agent'")
    box.become(USER, USER)
    build(box, agent)
    result = complete_turn(box, *ALL_TURNS[agent], cwd=worktree)
    assert box.host("git log -1 --format='%an: %s' work", cwd=repository) == "Test: By the agent\n"
    assert re.fullmatch(r"HTTP/1.. 403 .*\s*", box.host("git show work:proof", cwd=repository))
    assert (worktree / "proof").stat().st_uid == USER
    assert "refused.test" in result.err
    assert provider.has_seen("You run in a dbox container", "Masked, so they only look empty")
    assert provider.has_seen(KEY) and not provider.has_seen("PASSWORD=hidden")


@pytest.mark.parametrize("agent", TURNS)
def test_with_approvals_on_the_same_turn_writes_nothing(box, provider, agent):
    make_repository(box)
    box.become(USER, USER)
    result = box.run("-e", "NO_SKIP_PERMISSIONS=1", *TURNS[agent])
    assert provider.has_seen(KEY), result.out + result.err
    assert not (box.project / "proof").exists()


@pytest.mark.parametrize("agent, path, args", [
    ("claude", "", ["-p", "go"]), ("codex", "/v1", ["exec", "go"])])
def test_the_endpoint_given_on_the_first_run_is_used_from_then_on(box, endpoint, agent, path, args):
    terminal = box.terminal("-y", f"{agent}-other", *args)
    for prompt, answer in [("[y/N]", "y"), ("Base URL", endpoint.url + path), ("API key", KEY),
                           ("Model", "their-model")]:
        terminal.expect_exact(prompt)
        terminal.sendline(answer)
    assert terminal.finish() == 0 and KEY not in terminal.transcript, terminal.transcript
    assert endpoint.has_seen(f"Bearer {KEY}", "their-model")
    (box.project / "proof").unlink()
    complete_turn(box, f"{agent}-other", *args)
    assert (box.project / "proof").read_text() == "written\n"


def test_endpoint_on_the_users_own_network_is_reached_with_no_warning(box):
    with serving(Model(PRIVATE)) as model:
        box.write({"claude/env": f"ANTHROPIC_BASE_URL={model.url}\nANTHROPIC_AUTH_TOKEN={KEY}\n"})
        assert "warning" not in complete_turn(box, "claude", "-p", "go").err
    assert (box.project / "proof").read_text() == "written\n"


@pytest.mark.parametrize("args", [
    ["claude", "--permission-mode", "plan", "--help"], ["codex", "-a", "never", "login", "status"],
    ["gemini", "--approval-mode", "plan", "--list-extensions"]], ids=lambda args: args[0])
def test_the_users_own_approval_flags_are_accepted(box, args):
    result = box.run(*args)
    assert not re.search("cannot (be )?use", result.err, re.I), result.err


@pytest.mark.parametrize("flags, config", [
    (["--agent", "plan"], {}), ([], {"permission": {"edit": "deny"}}), ([], None)],
    ids=["plan", "deny", "neither"])
def test_opencode_keeps_to_plan_mode_and_the_users_own_rules(box, provider, flags, config):
    write(box.project / "opencode.json", json.dumps(config or {}))
    provider.call = "write", {"filePath": str(box.project / "proof"), "content": "written"}
    box.run(*TURNS["opencode"], *flags)
    assert provider.has_seen("tool_result") and (box.project / "proof").exists() == (config is None)


def test_opencode_serves_only_those_who_have_its_password(box, provider):
    box.write({"opencode/env": f"ANTHROPIC_API_KEY={KEY}\n"})
    box.become(USER, USER)
    assert "127.0.0.1:4096" in box.run("-u", "opencode").err
    assert fetch(4096, "/global/health") is None
    password = (box.tree / "opencode/profiles/default/password").read_text().strip()
    login = base64.b64encode(f"opencode:{password}".encode()).decode()
    request = urllib.request.Request("http://127.0.0.1:4096/global/health",
                                     headers={"Authorization": f"Basic {login}"})
    assert json.load(urllib.request.urlopen(request))["healthy"]
    # When attached, it can exit before it has printed the model's last words.
    box.output("--set", 'command_container = "service"', *TURNS["opencode"][2:],
               "--attach", "http://127.0.0.1:4096")
    assert provider.has_seen(KEY, "tool_result")
    assert (box.project / "proof").read_text() == "written\n"
    box.output("-d", "opencode")


def test_openclaw_serves_and_completes_a_turn_on_a_restricted_network(box, provider, capsys):
    box.write({"openclaw/env": f"ANTHROPIC_API_KEY={KEY}\n",
               "openclaw/config": "NETWORK=restricted\n"})
    box.become(USER, USER)
    build(box, "openclaw")
    assert "127.0.0.1:18789" in box.run("-u", "openclaw").err
    with capsys.disabled():
        print(f" {box.output('openclaw', '--version').strip()}")
    assert eventually(lambda: fetch(18789, "/readyz"))
    complete_turn(box, "openclaw", "agent", "--agent", "main", "--message", "go",
                  "--model", "anthropic/claude-sonnet-5")
    workspace = box.tree / "openclaw/profiles/default/data/openclaw/workspace"
    assert (workspace / "proof").exists(), provider.tool_results()
    assert (workspace / "proof").read_text() == "written\n"
    assert provider.has_seen("You run in a dbox container")
    box.output("-d", "openclaw")
