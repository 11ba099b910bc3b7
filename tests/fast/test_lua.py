"""What a Lua config can say and see."""

import json
import platform

import pytest

from harness.box import write
from harness.configs import lua_tool, repl, shown, values

FLAT = {
    "tool.sh": "true", "service.sh": "true",
    "config": 'IMAGE=debian:12\nCOMMAND_CONTAINER=new\nMEMORY=1g\nCPUS=1.5\nPIDS=99\nSHM_SIZE=64m\n'
              'ULIMITS="core=0 nofile=64:128"\nCAP_ADD="net_raw CHOWN"\nGPUS=all\nNETWORK=other\n'
              'MASK=".env keys/*"\nPROTECT=src\nWORKDIR=src\n',
    "mappings": "d:{cwd}:/work\nd:data:~/.data:ro\nf:~/.npmrc:~/.npmrc\ncommand:d:c:/c\n"
                "service:d:s:/s\n",
    "profiles/default/mappings": "service:p:8080:80\nservice:p:0.0.0.0:53:53/udp\nd:own:/own\n",
}
LUA = {
    "tool.lua": """
        command, service, command_container = { "true" }, { "true" }, "new"
        image, network, workdir = "debian:12", "other", "src"
        memory, cpus, pids, shm_size, gpus = "1g", 1.5, 99, 64 * 2^20, "all"
        ulimits = { nofile = "64:128", core = 0 }
        cap_add, mask, protect = { "NET_RAW", "chown" }, { ".env", "keys/*" }, "src"
        mounts["/work"] = dir(ctx.cwd)
        mounts["~/.data"] = dir { "data", readonly = true }
        mounts["~/.npmrc"] = file "~/.npmrc"
        if ctx.mode == "command" then mounts["/c"] = dir "c" else mounts["/s"] = dir "s" end
    """,
    "profiles/default/profile.lua": """
        ports[80] = 8080
        ports["53/udp"] = "0.0.0.0:53"
        mounts["/own"] = dir "own"
    """,
}


@pytest.mark.parametrize("mode", [[], ["-u"]], ids=["command", "service"])
def test_flat_and_lua_versions_give_the_same_request(box, mode):
    for name in (".env", "keys/a", "src/main.c"):
        write(box.project / name, "")
    requests = []
    for files in (FLAT, LUA):
        box.write({f"t/{name}": text for name, text in files.items()})
        requests.append(json.loads(repl(box, "request()\n", *mode, "t")))
        for name in files:
            (box.tree / "t" / name).unlink()
    assert requests[0] == requests[1]

    host = requests[0]["HostConfig"]
    assert (host["Memory"], host["CpuQuota"], host["ShmSize"]) == (1 << 30, 150000, 64 << 20)
    assert {"/work/.env", "/work/src", "/own", "/s" if mode else "/c"} <= {
        mount["Target"] for mount in host["Mounts"]}
    assert set(host.get("PortBindings", [])) == ({"80/tcp", "53/udp"} if mode else set())


def test_ctx_describes_the_run(box):
    lua_tool(box, """
        for name, value in pairs(ctx) do
            if type(value) == "string" then env[name] = value end
        end
        env.args, env.tty = table.concat(ctx.args, "|"), tostring(ctx.tty)
        env.set, env.unset = ctx.getenv "SET", tostring(ctx.getenv "UNSET")
        env.exists = tostring(ctx.exists "note") .. tostring(ctx.exists "nothing")
        local names, folders = ctx.list "."
        env.list = table.concat(names, " ") .. "|" .. table.concat(folders, " ") .. #ctx.list "no"
        env.read = ctx.read "note" .. ctx.read "~/note" .. tostring(ctx.read "nothing")
    """)
    box.write({"t/note": "tool's ", "t/folder/file": ""})
    (box.tree / "t/link").symlink_to("folder")
    write(box.home / "note", "home's ")
    box.host("git init -q; mkdir sub")
    got = values(box, "t-work", "a b", "--c", cwd=box.project / "sub", env={"SET": "x"})
    assert got["env"].pop("place") == values(box, "t")["env"]["place"]
    assert got["env"] == {
        "tool": "t", "profile": "work", "mode": "command", "args": "a b|--c", "tty": "false",
        "cwd": str(box.project / "sub"), "repo": str(box.project), "home": str(box.home),
        "os": "linux", "arch": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "set": "x", "unset": "nil", "exists": "truefalse", "read": "tool's home's nil",
        "list": "folder link note tool.lua|folder0"}
    assert values(box, "-w", "login", "t")["env"]["workspace"] == "login"
    terminal = box.terminal("--show", "t")
    terminal.expect(r'env\.tty +"true"')


