"""Wrong Lua gets its file, its line and the right form; runaway Lua is stopped."""

import sys

import pytest

from harness.configs import lua_tool
from harness.process import Process

MISTAKES = {
    # Syntax
    'command = { "a" "b" }': 'for example: command = { "',
    "image = python:3": 'for example: image = "',
    "image =\n\n": 'for example: image = "',
    "# a comment": "a comment starts with --",
    "if 1 != 2 then end": "Lua has ~=",
    "description = “text”": "curly quote",
    'build.my-step = "true"': 'build["a-b"]',
    "if true then": "'end' expected",
    "\x1bLua": "unexpected symbol",
    # Types and values
    'command = "ls -l"': "expected a list of words, got a string\n  for example: command = {",
    'command = { "a", nil, "b" }': "has a nil",
    "command = {}": "the list is empty",
    'ssh_agent = "yes"': "expected true or false",
    'memory = "lots"': "is not a size",
    "env.A = {}": "expected text, a number or a secret, got a table",
    "env.A = false": "to remove a value, assign nil",
    'env.A = "a\\0b"': "zero byte",
    'env = { "A=b" }': "each entry needs a key",
    'env.A = "Bearer " .. secret { env = "B" }': "a secret is fetched only at launch",
    'env.A = secret "B"': 'write: secret { env = "NAME" }',
    'mounts["/x"] = "data"': "expected dir, file or scratch",
    'mounts["/x"] = dir { "a", readonyl = true }': "did you mean 'readonly'?",
    'mounts["/x"] = dir "{cwd}"': "ctx.cwd",
    "mounts[ctx.cwd].readonly = true": "assign a new one",
    'mask = ".env secrets"': 'list each entry in braces\n  for example: mask = { ".env", ',
    'mask = { "a" }; table.remove(mask)': 'mask["NAME"] = nil',
    'pre_exec = "true"': "for example: pre_exec.",
    'host_pre.a = "true"': "expected a function",
    "ports[80] = 8080": "only a profile",
    'table.insert(command, "-x")': "command is replaced whole",
    'require("dbox").apt "jq"': 'write: dbox.apt { "NAME" }',
    'require("dbox").apt { "jq tree" }': "'jq tree' is not a package",
    'require("dbox").npm { "--force" }': "'--force' is not a package",
    # Names
    'comand = { "x" }': "did you mean 'command'?",
    "evn.A = 1": "did you mean 'env'?",
    "print(ctx.cdw)": "did you mean 'cwd'?",
    "counter = 1": "write `local counter`",
    "network = none": 'as text it is "none"',
    'dbox.apt { "jq" }': 'local dbox = require "dbox"',
    'require("dbox").pip { "x" }':
        "it has allow, apt, bring, browser, caches, dependencies, install, mise",
    'os.getenv "HOME"': "use ctx.getenv",
    'ctx.tool = "x"': "ctx is read-only",
    "dir = 1": "dir is read-only",
    # Forms
    'return {\n  image = "x",\n}': 'write `image = "x"`',
    'error "my own"': "my own",
    "pcall(function() memory = true end)": "memory: expected",
    "setmetatable({}, { __gc = print })": "cannot use __gc",
}
TIME, MEMORY, VALUES = "1 s of processor time", "32 MiB of memory", "50000 values or 8 MiB"
RUNAWAYS = {
    "loop": ("while true do end", TIME),
    "loop around pcall": ("while true do pcall(function() while true do end end) end", TIME),
    "pattern": ('local _ = ("a"):rep(60):find(("a?"):rep(60) .. ("a"):rep(60))', TIME),
    "doubling": ('local text = "x" while true do text = text .. text end', MEMORY),
    "growing table": ("local all = {} while true do all[#all + 1] = {} end", MEMORY),
    "one large string": ('local _ = ("x"):rep(1e9)', MEMORY),
    "recursion": ("local function f() return 1 + f() end f()", MEMORY),
    "memory outside Lua": ('while true do dir(("x"):rep(1000)) end', MEMORY),
    "many values": ('for i = 1, math.huge do env["A" .. i] = i end', VALUES),
    "large values": ('while true do env.A = ("x"):rep(1e6) end', VALUES),
}
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


def test_mistake_gets_its_file_its_line_and_the_right_form(box):
    path = lua_tool(box)
    before = box.snapshot()
    for text, advice in MISTAKES.items():
        lua_tool(box, text)
        message = box.refusal("t", "true")
        assert message.startswith(f"dbox: error: {path}:2: ") and advice in message, text
    assert box.snapshot() == before


@pytest.mark.parametrize("name", ["global.lua", "global.local.lua", "t/tool.local.lua",
                                  "t/profiles/default/profile.lua",
                                  f"t/profiles/{'long' * 20}/profile.local.lua"])
def test_every_file_is_named_in_full(box, name):
    lua_tool(box)
    word = f"t-{name.split('/')[2]}" if "profiles" in name else "t"
    for text in ("\n\nmemory = = 1", "\n\nlocal _ = nil + 1", "\n\nmemory = true"):
        box.write({name: text})
        assert box.refusal("--show", word).startswith(f"dbox: error: {box.tree / name}:3: ")


def test_mistake_in_a_module_names_both_places(box):
    lua_tool(box, 'require "mine"')
    for text in ("\n\nlocal _ = nil + 1", "\n\nif then", '\n\nrequire "mine"', "\n\nprint(nope)"):
        box.write({"lua/mine.lua": text})
        message = box.refusal("--show", "t")
        assert "tool.lua:2: " in message and "mine.lua:3: " in message


def test_search_path_with_a_dollar_gets_a_warning(box):
    lua_tool(box, 'env.PATH = "$PATH:/opt/bin"\nenv.PASSWORD = "pa$$"')
    result = box.run("--check", "t")
    assert result.status == 0 and result.err.count("warning") == 1
    assert "tool.lua:2: env.PATH" in result.err and "env_files." in result.err


def test_nothing_that_has_effects_is_in_reach(box):
    names = "io os debug coroutine package load loadfile dofile collectgarbage warn".split()
    for name in names:
        assert f"unknown name '{name}'" in box.refusal("--show", "--set", f"print({name})", "shell")


@pytest.mark.parametrize("kind", RUNAWAYS)
def test_runaway_is_refused_within_5_s_and_128_mb(plain_box, kind):
    """In processor time, which a loaded machine does not stretch."""
    text, limit = RUNAWAYS[kind]
    path = lua_tool(plain_box, text)
    argv = [sys.executable, "-c", MEASURE, plain_box.d, "t", "true"]
    result = plain_box.launch(Process, argv).finish()
    status, seconds, peak = map(float, result.out.split())
    assert status == 125 and str(path) in result.err and limit in result.err
    assert seconds < 5 and peak < 128e6


def test_listings_outlive_a_runaway_and_wait_for_it_once(box):
    """Sanitized, since the state is abandoned in the middle of a call."""
    for number in range(20):
        lua_tool(box, name=f"t{number}")
    box.write({"global.lua": RUNAWAYS["pattern"][0]})
    assert box.host("ulimit -t 10; d --tools").count("has errors") >= 20
    box.write({"global.lua": "", "t3/tool.lua": RUNAWAYS["doubling"][0], "t4/tool.lua": "pids = 0"})
    message = box.refusal("--check")
    assert MEMORY in message and "t4/tool.lua:1: " in message
