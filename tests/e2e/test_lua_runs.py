"""Tools written in Lua, in containers: commands, build steps and hooks."""

import json
import random
import re
import signal
import subprocess
import uuid

import pytest

from harness.box import write
from harness.configs import lua_tool, repl, slots
from harness.engine import BUSYBOX
from harness.packages import offer_tree_package
from harness.services import Service


AWKWARD = "a  b 'c' \"d\" $HOME `id` \\ * é\nline two"
LOG = """
local function log(text)
    return function(run)
        run.exec { "sh", "-c", 'echo "$0" >> "$1"', text .. (run.status or ""), ctx.cwd .. "/log" }
    end
end
"""


def logged(box):
    return (box.project / "log").read_text().split()


def test_three_lines_install_a_debian_package_and_run_it_on_the_current_directory(box):
    offer_tree_package(box)
    write(box.project / "src/main.c", "")
    box.write({"tree/tool.lua": 'require("dbox").apt { "tree" }\ncommand = { "tree" }\n'
                                "mounts[ctx.cwd] = dir(ctx.cwd)\n"})
    assert box.output("tree").split() == [".", "./src", "./src/main.c"]


def test_new_tool_runs_as_it_is(box):
    write(box.project / "a file", "")
    assert box.output("--new", "mine") == ""
    assert "a file" in box.output("mine")


def test_text_reaches_the_container_untouched(box):
    box.write({"t/tool.lua": f"""
        local text = [==[{AWKWARD}]==]
        command = {{ "sh", "-c", 'printf "%s|" "$A" "$N" "$@"', "sh", text, 7, "" }}
        env.A, env.N = text, 2^10
        pre_exec.say = "printf '%s|' " .. require("dbox").quote(text)
    """})
    assert box.output("t", AWKWARD).split("|") == [
        AWKWARD, AWKWARD, "1024", AWKWARD, "7", "", AWKWARD, ""]


def test_request_in_the_repl_is_what_the_engine_gets(box):
    lua_tool(box, 'memory = "64m"; network = "none"; ulimits.core = 0; mounts["/x"] = dir "data"')
    running = box.start("t", "echo up; cat")
    running.expect_line("up")
    real = box.engine.call("GET", f"/containers/{box.containers()[0]['Id']}/json")
    assert running.finish().status == 0
    said = json.loads(repl(box, "request()\n", "t"))
    for field in ("Memory", "NetworkMode", "PidsLimit", "AutoRemove"):
        assert said["HostConfig"][field] == real["HostConfig"][field]
    for field in ("Hostname", "WorkingDir", "User"):
        assert said[field] == real["Config"][field]
    assert {mount["Target"] for mount in said["HostConfig"]["Mounts"]} == {
        mount["Destination"] for mount in real["Mounts"]}


def test_build_steps_run_as_root_in_order_and_only_from_the_changed_one(box):
    stamp = f"cat /proc/sys/kernel/random/uuid >> /stamps # {uuid.uuid4()}"
    script = f'cat > /text <<"END"\n{AWKWARD}\nEND\nid -u >> /stamps\n{stamp}'
    lua_tool(box, f'image = "{BUSYBOX}"\nbuild.z = "{stamp}"\nbuild.a = [==[{script}]==]')
    first, second = (box.run("t", "cat /stamps /text") for _ in range(2))
    assert (second.out, second.err) == (first.out, "")
    early, uid, late, text = first.out.split("\n", 3)
    assert (uid, text) == ("0", f"{AWKWARD}\n")

    changed = box.output("--set", f'build.a = "{stamp} changed"', "t", "cat /stamps").split()
    assert changed[0] == early and changed[1] != late


def test_failed_build_step_is_named_with_its_line_and_output(box):
    lua_tool(box, f'image = "{BUSYBOX}"\nbuild.good = "true"\n'
                  'build.bad = "echo reason-$((6 * 7)); false; true"\nbuild.later = "true"')
    message = box.refusal("t", "true")
    assert "reason-42" in message and "tool.lua:4: " in message and "bad" in message


def test_hooks_of_every_form_run_in_order_and_then_in_reverse(box):
    def hooks(name):
        return LOG + "".join(f"""
            host_{end}["{name}"] = log "host-{end}-{name}"
            {end}_exec["{name}"] = "echo {end}-{name}$DBOX_EXIT_CODE >> log"
        """ for end in ("pre", "post"))

    lua_tool(box, hooks("tool") + 'pre_exec.dropped = "exit 1"')
    box.write({"global.lua": hooks("global"), "t/tool.local.lua": "pre_exec.dropped = nil"})
    box.write({f"t/{end}-exec{twin}": f"echo {end}-flat{twin} >> log"
               for end in ("pre", "post") for twin in ("", ".local")})
    assert box.run("t", "echo command >> log; exit 7").status == 7
    assert logged(box) == """
        host-pre-global host-pre-tool pre-global pre-flat pre-tool pre-flat.local command
        post-flat.local post-tool7 post-flat post-global7 host-post-tool7 host-post-global7
    """.split()