def test_reading_gives_the_value_so_far_whichever_form_set_it(box):
    box.write({"config": "PIDS=100\nMASK='a b'\nSSH_AGENT=no\n", "mappings": "d:data:~/x:ro\n"})
    lua_tool(box, """
        pids = pids * 2
        command = { "nice", table.unpack(command) }
        table.insert(mask, "c")
        for _, path in ipairs(mask) do protect[path] = true end
        local mount = mounts["/home/devuser/x/"]
        mounts["/y"] = mount
        print(table.concat(mask, "+"), mask.a, mask.z, ssh_agent, cpus, mount.kind, mount.readonly)
    """)
    assert box.run("--show", "t").err == "a+b+c\ttrue\tnil\tfalse\tnil\tdir\ttrue\n"
    got = values(box, "t")
    assert (got["pids"], got["command"]) == ("200", ["nice", "sh", "-ec"])
    assert got["mounts"]["/y"]["source"] == str(box.tree / "data")
    assert list(got["protect"])[-3:] == ["a", "b", "c"]


def test_relative_sources_start_in_their_layer(box):
    folders = {"global": "", "tool": "t/", "profile": "t/profiles/default/"}
    lua_tool(box)
    box.write({f"{folder}{layer}.local.lua": f'mounts["/{layer}"] = dir "data"'
               for layer, folder in folders.items()})
    mounts = values(box, "--set", 'mounts["/set"] = dir "data"', "t")["mounts"]
    assert mounts["/set"]["source"] == str(box.project / "data")
    for layer, folder in folders.items():
        assert mounts[f"/{layer}"]["source"] == f"{box.tree}/{folder}data"


def test_loops_over_tables_have_one_order(box):
    names = [f"step{letter}" for letter in "abcdefghijklmnop"]
    table = ", ".join(f'{name} = "true"' for name in reversed(names))
    lua_tool(box, f"for k, v in pairs {{ {table} }} do build[k] = v end\npre_exec = {{ {table} }}")
    got = values(box, "t")
    assert list(got["build"]) == list(got["pre_exec"]) == names


def test_value_set_through_helpers_is_credited_to_the_calling_line(box):
    box.write({
        "lua/outer.lua": 'return function(name) return require("deep.inner")(name) end',
        "lua/deep/inner/init.lua": 'pids = 7\nreturn function(name) mounts[name] = dir "data" end',
    })
    path = lua_tool(box, 'local add = require "outer"\nadd "/a"\nrequire("dbox").apt { "jq" }\n'
                         'return require("dbox").npm { "prettier" }')
    settings = shown(box, "t")["settings"]
    entries = [settings["pids"], settings["mounts"][-1], *settings["build"]]
    assert [(entry["file"], entry["line"]) for entry in entries] == [
        (str(path), line) for line in (3, 3, 4, 5)]
    assert settings["mounts"][-1]["value"]["source"] == str(box.tree / "t/data")


def test_modules_come_only_from_the_two_folders(box):
    write(box.project / "near.lua", "pids = 1")
    box.write({"t/near.lua": "pids = 1", "near.lua": "pids = 1"})
    for name in ("near", "../near", f"{box.project}/near", "io"):
        lua_tool(box, f'require "{name}"')
        message = box.refusal("--show", "t", env={"LUA_PATH": "./?.lua"})
        assert f"tool.lua:2: no module '{name}'" in message


def test_pinning_a_package_replaces_its_step(box):
    lua_tool(box, 'local dbox = require "dbox"\ndbox.apt { "jq" }\ndbox.npm { "@a/b" }')
    pins = 'local dbox = require "dbox"; dbox.npm { "@a/b@2" }; dbox.apt { "jq=1.6" }'
    apt, npm = values(box, "--set", pins, "t")["build"].values()
    assert "'jq=1.6'" in apt and "'@a/b@2'" in npm


@pytest.mark.parametrize("saved", [
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.rstrip().encode(),
], ids=["crlf", "bom", "no final newline"])
def test_file_as_people_save_it_gives_the_clean_result(box, saved):
    path = lua_tool(box, 'env.A = "é"\npre_exec.a = [[\none\ntwo]] -- end\n')
    clean = shown(box, "t")
    write(path, saved(path.read_text()))
    assert shown(box, "t") == clean
