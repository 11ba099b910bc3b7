"""Random layers, flat and Lua, against a model of the merge rules. A test's id is its seed."""

import random
import re

import pytest

from harness.configs import repl, shown, slots

SINGLES = ["pids", "cpus", "description"]
KEYS = {
    "ulimits": ["core", "nofile", "stack"], "mask": ["a", "b", "c"], "protect": ["a", ".dbox.lua"],
    "mounts": ["/a", "/b"], "build": ["a", "b", "c"], "pre_exec": ["a", "b", "c"],
    "post_exec": ["a", "b", "c"],
}
SETS = ["mask", "protect"]
IN_CONFIG = [*SINGLES, *SETS, "ulimits"]


class Model:
    """Writes random lines, and keeps for each key every (value, file, line) written to it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.history = {}  # in the order of last writes
        self.first_writes = []
        self.record("pids", "", "8192", (None, None))
        for path in (".git/hooks", ".git/config", ".dbox.lua"):
            self.record("protect", path, True, (None, None))

    def record(self, setting, key, value, place):
        self.history[setting, key] = [*self.history.pop((setting, key), []), (value, *place)]
        self.first_writes.append((setting, key))

    def in_force(self, setting):
        keys = [key for name, key in self.history
                if name == setting and self.history[name, key][-1][0] is not None]
        if setting == "build":
            keys.sort(key=lambda key: self.first_writes.index((setting, key)))
        return [(key, *self.history[setting, key][-1])
                for key in (reversed(keys) if setting == "post_exec" else keys)]

    def clear(self, setting, place):
        for key in [""] if setting in SINGLES else [key for key, *_ in self.in_force(setting)]:
            self.record(setting, key, None, place)

    def assign(self, setting, place, most):
        """Returns the {key: value} written."""
        keys = KEYS.get(setting, [""])
        keys = sorted(self.random.sample(keys, self.random.randint(1, min(most, len(keys)))))
        written = {key: True if setting in SETS else str(self.random.randint(1, 999))
                   for key in keys}
        for key, value in written.items():
            self.record(setting, key, value, place)
        return written

    def config_line(self, place):
        setting = self.random.choice(IN_CONFIG)
        if self.random.random() < 0.15:
            self.clear(setting, place)
            return f"{setting.upper()}="
        words = [key if setting in SETS else f"{key}={value}".lstrip("=")
                 for key, value in self.assign(setting, place, 3).items()]
        return f'{setting.upper()}="{" ".join(words)}"'

    def mappings_line(self, place):
        (target, source), = self.assign("mounts", place, 1).items()
        return f"d:~/{source}:{target}"

    def lua_line(self, place):
        setting = self.random.choice([*SINGLES, *KEYS])
        form = self.random.choice(["clear", "remove", "empty", *["one"] * 4, *["table"] * 3])
        if form == "clear":
            self.clear(setting, place)
            return f"{setting} = nil"
        if setting in SINGLES:
            return f'{setting} = "{self.assign(setting, place, 1)[""]}"'
        if form == "empty":
            return f"{setting} = {{}}"
        if form == "remove":
            key = self.random.choice(KEYS[setting])
            self.record(setting, key, None, place)
            return f'{setting}["{key}"] = nil'
        written = self.assign(setting, place, 1 if form == "one" else 3)
        text = "true" if setting in SETS else 'dir "~/{}"' if setting == "mounts" else '"{}"'
        pairs = [f'["{key}"] = {text.format(value)}' for key, value in written.items()]
        if form == "one":
            return setting + pairs[0]
        items = [f'"{key}"' for key in written] if setting in SETS else reversed(pairs)
        return f"{setting} = {{ {', '.join(items)} }}"

    def text(self, file):
        name = file.rsplit("/", 1)[-1]
        line = {"config": self.config_line, "mappings": self.mappings_line}.get(
            name.split(".")[0], self.lua_line)
        return "\n".join(line((file, number)) for number in range(1, self.random.randint(1, 7)))


def plain(entry):
    value = entry["value"]
    value = value["source"].rsplit("/", 1)[1] if isinstance(value, dict) else value
    return entry.get("key", ""), value, entry["file"], entry["line"]


@pytest.mark.parametrize("seed", range(25))
def test_last_write_wins_and_every_write_is_remembered(box, seed):
    model = Model(seed)
    box.write({"t/tool.sh": "true"})
    for name in slots(["config", "mappings"]):
        box.write({name: model.text(str(box.tree / name))})
    flags = ["--set", model.text("--set"), "--set", model.text("--set")]

    settings = shown(box, *flags, "t")["settings"]
    for name in [*SINGLES, *KEYS]:
        entries = settings[name] if name in KEYS else filter(None, [settings[name]])
        assert [plain(entry) for entry in entries] == model.in_force(name), name

    questions = "".join(f"why '{name}[{key}]'\n" if key else f"why '{name}'\n"
                        for name, key in model.history)
    expected = [f"{file}:{line}".replace(str(box.home), "~") if file else "default"
                for writes in model.history.values() for _, file, line in reversed(writes)]
    assert re.findall(r"\S+$", repl(box, questions, *flags, "t"), re.M) == expected
