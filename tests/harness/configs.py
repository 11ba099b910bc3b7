"""Writing a tool in Lua, and reading back what it resolves to."""

import json

RUNNABLE = 'command = { "sh", "-ec" }; mounts[ctx.cwd] = dir(ctx.cwd)\n'
FOLDERS = {"global": "", "tool": "t/", "profile": "t/profiles/default/"}


def slots(flat_names):
    """Every file, in the order they apply."""
    return [f"{folder}{name}" for layer, folder in FOLDERS.items() for twin in ("", ".local")
            for name in (*(flat + twin for flat in flat_names), f"{layer}{twin}.lua")]


def lua_tool(box, text="", name="t"):
    """Writes a tool that runs a script in the project. `text` starts on line 2."""
    box.write({f"{name}/tool.lua": RUNNABLE + text})
    return box.tree / name / "tool.lua"


def shown(box, *args, **options):
    return json.loads(box.output("--show", "--json", *args, **options))


def values(box, *args, **options):
    """{setting: value} for single settings and {setting: {key: value}} for maps and sets."""
    return {name: {entry["key"]: entry["value"] for entry in held} if isinstance(held, list)
            else held and held["value"]
            for name, held in shown(box, *args, **options)["settings"].items()}


def repl(box, text, *args, **options):
    """The stdout of piped input that must have no error."""
    return box.output("--repl", *args, data=text.encode(), **options)


def rows(text):
    """Lines without their alignment."""
    return [" ".join(line.split()) for line in text.splitlines()]
