"""Files as editors and people save them."""

import os
import re

import pytest

from harness.saved import CLEAN, MANGLINGS


@pytest.mark.parametrize("mangling", ["CRLF", "BOM", "all three"])
def test_lua_reads_as_the_clean_file(box, mangling):
    def shown(mangle):
        box.write({"lua/mine.lua": mangle("-- note\nreturn [[\na\nb]]\n")})
        box.tool({"tool.lua": mangle('-- note\nenv.A = require "mine"\nenv.B = [[\nc\n]]\n')})
        return box.output("--show", "--json", "t")

    assert shown(MANGLINGS[mangling]) == shown(str)


@pytest.mark.parametrize("name", [*CLEAN, "tool.lua"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_an_error_naming_the_file(box, name, encoding):
    box.tool({name: "\ufeff\n".encode(encoding)})
    message = box.refusal("t", "true")
    assert f"t/{name}" in message and "UTF-16" in message


@pytest.mark.parametrize("name, text, cause", [
    ("config", "MASK=\u201c.env\u201d", "curly quote"),
    ("mappings", "d:my\u00a0data:/data", "non-breaking space"),
    ("env", "KEY = hush", "a space beside ="),
    ("env", "KEY=x&hush", "a bare & ends the value of KEY"),
    ("tool.lua", "memory\u00a0= '1g'", "non-breaking space"),
])
def test_a_slip_is_named_before_anything_is_created(box, name, text, cause):
    box.tool({name: f"\n{text}\n"})
    before = box.snapshot()
    message = box.refusal("t", "true")
    assert f"t/{name}:2:" in message and cause in message and "hush" not in message
    assert box.snapshot() == before


@pytest.mark.parametrize("name", ["config", "mappings", "env", "tool.lua"])
def test_a_file_past_1_mib_is_refused_unread(box, name):
    tool = box.tool({name: " " * 2**20})
    assert box.run("--check", "t").status == 0
    os.truncate(tool / name, 2**36)
    assert f"t/{name} is larger than the limit of 1 MiB" in box.refusal("t", "true")


def test_a_misnamed_file_is_pointed_out(box):
    meant = {"env.txt": "env", "config.local.txt": "config.local", "tool.lua.txt": "tool.lua",
             "tool.lua.local": "tool.local.lua"}
    box.tool(dict.fromkeys([*meant, "notes.txt", "config.old.txt"], ""))
    result = box.run("--check", "t")
    assert result.status == 0
    assert dict(re.findall(r"/t/(\S+): .*\n  rename it to (\S+)", result.err)) == meant
