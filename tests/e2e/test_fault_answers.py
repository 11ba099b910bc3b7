"""An engine that answers wrongly, in part or not at all."""

import contextlib
import json
import re
import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.engine import BUSYBOX
from harness.faults import FULL_SCREEN, IMPATIENT, assert_explained, assert_restored
from harness.proxy import EngineProxy, Fault
from harness.scripts import IDLE
from harness.servers import serving
from harness.services import Service
from harness.waiting import eventually


def http(status, body, missing=0):
    """It announces the proxy's close, or a retry could go to the connection that is closing."""
    head = b"HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(body) + missing) + body


def frame(data, missing=0):
    return b"\1\0\0\0" + (len(data) + missing).to_bytes(4, "big") + data


GARBAGE = bytes(range(255, 0, -1))
ANSWERS = {
    "cut": {},
    "silence": {"stalls": True},
    "garbage": {"answer": GARBAGE},
    "half a head": {"answer": b"HTTP/1."},
    "500": {"answer": http(500, b'{"message": "out of order"}')},
    "a gateway's page": {"answer": http(502, b"<html>\n\033[2J<h1>out of order</h1>\n</html>")},
}
BODIES = {
    "half a body": {"answer": http(200, b'{"Id": "sha', missing=50)},
    "not JSON": {"answer": http(200, b"<html>")},
    "other JSON": {"answer": http(200, b"[1, 2]")},
}
QUESTIONS = ["/_ping", "/info", "/images/.*/json", "/containers/create"]
ORDERS = ["/attach", "/wait", "/containers/.*/start"]


@pytest.fixture(autouse=True)
def tool(box):
    box.tool({"config": f"IMAGE={BUSYBOX}\n"})


@pytest.fixture
def run_into(box, engine):
    """Runs `d` into a fault, through a proxy of its own, so that several can wait at once."""
    def run(fault, *args):
        proxy = stack.enter_context(serving(EngineProxy(box.root / uuid.uuid4().hex, engine)))
        proxy.fault = fault
        # libcurl asks again when a connection that it had kept turns out to be closed.
        proxy.repeats_fault = True
        env = {"DOCKER_HOST": proxy.host, **(IMPATIENT if fault.stalls else {})}
        result = box.run(*args, env=env)
        if fault.stalls and not fault.has_struck:  # a busy engine kept an earlier request waiting
            result = box.run(*args, env=env | {"DBOX_ENGINE_TIMEOUT": "30"})
        assert fault.has_struck, result.err
        return result

    with contextlib.ExitStack() as stack:
        yield run
        assert eventually(lambda: not box.has_leftovers())


