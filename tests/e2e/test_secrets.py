"""secret{}: fetched at launch, seen by the tool, and by nothing else."""

import json
import os
import uuid
from pathlib import Path

import pytest

from harness.box import write
from harness.services import Service
from harness.waiting import eventually

HOLD = ("sh", "-c", 'echo "${#KEY}"; cat')


@pytest.fixture
def value(box):
    """Made here, so that no file or command line holds it already."""
    box.env["SOURCE"] = f"value-{uuid.uuid4().hex}"
    return box.env["SOURCE"]


def holds(path, value):
    try:
        return value.encode() in path.read_bytes()
    except OSError:
        return False


def files_holding(box, value):
    """Unlike rglob, os.walk passes over a folder that dbox removes meanwhile."""
    paths = [Path(folder, name) for folder, _, names in os.walk(box.root) for name in names]
    return [path for path in paths if path.is_file() and holds(path, value)]


def places_showing(box, tool, value):
    """While a container of the tool runs."""
    queries = b'spec\nspec.env.KEY\ntostring(spec.env.KEY)\nwhy "env.KEY"\nrequest()\n'
    texts = {"show": box.output("--show", tool), "json": box.output("--show", "--json", tool),
             "repl": box.output("--repl", tool, data=queries),
             "inspect": json.dumps([box.engine.inspect(each) for each in box.containers()])}
    assert all("KEY" in texts[place] for place in ("show", "json", "repl"))
    places = {place for place, text in texts.items() if value in text}
    if any(holds(path, value) for path in Path("/proc").glob("[0-9]*/cmdline")):
        places.add("argv")
    return places


def test_each_source_arrives_intact(box):
    write(box.home / "key", "line one\r\n$(two) 'x'\r\n")
    box.tool({"tool.lua": '''env.A = secret { env = "SOURCE" }
        env.B = secret { file = "~/key" }
        env.C = secret { command = { "echo", "$HOME  *" } }'''})
    output = box.output("t", "sh", "-c", 'printf "%s|" "$A" "$B" "$C" "$SOURCE"; cat',
                        env={"SOURCE": " a\\b "}, data=b"input")
    assert output == " a\\b |line one\n$(two) 'x'|$HOME  *||input"


def test_plain_value_shows_where_a_secret_does_not(box, value):
    box.tool({"tool.lua": 'env.KEY = ctx.getenv "SOURCE"; workdir = "/" .. env.KEY'})
    run = box.start("-e", f"OTHER={value}", "t", *HOLD)
    run.expect_line(len(value))
    assert places_showing(box, "t", value) == {"show", "json", "repl", "inspect", "argv"}
    run.finish()
    assert eventually(lambda: not box.has_leftovers())

    box.tool({"tool.lua": 'env.KEY = secret { env = "SOURCE" }'})
    run = box.start("-e", "SOURCE", "t", *HOLD)
    run.expect_line(len(value))
    assert places_showing(box, "t", value) == set()
    assert value not in run.finish().err


@pytest.mark.parametrize("ending", ["exit", "killed"])
def test_secret_of_a_command_is_never_on_disk(box, value, ending):
    box.tool({"tool.lua": 'env.KEY = secret { env = "SOURCE" }'})
    run = box.start("t", *HOLD)
    run.expect_line(len(value))
    assert not files_holding(box, value)
    if ending == "killed":
        run.kill()
    run.finish()
    assert eventually(lambda: not files_holding(box, value))


def test_secret_of_a_service_is_staged_until_the_service_is_removed(box, value):
    service = Service(box)
    service.write({"tool.local.lua": 'env.KEY = secret { env = "SOURCE" }',
                   "pre-exec": 'echo "length ${#KEY}"'})
    assert value not in service.do("-u")
    logs = box.output("--logs", service.name)
    assert f"length {len(value)}" in logs and value not in logs
    assert places_showing(box, service.name, value) == set()
    [staged] = files_holding(box, value)
    assert box.state in staged.parents and staged.stat().st_mode & 0o077 == 0
    service.do("-d")
    assert not files_holding(box, value)


