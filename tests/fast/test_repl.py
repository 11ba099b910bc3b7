"""--repl, piped and on a terminal."""

import json

import pytest

from harness.configs import lua_tool, repl, rows
from harness.waiting import eventually


@pytest.fixture(autouse=True)
def three_layers(box):
    lua_tool(box, 'env.A = "tool"\nenv.ALPHA = 1')
    box.write({"global.lua": 'env.A = "global"',
               "t/profiles/work/profile.lua": 'env.A = "profile"'})


class Editor:
    """Types only once the line editor reads, since a terminal treats earlier keys as cooked."""

    def __init__(self, box, *args):
        self.terminal = box.terminal("--repl", *args, env={"TERM": "dumb"})
        self.sees("> ")

    def sees(self, *texts):
        for text in texts:
            self.terminal.expect_exact(text)

    def types(self, keys, *answers):
        assert eventually(lambda: not self.terminal.is_cooked())
        self.terminal.send(keys)
        self.sees(*answers)

    def leaves(self):
        self.types("\x04")
        assert self.terminal.finish() == 0 and self.terminal.is_cooked()


def test_why_explains_a_value_that_three_layers_set(box):
    assert rows(repl(box, 'use "t-work"\nwhy "env.A"\nwhy "cpus"\n')) == [
        'env.A = "profile" ~/.dbox/t/profiles/work/profile.lua:1',
        'overrides "tool" ~/.dbox/t/tool.lua:2',
        'overrides "global" ~/.dbox/global.lua:1',
        "cpus is not set"]


@pytest.mark.parametrize("question", ["env.A", "env"])
def test_why_knows_of_env_files(box, question):
    box.write({"t/env.local": "# A=comment\nexport A=file\n"})
    assert rows(repl(box, f'why "{question}"\n', "t"))[:2] == [
        "env.A = (set in an env file) ~/.dbox/t/env.local:2",
        'overrides "tool" ~/.dbox/t/tool.lua:2']


def test_why_takes_a_key_however_it_is_written(box):
    box.write({"t/mappings": "d:data:~/x\n"})
    forms = ['mounts["~/x"]', "mounts[/home/devuser/x/]", "spec.mounts.~/x"]
    answers = repl(box, "".join(f"why '{form}'\n" for form in forms), "t").splitlines()
    assert len(answers) == 3 and all(line.endswith("t/mappings:1") for line in answers)


def test_results_are_printed_as_lua(box):
    cases = {
        "1 + 1, nil, 'a'": '2\tnil\t"a"',
        "spec.env": '{ A = "tool", ALPHA = "1" }',
        "spec.env.A, env.B, pids, command": '"tool"\tnil\t8192\t{ "sh", "-ec" }',
        "{ 1, { b = 2, a = {} }, ['x y'] = true }": '{ 1, { a = {}, b = 2 }, ["x y"] = true }',
        "loop = {}; loop.self = loop; return loop": "{ self = {...} }",
        "function double(n)\n  return n * 2\nend\ndouble(\n21)": "42",
        "table.concat(tools(), ' '):match 't t%-work'": '"t t-work"',
    }
    assert repl(box, "\n".join(cases), "t").splitlines() == list(cases.values())


def test_piped_file_may_have_a_bom_and_crlf(box):
    assert repl(box, "\ufeff1 +\r\n1\r\n\r\n-- comment\r\n3") == "2\n3\n"


def test_assignment_is_tried_in_memory_until_reload(box):
    before = {path: path.read_bytes() for path in box.snapshot() if path.is_file()}
    script = 'spec.env.A = "tried"\npids = 5\ndiff "t"\nreload()\ndiff "t"\n'
    assert rows(repl(box, script, "t")) == [
        "pids t 5 repl:2", "t 8192 default",
        'env.A t "tried" repl:1', 't "tool" ~/.dbox/t/tool.lua:2', "no difference"]
    assert {path: path.read_bytes() for path in box.snapshot() if path.is_file()} == before


def test_reload_reads_edits_and_keeps_the_tool_when_they_are_wrong(box):
    running = box.start("--repl", "t")
    for edit, value in [("env.A = 'edited'", '"edited"'), ("env.A = = 1", '"edited"')]:
        running.stdin.write(b"'waiting'\n")
        running.expect_line('"waiting"')
        box.write({"t/tool.local.lua": edit})
        running.stdin.write(b"reload()\nenv.A\n")
        running.expect_line(value)
    assert "tool.local.lua:1: " in running.finish().err


