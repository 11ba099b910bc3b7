"""agent.from_host(), with a shell in each agent's place. tests/agents asks the real ones."""

import json
import tomllib

import pytest

from harness.box import write

KEY = "sk-ant-" + "0123456789abcdef0123"
HOMES = {"claude": ".claude", "codex": ".codex", "gemini": ".gemini",
         "opencode": ".config/opencode"}
NOTES = {"claude": "CLAUDE.md", "gemini": "GEMINI.md"}
FINE = {"command": "/opt/homebrew/bin/python3", "args": ["-m", 'a "b"'],
        "env": {"LEVEL": "debug", "API_KEY": "${MY_KEY}"}}
LEFT_OUT = {
    "keyed": ({"command": "sh", "env": {"API_KEY": "short"}}, "its API_KEY may hold a key"),
    "flagged": ({"command": "sh", "args": ["--token", "short"]}, "its --token may hold a key"),
    "header": ({"url": "https://a.test", "headers": {"X-A": KEY}}, "its X-A may hold a key"),
    "inside": ({"command": "sh", "env": {"DB": "User=sa;Password=short"}}, "its DB may hold a key"),
    "in a script": ({"command": "sh", "args": ["-c", "a --api-key short"]}, "may hold a key"),
    "number": ({"command": "sh", "env": {"MYSQL_PWD": 123456}}, "its MYSQL_PWD may hold a key"),
    "ipv6": ({"url": "http://[::1]/mcp"}, "allow_localhost = { 80 }"),
    "query": ({"url": "https://a.test/?k=short"}, "its url may hold a key"),
    "local": ({"url": "http://localhost:3845/mcp"}, "allow_localhost = { 3845 }"),
    "script": ({"command": "sh", "args": ["/opt/server.sh"]}, "/opt/server.sh is on the host"),
    "absent": ({"command": "uvx"}, "the image has no uvx"),
}


@pytest.fixture(autouse=True)
def from_host(box):
    box.write({"global.lua": 'require("dbox.agent").from_host()',
               **{f"{agent}/tool.lua": "build = nil" for agent in HOMES}})


@pytest.mark.parametrize("agent", HOMES)
def test_own_files_are_shown_read_only_through_symlinks_and_no_login_key_or_history(box, agent):
    home, dotfiles = box.home / HOMES[agent], box.home / "dotfiles"
    notes = NOTES.get(agent, "AGENTS.md")
    write(dotfiles / ".git/HEAD", "")
    write(dotfiles / "notes", "my notes\n")
    write(dotfiles / "review/SKILL.md", "my skill; password: example\n")
    for name in ".credentials.json", "auth.json", "history.jsonl", "skills/a/.env", "../diary", \
            "skills/a/secrets.env", "skills/a/token.json", "../.ssh/config":
        write(home / name, "private\n")
    write(home / "skills/a/keyed.md", f"private {KEY}\n")
    (home / notes).symlink_to(dotfiles / "notes")
    (home / "skills/review").symlink_to(dotfiles / "review")
    (home / "skills/a/login").symlink_to(home / "auth.json")
    (home / "skills/a/ssh").symlink_to((home / "../.ssh").resolve())
    write(home / "skills/a/config.json", '{"private": 1, "api_key": "0123abcd"}')
    (dotfiles / "review/planted").symlink_to((home / "../diary").resolve())
    result = box.run("-s", agent, "-c", f"""cd ~/{HOMES[agent]}; cat {notes}
        cat {{.,/etc/codex}}/skills/review/SKILL.md; echo >>{notes} || echo read-only
        grep -rs private ~ /etc/codex""")
    assert result.out == "my notes\nmy skill; password: example\nread-only\n"
    assert "keyed.md" in result.err and "planted" in result.err


def test_servers_are_shown_or_named_once_with_the_reason(box):
    servers = {"fine": FINE, **{name: server for name, (server, _) in LEFT_OUT.items()}}
    write(box.home / ".claude.json", json.dumps({
        "oauthAccount": KEY, "mcpServers": servers,
        "projects": {str(box.project): {"mcpServers": {"remote": {"url": "https://a.test/mcp"}}}}}))
    result = box.run("-s", "claude", "-c", "cat $DBOX_MCP_CONFIG")
    assert json.loads(result.out)["mcpServers"] == {
        "fine": {**FINE, "command": "python3"}, "remote": {"url": "https://a.test/mcp"}}
    for name, (_, why) in LEFT_OUT.items():
        assert any(f"server {name}: " in line and why in line for line in result.err.splitlines())
    again = box.run("-s", "claude", "-c", "cat /sandbox/hooks/*")
    assert again.err == "" and KEY not in again.out and "short" not in again.out


def test_settings_are_read_as_people_write_them(box):
    write(box.home / ".codex/config.toml", """\ufeffmodel = "x" # a comment\r
notes = '''
[mcp_servers.not_one]'''
when = 2026-01-02 03:04:05
[projects."/a.b"]
trust_level = 'trusted'
[mcp_servers."a b"]
command = "sh"
args = [
    "-c", # why
    'echo \\n "#"',
]
startup_timeout_sec = 20
enabled = false
[mcp_servers."a b".env]
LEVEL = "a\\"b"
""")
    config = tomllib.loads(box.output("-s", "codex", "-c", "cat /tmp/codex-note.toml"))
    assert config["mcp_servers"] == {"a b": {
        "command": "sh", "args": ["-c", 'echo \\n "#"'], "startup_timeout_sec": 20,
        "enabled": False, "env": {"LEVEL": 'a"b'}}}
    write(box.home / ".config/opencode/opencode.jsonc",
          '{ // mine\n"mcp": {"a": {"type": "local", "command": ["/bin/sh", "a//,]",],},},}')
    assert json.loads(box.output("-s", "opencode", "-c", "cat $OPENCODE_CONFIG")) == \
        {"mcp": {"a": {"type": "local", "command": ["sh", "a//,]"]}}}
    write(box.home / ".claude.json", "{")
    assert "is not JSON" in box.run("-s", "claude", "-c", "true").err
