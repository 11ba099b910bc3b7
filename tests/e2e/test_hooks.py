"""The twelve hooks."""

from harness.scripts import RECORD_EXIT_CODE

LAYERS = {"global": "", "tool": "t/", "profile": "t/profiles/default/"}
TWINS = ("", ".local")


def hook_files(kind):
    return [f"{folder}{kind}{twin}" for folder in LAYERS.values() for twin in TWINS]


def write_all_hooks(box):
    box.tool()
    box.write({path: f"echo {path}\n" for path in hook_files("pre-exec") + hook_files("post-exec")})


def test_order(box):
    write_all_hooks(box)
    expected = [*hook_files("pre-exec"), "command", *reversed(hook_files("post-exec"))]
    assert box.output("t", "echo", "command").split() == expected


def test_sandbox_holds_every_file_under_its_fixed_name(box):
    write_all_hooks(box)
    box.write({f"{folder}env{twin}": "X=1\n" for folder in LAYERS.values() for twin in TWINS})
    expected = {"entrypoint", "tool.sh"}
    for layer in LAYERS:
        for twin in TWINS:
            expected |= {f"env/{layer}{twin}", f"hooks/{layer}-pre-exec{twin}",
                         f"hooks/{layer}-post-exec{twin}"}
    found = box.output("t", "find", "/sandbox", "-type", "f", "-printf", "%P\\n")
    assert expected <= set(found.split())


def test_failing_pre_hook_ends_the_run_with_its_status(box):
    box.tool({"pre-exec": "exit 9", "pre-exec.local": "echo later hook"})
    result = box.run("t", "echo", "command")
    assert (result.status, result.out) == (9, "")
    assert "pre-exec" in result.err


def test_failing_post_hook_only_warns(box):
    box.tool({"post-exec.local": "exit 1", "post-exec": RECORD_EXIT_CODE})
    result = box.run("t", "sh", "-c", "exit 33")
    assert result.status == 33
    assert "warning" in result.err and "post-exec.local" in result.err
    assert box.written("exit-code").read_text() == "33\n"


def test_each_hook_is_its_own_process(box):
    box.tool({"pre-exec": "export LEAK=yes; cd /; exit 0"})
    assert box.sh('echo "${LEAK-no} $PWD"', tool="t") == f"no {box.project}\n"


def test_hooks_leave_piped_input_to_the_tool(box):
    box.tool({"pre-exec": "cat > /dev/null"})
    assert box.output("t", "cat", data=b"for the tool\n") == "for the tool\n"


def test_hooks_can_prompt_on_a_terminal(box):
    prompt = 'printf "name? "; read -r name; echo "hello $name"'
    box.tool({"pre-exec": prompt, "post-exec": prompt})
    terminal = box.terminal("t", "true")
    for name in ("before", "after"):
        terminal.expect_exact("name? ")
        terminal.sendline(name)
        terminal.expect_exact(f"hello {name}")
    assert terminal.finish() == 0


def test_hooks_run_around_a_shell(box):
    box.tool({"pre-exec": "echo pre", "post-exec": "echo post"})
    assert box.output("-s", "t", "-c", "echo shell").split() == ["pre", "shell", "post"]