def test_secret_of_a_command_in_a_service_goes_with_the_command(box, value):
    service = Service(box)
    service.do("-u")
    service.write({"tool.local.lua": 'env.KEY = secret { env = "SOURCE" }'})
    run = box.start(service.name, *HOLD)
    run.expect_line(len(value))
    assert places_showing(box, service.name, value) == set()
    assert not files_holding(box, value)
    run.kill()
    run.finish()
    assert eventually(lambda: not files_holding(box, value))


def test_secret_of_a_service_removed_by_other_means_goes_with_the_next_run(box, value):
    service = Service(box)
    service.write({"tool.local.lua": 'env.KEY = secret { env = "SOURCE" }'})
    service.do("-u")
    box.engine.remove(service.inspect())
    assert files_holding(box, value)
    box.sh("true")
    assert eventually(lambda: not files_holding(box, value))


def test_secret_is_fetched_only_at_launch_and_only_if_in_force(box):
    fetched = box.project / "fetched"
    box.tool({"tool.lua": 'env.KEY = secret { command = { "sh", "-c", "echo x | tee fetched" } }'})
    for args in (("--show", "t"), ("--check", "t"), ("-e", "KEY=plain", "t", "true")):
        box.output(*args)
    assert "a secret" in box.refusal("--set", 'env.COPY = "" .. env.KEY', "--show", "t")
    assert not fetched.exists()
    assert box.output("t", "printenv", "KEY") == "x\n" and fetched.exists()


@pytest.mark.parametrize("source, reason", [
    ('env = "UNSET"', "UNSET is not set"),
    ('file = "absent"', "cannot read"),
    ('command = { "no-such-program" }', "cannot run no-such-program"),
    ('command = { "true" }', "the secret is empty"),
    ('command = { "sh", "-c", "echo $SOURCE; exit 3" }', "ended with status 3"),
    ('command = { "head", "-c", "1050000", "large" }', "1 MiB")])
def test_secret_that_cannot_be_fetched_stops_the_run(box, value, source, reason):
    write(box.project / "large", "x" * 1050000)
    box.tool({"tool.lua": f"\nenv.KEY = secret {{ {source} }}"})
    message = box.refusal("t", "true")
    assert "tool.lua:2: env.KEY" in message and reason in message and value not in message


HOST_HOOKS = """host_pre.begin = function(run) run.exec { "touch", "pre" } end
host_post.finish = function(run) run.exec { "sh", "-c", "echo $0 > post", "" .. run.status } end
"""


@pytest.mark.parametrize("where", ["new container", "service", "command in a service"])
def test_host_post_runs_when_a_secret_fails_after_host_pre(box, where):
    service = Service(box)
    if where == "command in a service":
        service.do("-u")
    service.write({"tool.local.lua": HOST_HOOKS + 'env.KEY = secret { command = { "false" } }',
                   "config": "COMMAND_CONTAINER=new" if where == "new container" else ""})
    args = ["-u", service.name] if where == "service" else [service.name, "true"]
    assert "env.KEY" in box.refusal(*args)
    assert (box.project / "pre").exists() and (box.project / "post").read_text() == "125\n"


def test_sigterm_ends_a_secrets_command_and_its_children(box):
    hang = "trap '' TERM; sleep 1000 & echo $! > pid; wait"
    secret = f'env.KEY = secret {{ command = {{ "sh", "-c", "{hang}" }} }}'
    box.tool({"tool.lua": HOST_HOOKS + secret})
    running, pid = box.start("t", "true"), box.project / "pid"
    child = eventually(lambda: pid.exists() and pid.read_text().strip())
    running.terminate()
    result = running.finish()
    assert (result.status, result.err, (box.project / "post").read_text()) == (143, "", "143\n")
    assert eventually(lambda: not holds(Path(f"/proc/{child}/cmdline"), "sleep"))