def at_once(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


@pytest.mark.parametrize("kind", [*ANSWERS, *BODIES])
def test_each_request_of_a_launch(box, run_into, kind):
    box.output("--build", "t")
    requests = QUESTIONS + (ORDERS if kind in ANSWERS else [])
    how = {**ANSWERS, **BODIES}[kind]
    for result in at_once(lambda r: run_into(Fault(r, **how), "t", "sleep", "1000"), requests):
        assert_explained(result, "the engine")
        assert result.out == "" and "\033" not in result.err
        assert ("out of order" in result.err) == (b"out of order" in how.get("answer", b""))


def test_silence_of_an_old_docker_is_put_down_to_its_deadlock(box, run_into):
    box.output("--build", "t")
    result = run_into(Fault("/containers/.*/start", stalls=True), "t", "true")
    assert_explained(result, "does not answer")
    assert ("before 20.10.27" in result.err) == (box.engine.release == (20, 10))


def test_create_that_goes_through_after_dbox_gave_up(box, proxy):
    box.output("--build", "t")
    answers = []

    def hold_create(data):
        if b"/containers/create" not in data:
            return data
        name, body = re.search(r"name=(\S+).*?\r\n\r\n(.*)", data.decode(), re.DOTALL).groups()
        eventually(lambda: proxy.count(f"{name}/json"))
        # The mounts' sources are checked first, so a slow create is past needing them.
        request = {**json.loads(body), "HostConfig": {}}
        answers.append(box.engine.call("POST", "/containers/create", request, name=name))
        return b""

    proxy.alter_request = hold_create
    assert_explained(box.run("t", "true", env=IMPATIENT), "does not answer")
    assert eventually(lambda: answers) and eventually(lambda: not box.has_leftovers())


def test_output_that_breaks_off(box, run_into):
    box.output("--build", "t")
    endings = [{}, {"answer": b"\1\0\0"}, {"answer": frame(b"", missing=9)}, {"answer": GARBAGE}]
    faults = [Fault("/attach", after=b"ready", **ending) for ending in endings]
    for result in at_once(lambda fault: run_into(fault, "t", "sh", "-c", IDLE), faults):
        assert_explained(result, "the engine at")
        assert result.out == "ready\n"


def test_output_that_breaks_off_on_a_terminal(box, proxy):
    proxy.fault = Fault("/attach", after=b"ready")
    terminal = box.terminal("t", "sh", "-c", FULL_SCREEN + IDLE)
    assert "the engine at" in assert_restored(terminal)


def test_build_that_breaks_off(box, run_into):
    endings = [*ANSWERS.values(), {"after": b"RUN sleep"}, {"answer": http(200, b"<html>\n")},
               {"answer": http(200, b'{"stream": "Step 1/2"}\n')}]

    def build(ending):
        name = f"b{uuid.uuid4().hex[:8]}"
        box.tool({"Dockerfile": f"FROM {BUSYBOX}\nRUN sleep 20 # {name}\n"}, name)
        return run_into(Fault("/build", **ending), "--build", name)

    for result in at_once(build, [e for e in endings if not e.get("stalls")]):
        assert_explained(result, "the engine")


@pytest.mark.parametrize("slip", ["while running runtime: signal: killed", "layer not known"])
def test_build_that_podman_trips_over_gets_ten_tries(box, proxy, slip):
    tripped = http(200, json.dumps({"error": slip}).encode() + b"\n")
    box.tool({"Dockerfile": f"FROM {BUSYBOX}\nLABEL nonce={uuid.uuid4()}\n"}, "b")
    proxy.fault, proxy.repeats_fault = Fault("/build", tripped), True
    message = box.refusal("b", "true")
    assert slip in message and message.count("building ~/.dbox/b/Dockerfile") == 10
    proxy.repeats_fault = False
    box.output("--build", "b")
    assert proxy.fault is None


def test_pause_between_any_two_bytes_changes_nothing(box, proxy):
    """Each byte of the stream comes alone, and a second passes at each place of a frame's head."""
    pauses = iter([1] * 16)

    def trickle(data):
        for byte in data:
            yield bytes([byte])
            time.sleep(next(pauses, 0.002))

    box.output("--build", "t")
    proxy.split_answer = lambda data: trickle(data) if data[0] < 3 else [data]
    result = box.run("t", "sh", "-c", "echo out; echo err >&2; exit 7", env=IMPATIENT)
    assert (result.status, result.out, result.err) == (7, "out\n", "err\n")
    assert next(pauses, None) is None


def test_silent_tool_and_build_step_may_outlast_the_timeout(box):
    box.tool({"Dockerfile": f"FROM {BUSYBOX}\nRUN sleep 7 # {uuid.uuid4()}\n"}, "slow")
    box.output("--build", "t")
    runs = [("t", "sh", "-c", "sleep 7; echo done"), ("slow", "echo", "done")]
    assert at_once(lambda args: box.output(*args, env=IMPATIENT), runs) == ["done\n"] * 2


def test_container_that_is_killed_from_outside(box):
    terminal = box.terminal("t", "sh", "-c", FULL_SCREEN + IDLE)
    terminal.expect_exact("ready")
    box.engine.remove(box.containers()[0])
    assert "killed from outside" in assert_restored(terminal, 137)


def test_signal_that_cannot_be_delivered_ends_the_run_and_says_so(box, proxy):
    proxy.fault = Fault("/attach", after=b"ready", stalls=True)
    running = box.start("t", "sh", "-c", "trap '' INT; " + IDLE)
    running.expect_line("ready")
    running.send_signal(signal.SIGINT)
    result = running.finish()
    assert result.status == 130 and "by force" in result.err and "Interrupt" in result.err
    assert not box.containers()


def test_command_in_a_service(box, proxy):
    service = Service(box)
    service.do("-u")
    service.remove_fifo()
    for fault in [Fault("/containers/.*/json", **BODIES["other JSON"]),
                  Fault("/exec$", **BODIES["other JSON"]),
                  Fault("/exec/.*/start", **ANSWERS["garbage"]),
                  Fault("/exec/.*/start", after=b"ready")]:
        proxy.fault = fault
        assert_explained(box.run(service.name, "sh", "-c", "echo ready; sleep 1000"), "the engine")
        assert fault.has_struck
        assert eventually(lambda: not box.has_leftovers())
        assert eventually(lambda: "sleep 1000" not in service.processes())
    assert box.output(service.name, "echo", "well") == "well\n"


@pytest.mark.parametrize("value", ["0", "-1", "soon", "5m", "1.5"])
def test_timeout_must_be_whole_seconds(box, value):
    assert "DBOX_ENGINE_TIMEOUT" in box.refusal("t", "true", env={"DBOX_ENGINE_TIMEOUT": value})