def test_failed_pre_exec_is_named_and_leaves_only_host_post(box):
    lua_tool(box, LOG + 'pre_exec.check = "exit 9"; post_exec.a = "echo post >> log"\n'
                        'host_post.a = log "host-post"')
    result = box.run("t", "echo command >> log")
    assert result.status == 9 and "pre_exec.check" in result.err
    assert logged(box) == ["host-post9"]


def test_error_in_host_pre_stops_the_run(box, proxy):
    for body, reason in {
        'error "not today"': "not today",
        'run.exec { "false" }': "false ended with status 1",
        'run.exec { "no-such-program" }': "cannot run no-such-program",
        'run.exec "ls -l"': 'write: run.exec { "program", "argument" }',
        "pids = 5": "a hook cannot change settings",
        "while true do end": "1 s of processor time",
    }.items():
        lua_tool(box, f"host_pre.check = function(run)\n{body}\nend\n{LOG}"
                      'host_pre.later = log "pre"; host_post.a = log "post"')
        message = box.refusal("t", "touch log")
        assert "tool.lua:3: host_pre.check: " in message and reason in message
    assert not (box.project / "log").exists() and proxy.count("/containers/create") == 0


def test_host_hooks_leave_the_tool_its_streams_and_its_status(box):
    lua_tool(box, f"""
        host_pre.a = function(run)
            run.exec {{ "cat" }}
            run.exec {{ "printf", "%s", [==[{AWKWARD}]==] }}
            print(pcall(run.exec, {{ "false" }}))
            run.exec {{ "sh", "-c", 'echo made > "$0"', ctx.home .. "/token" }}
        end
        env.TOKEN = secret {{ file = "~/token" }}
        host_post.last = function() print "still runs" end
        host_post.first = function() error "only a warning" end
    """)
    result = box.run("t", 'cat; echo "$TOKEN"; exit 3', data=b"piped\n")
    assert (result.status, result.out) == (3, "piped\nmade\n")
    assert result.err.startswith(f"{AWKWARD}false\t")
    assert "warning" in result.err and result.err.endswith("only a warning\nstill runs\n")


def test_host_post_runs_after_sigterm(box):
    lua_tool(box, LOG + 'host_post.a = log "ended"')
    running = box.start("t", "echo up; exec sleep 1000")
    running.expect_line("up")
    running.send_signal(signal.SIGTERM)
    assert running.finish().returncode == -signal.SIGTERM
    assert logged(box) == ["ended143"]


def test_host_hooks_surround_a_service_and_each_command_in_it(box):
    service = Service(box)
    service.write({"tool.local.lua": LOG + """
        host_pre.a = log("pre-" .. ctx.mode)
        host_post.a = log("post-" .. ctx.mode)
    """})
    service.do("-u")
    assert box.run(service.name, "false").status == 1
    service.do("-d")
    assert logged(box) == ["pre-service", "pre-command", "post-command1", "post-service143"]


def test_tool_of_flat_files_never_starts_lua(plain_box):
    box, trap = plain_box, plain_box.root / "trap.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", trap], check=True,
                   input=b"#include <unistd.h>\nvoid lua_newstate(void) { _exit(99); }\n")
    box.env["LD_PRELOAD"] = trap
    box.tool({"config": "PIDS=99\n", "env": "A=1\n", "pre-exec": "true"})
    lua_tool(box, name="other")
    assert box.output("-e", "B=2", "t", "printenv", "A", "B") == "1\n2\n"
    assert box.run("--show", "other").status == 99


@pytest.mark.parametrize("seed", range(2))
def test_later_variable_wins_in_the_container_whichever_form_set_it(box, seed):
    chance, expected = random.Random(seed), {}
    box.tool()
    for file in slots(["env"]):
        lines, is_lua = [], file.endswith(".lua")
        for name in (f"V{number}" for number in chance.sample(range(100), 20)):
            if chance.random() < 0.25:
                expected.pop(name, None)
                lines.append(f"env.{name} = nil" if is_lua else f"unset {name}")
            else:
                expected[name] = file
                lines.append(f'env.{name} = "{file}"' if is_lua else f"{name}={file}")
        box.write({file: "\n".join(lines) + "\n"})
    assert dict(re.findall(r"^(V\d+)=(.*)$", box.output("t", "env"), re.M)) == expected
