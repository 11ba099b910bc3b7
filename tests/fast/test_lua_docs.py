"""The references in the docs are held to the schema."""

import re

import pytest

from harness.box import write
from harness.configs import lua_tool, repl, shown, values
from harness.pages import CHECKOUT, page

TYPES = (CHECKOUT / "lua/dbox/types.lua").read_text()


def table(name, heading):
    """The cells of every table on the page whose first column has this heading."""
    bodies = re.findall(rf"^\| {re.escape(heading)} \|.*\n\|-.*\n((?:\|.*\n)+)", page(name), re.M)
    return [[cell.strip() for cell in line.split("|")[1:-1]]
            for line in "".join(bodies).splitlines()]


def names_in(cells, pattern=r"`(\w+)"):
    return {name for row in cells for name in re.findall(pattern, row[0])}


def keys_of(box, expression):
    return set(repl(box, f"for key in pairs({expression}) do print(key) end\n", "shell").split())


@pytest.fixture
def schema(box):
    fields = ["name", "shape", "key", "default", "help", "example"]
    cells = ", ".join(f's.{field} or ""' for field in fields)
    lines = repl(box, f"for _, s in ipairs(settings()) do print({cells}) end\n").splitlines()
    return [dict(zip(fields, line.split("\t"))) for line in lines]


def test_reference_matches_the_schema(schema):
    fields = ["name", "shape", "key", "default", "example"]
    documented = [[cell.strip("`") for cell in row[:5]] for row in table("settings.md", "Setting")]
    assert sorted(documented) == sorted([setting[field] for field in fields] for setting in schema)


def test_every_example_of_the_reference_sets_its_setting(box, schema):
    lua_tool(box)
    write(box.home / "company.pem", "-----BEGIN CERTIFICATE-----\n")
    box.write({"t/profiles/default/Dockerfile.dev": "FROM scratch\n"})
    for setting in schema:
        box.write({"t/profiles/default/profile.lua": setting["example"]})
        answer = repl(box, f'why "{setting["name"]}"\n', "t")
        assert "profile.lua:1" in answer, setting["example"]


def test_annotations_match_the_schema(schema):
    annotated = re.findall(r"^--- (.*)\n---@type (.*)\n(\w+) = (.*)$", TYPES, re.M)
    shapes = {name: (text, "set" if kind in ("dbox.Set", "dbox.Ports")
                     else "map" if start == "{}" else "single")
              for text, kind, name, start in annotated if name != "ctx"}
    assert shapes == {setting["name"]: (setting["help"], setting["shape"]) for setting in schema}


def test_annotated_types_are_the_accepted_ones(box, schema):
    """Whether a boolean, a list or a function is taken follows from the annotation."""
    samples = {"true": "boolean|Set|Ports", '{ "x" }': "Argv", "function() end": "fun"}
    kinds = {name: kind for kind, name in re.findall(r"^---@type (.*)\n(\w+) =", TYPES, re.M)}
    for sample, pattern in samples.items():
        lines = [f"{s['name']}{'' if s['shape'] == 'single' else '.core'} = {sample}"
                 for s in schema]
        refused = set()
        for half in lines[::2], lines[1::2]:  # dbox reports at most 50 problems at once
            box.write({"shell/profiles/default/profile.lua": "\n".join(half)})
            refused |= set(re.findall(r": (\w+): expected ", box.run("--check", "shell").err))
        assert refused == {s["name"] for s in schema if not re.search(pattern, kinds[s["name"]])}


def test_ctx_and_the_helpers_are_documented_and_annotated(box):
    fields = re.findall(r"@field (\w+)", re.search(r"\) dbox.Context\n(.*?)\n\n", TYPES, re.S)[1])
    documented = names_in(table("lua.md", "Field"), r"ctx\.(\w+)")
    assert keys_of(box, "ctx") == set(fields) == documented
    helpers = names_in(table("lua.md", '`require "dbox"`'), r"dbox\.(\w+)")
    assert keys_of(box, 'require "dbox"') == helpers


def test_json_fields_are_documented(box):
    json = shown(box, "shell")
    assert set(json) == names_in(table("repl.md", "Field"))
    assert set(json["settings"]["protect"][0]) == names_in(table("repl.md", "In an entry"))


def test_table_of_mounts_pairs_equal_lines(box):
    pairs = table("lua.md", "In Lua")
    assert pairs
    lua_tool(box, 'service = { "true" }')
    for lua, flat in pairs:
        for mode in ([], ["-u"]):
            results = []
            for script, mappings in [(lua, ""), ("", flat)]:
                box.write({"t/profiles/default/profile.lua": script.strip("`"),
                           "t/profiles/default/mappings": mappings.strip("`")})
                results.append(values(box, *mode, "t"))
            assert results[0] == results[1], lua
