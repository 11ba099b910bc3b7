"""A project's .dbox.lua: nothing of it runs unapproved, and approval has limits."""

import json

import pytest

from harness.box import write
from harness.guards import make_repository, write_files


SHOW = ("--show", "--json", "t")
PROFILE = "t/profiles/default/profile.lua"


@pytest.fixture(autouse=True)
def tool(box):
    box.tool()


def allow(box, text):
    write(box.project / ".dbox.lua", text)
    return box.output("--allow")


def test_approval_is_for_one_path(box):
    allow(box, "env.A = 1")
    box.output(*SHOW)
    other = write(box.home / "other/.dbox.lua", "env.A = 1").parent
    assert "is not allowed yet" in box.refusal(*SHOW, cwd=other)


def test_denied_file_is_ignored_whatever_it_becomes(box):
    allow(box, 'env.A = "from-project"')
    assert "from-project" in box.output(*SHOW)
    box.output("--deny")
    assert "from-project" not in box.output(*SHOW)
    write(box.project / ".dbox.lua", 'env.A = "from-project, again"')
    assert "from-project" not in box.output(*SHOW)
    box.output("--allow")
    assert "from-project" in box.output(*SHOW)


def test_file_above_the_repository_is_not_the_projects(box):
    make_repository(box)
    write(box.home / ".dbox.lua", "error()")
    json.loads(box.output(*SHOW))
    assert "there is no .dbox.lua" in box.refusal("--allow")


def test_allow_asks_on_a_terminal_and_shows_what_a_terminal_would_hide(box):
    write(box.project / ".dbox.lua", 'env.A = "\x1b[2K" --\renv.B = "\u202e\u009b"\n')
    for answer, status in (("n", 125), ("y", 0)):
        terminal = box.terminal("--allow")
        terminal.expect_exact("Allow it?")
        terminal.sendline(answer)
        assert terminal.finish() == box.run(*SHOW).status == status
        assert r'env.A = "\x1b[2K" --\x0denv.B = "\xe2\x80\xae\u009b"' in terminal.transcript


READ_ONLY = 'mounts.sub = dir { ctx.cwd .. "/sub", readonly = true }'
FORBIDDEN = [
    ("", "host_pre.x = function() end"),
    ("", "host_post.x = function() end"),
    ("", 'env.A = secret { env = "HOME" }'),
    ("", 'env.A = ctx.getenv("HOME")'),
    ("", 'runtime = "runc"'),
    ("", 'env.A = ctx.read("~/private")'),
    ("", 'env.A = ctx.read(ctx.cwd .. "/link/private")'),
    ("", 'network = "host"'),
    ("", "ssh_agent = true"),
    ("", "proxy_env = true"),
    ("", 'cap_add = { "NET_RAW" }'),
    ("", "allow_home = true"),
    ("", 'mounts["/x"] = dir "~/data"'),
    ("", 'mounts["/x"] = dir "../data"'),
    ("", 'mounts["/x"] = dir(ctx.home .. "/project/link/data")'),
    ("", 'mounts["~/x"] = volume()'),
    ("", 'require "mine"'),
    ("", 'protect[".git/hooks"] = nil'),
    ("", "protect = nil"),
    ('mask = ".env"', 'mask[".env"] = false'),
    ('mask = ".env"', "mask = nil"),
    ('mask = ".env"', 'env.A = ctx.read(ctx.cwd .. "/.env")'),
    ('mask = ".env"', 'dockerfile = ctx.cwd .. "/Dockerfile"'),
    ('mask = "*.pem"', 'ca_certs = ctx.cwd .. "/key.pem"'),
    ('network = "none"', 'network = "restricted"'),
    ('network = "internal"', 'network = "bridge"'),
    ('network = "restricted"', "network = nil"),
    ('network = "restricted"', 'dockerfile = ctx.cwd .. "/Dockerfile"'),
    (READ_ONLY, 'mounts["/x"] = dir(ctx.cwd .. "/sub")'),
    (READ_ONLY, "mounts.sub = nil"),
    (READ_ONLY, 'workdir = "/tmp"'),
]


@pytest.mark.parametrize("earlier, line", FORBIDDEN)
def test_approved_file_cannot_do_what_a_profile_can(box, earlier, line):
    write_files(box.home, "private", "project/.env", "project/sub/file")
    write(box.project / "Dockerfile", "FROM scratch\n")
    write(box.project / "key.pem", "-----BEGIN CERTIFICATE-----\n")
    (box.project / "link").symlink_to(box.home)
    box.write({"lua/mine.lua": "", "t/tool.lua": earlier, PROFILE: line})
    # Nobody may mount through a symlink that leads out: a run could have made it.
    assert box.run(*SHOW).status == (125 if "/project/link" in line else 0)
    box.write({PROFILE: ""})
    allow(box, f"\n{line}")
    assert ".dbox.lua:2" in box.refusal(*SHOW)


def test_projects_file_cannot_get_round_a_guard_of_projects_lua(box):
    write(box.project / ".env", "PASSWORD=x")
    write(box.project / ".dbox.lua", 'env.LEAK = ctx.read ".env"')
    box.write({"projects.lua": 'mask = ".env"'})
    assert "could not run" in box.run("--allow").err
    assert "which is masked" in box.refusal("shell", "true")


def test_projects_hosts_are_left_out_of_a_restricted_network_with_a_warning(box):
    write(box.project / ".dbox.lua", 'allow_hosts = { "example.test" }')
    box.output("--allow")
    box.write({"global.lua": 'network = "restricted"'})
    result = box.run("--show", "shell")
    assert result.status == 0 and "example.test" not in result.out
    assert "example.test is left out" in result.err and "d --allow-host example.test" in result.err


def test_tool_with_a_service_and_no_command_is_sound(box):
    box.write({"db/tool.lua": 'service = { "sleep", "100" }'})
    assert box.output("--check") == "all tools: no errors\n"
    assert "d -u db" in box.refusal("db")