def test_error_is_explained_and_the_next_line_still_runs(box):
    box.write({"endless/tool.lua": "while true do end"})
    mistakes = {
        "spec.env": "no tool is in use",
        'use "shel"': "did you mean 'shell'?",
        "use t": 'a name goes in quotes: use "t"',
        'use "endless"': "endless/tool.lua:1: Lua ran past",
        'use "t"; why "memroy"': "did you mean 'memory'?",
        "why env.A": 'a name goes in quotes: why "env.A"',
        'diff("t", "nothing")': "there is no tool 'nothing'",
        "memory = true": 'for example: memory = "4g"',
        'memroy = "1g"': "memroy is not a setting",
        "error 'mine'": "mine",
        "exit": "Ctrl-D",
        "grown = 'x'; while true do grown = grown .. grown end": "256 MiB",
    }
    script = "".join(f"{line}\nio.stderr:write('next\\n')\n" for line in mistakes)
    result = box.run("--repl", data=f"{script}print(env.A)\nif true then\n".encode())
    *messages, last = result.err.split("next\n")
    assert len(messages) == len(mistakes) and "<eof>" in last
    for message, advice in zip(messages, mistakes.values()):
        assert advice in message and "repl.lua" not in message
    assert result.status == 125 and result.out.endswith("tool\n")


def test_help_names_every_command_and_describes_a_setting(box):
    text = repl(box, "help()\n")
    for name in ("use", "tools()", "spec", "why", "diff(", "request()", "reload()", "standby"):
        assert f"\n{name}" in f"\n{text}"
    assert "default: 8192" in repl(box, 'help "pids"\n')


def test_editing_continuation_and_history(box):
    editor = Editor(box, "t")
    editor.types("6 * 9\x7f7\x01100 + \r", "142", "t> ")
    editor.types("function f()\r", ">> ")
    editor.types("return ('é'):rep(3) end\r", "t> ")
    editor.types("f()\r", '"ééé"', "t> ")
    editor.types("local kept = 1\r", "leave `local` out", "t> ")
    editor.types("error 'mine'\r", "error: ", "t> ")
    editor.types("use 't-work'\r", "t-work> ")
    editor.types("20 * 20\r", "400", "t-work> ")
    editor.leaves()

    editor = Editor(box)
    editor.types("\x1b[A + 1\r", "401", "dbox> ")
    editor.leaves()


def test_tab_completes_names_fields_and_tools(box):
    editor = Editor(box, "t")
    editor.types("pid\t\r", "8192", "t> ")
    editor.types("spec.netw\t\r", '"internet"', "t> ")
    editor.types("spec.env.AL\t + 41\r", "42", "t> ")
    editor.types("ctx.prof\t\r", '"default"', "t> ")
    editor.types("no.such.\t\x15string.upp\t 'abc'\r", '"ABC"', "t> ")
    editor.types('use "t-w\t"\r', "t-work> ")
    editor.leaves()


@pytest.mark.parametrize("work", [
    "while true do pcall(function() while true do end end) end",
    "local _ = ('a'):rep(60):find(('a?'):rep(60) .. ('a'):rep(60))",
], ids=["loop", "pattern"])
def test_ctrl_c_drops_a_line_and_stops_what_runs(box, work):
    editor = Editor(box, "t")
    editor.types("pids = 77\r", "t> ")
    editor.types("if true then\r", ">> ")
    editor.types("pids = 1 end", "1 end")
    editor.types("\x03", "t> ")
    editor.types(f"print(6 * 7) {work}\r", "42")
    editor.terminal.sendintr()
    editor.sees("interrupted", "t> ")
    editor.types("pids + 1\r", "78", "t> ")
    editor.leaves()


def test_gpus_are_requested_only_when_set(box):
    def requested(*flags):
        query = b"print(request())\n"
        return json.loads(box.output(*flags, "--repl", "shell", data=query))["HostConfig"]
    assert "DeviceRequests" not in requested()
    box.write({"config": "GPUS=all\n"})
    assert requested()["DeviceRequests"] == [{"Count": -1, "Capabilities": [["gpu"]]}]
