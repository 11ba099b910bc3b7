"""--show begins with five lines on what a run has access to."""

import pytest

from harness.configs import lua_tool

LABELS = ["Can write", "Can read", "Can reach", "Secrets", "On the host"]
SETTINGS = "your settings for git and package managers, without logins"
INTERNET = "the internet; of this machine and private networks, only what your settings name"
REVIEWED = "you are asked about changes to what your editor, agents and hooks run"


def access(box, *args):
    lines = box.output("--show", *args).splitlines()
    assert [line.split(":")[0] for line in lines[:6]] == [*LABELS, ""]
    return [line.split(":", 1)[1].strip() for line in lines[:5]]


def test_tool_without_grants(box):
    lua_tool(box, 'mounts = nil; network = "none"')
    assert access(box, "t") == ["nothing that outlasts it", SETTINGS, "no network", "none",
                                "nothing"]


def test_shipped_agent(box):
    write, read, reach, secrets, host = access(box, "claude")
    assert reach == INTERNET
    assert write == ("~/project, its scratch folders and its own data; "
                     f"but not .git/hooks and .git/config; {REVIEWED}")
    assert (read, secrets) == (f"what it can write; {SETTINGS}", "any login in its own data")
    assert host.startswith("opens links to claude.ai, ") and "images that you paste" in host


def test_every_grant_is_named_and_no_value(box):
    lua_tool(box, """
        mounts["/in"], mounts["/out"] = dir { "~/in", readonly = true }, dir "~/out"
        protect = nil; review = nil; protect.ci = true; review.Makefile = true; mask = ".env"
        network = "restricted"; allow_hosts = "a.test"; allow_localhost = 5432; with = "db"
        env.A, env.B = secret { env = "KEY" }, secret { env = "KEY", hosts = { "b.test" } }
        env.PLAIN = "text"; ssh_agent = true; env_files.more = "C=1"
        host_commands.say = function() end; host_pre.fetch = function() end
        open_hosts = "c.test"; forward = { "8080:80", "auto" }; paste = true""")
    lua_tool(box, 'service = { "db" }', name="db")
    assert access(box, "-e", "KEY", "t") == [
        "~/project and ~/out; but not ci; you are asked about changes to Makefile",
        f"what it can write; ~/in; {SETTINGS}; but not .env",
        "only a.test and b.test; your localhost at 5432; the service db",
        "A and KEY; uses but cannot see B; uses your ssh agent's keys; any in its env files",
        "runs say; opens links to c.test; listens on 8080 and any free port; "
        "gets images that you paste; sets off your hook fetch"]


@pytest.mark.parametrize("flags, reach", [
    ((), INTERNET),
    (("--set", 'allow_hosts = "10.0.0.0/8"'), f"{INTERNET}; you allow 10.0.0.0/8"),
    (("--set", 'network = "bridge"'), "the internet, your private networks and this machine"),
    (("--set", 'network = "host"'), "all that the engine's machine can, its localhost included"),
    (("--set", 'network = "restricted"'), "no host"),
    (("--set", 'network = "lab"'), "whatever the engine's network lab leads to"),
    (("--on", "kubernetes://work"), "whatever the cluster's own network policy allows")])
def test_reach(box, flags, reach):
    lua_tool(box)
    assert access(box, *flags, "t")[2] == reach


def test_workspace_and_another_machine_take_the_place_of_folders(box):
    lua_tool(box, 'mounts["/out"] = dir "~/out"')
    assert access(box, "-w", "w", "--on", "ssh://box", "t")[0] == (
        f"the workspace w in place of ~/project and a volume in place of ~/out; {REVIEWED}")


def test_service_and_a_command_in_it(box):
    lua_tool(box, 'service = { "serve" }; paste = true')
    box.write({"t/profiles/default/mappings": "service:p:8080:80\n"})
    assert access(box, "-u", "t")[4] == "listens on 127.0.0.1:8080"
    assert access(box, "t") == [*["what its service can"] * 3, "any that its service has",
                                "gets images that you paste"]


def test_long_list_is_cut_and_a_name_cannot_fake_a_line(box):
    lua_tool(box, r'mask = { "a\nSecrets: none", "b", "c", "d", "e" }')
    assert access(box, "t")[1].endswith("; but not a?Secrets: none, b, c and 2 more")
