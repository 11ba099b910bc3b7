"""Finding the engine. /run is a folder of the test's, so no search can reach a real socket."""

import contextlib

import pytest

from harness.box import write
from harness.process import Process
from harness.proxy import EngineProxy
from harness.servers import serving

USUAL_SOCKETS = [
    "run/docker.sock",
    "home/.docker/run/docker.sock",
    "home/.docker/desktop/docker.sock",
    "home/.colima/default/docker.sock",
    "home/.config/colima/default/docker.sock",
    "home/.orbstack/run/docker.sock",
    "home/.rd/docker.sock",
    "runtime/docker.sock",
    "runtime/podman/podman.sock",
    "tmp/podman/podman-machine-default-api.sock",
    "run/podman/podman.sock",
]
WITH_OWN_RUN = 'mount --bind "$0" /run && [ /var/run -ef /run ] && exec "$@"'


class Machine(contextlib.ExitStack):
    def __init__(self, box):
        super().__init__()
        self.box = box
        self.engines = {}
        (box.root / "run").mkdir()
        box.env.update(XDG_RUNTIME_DIR=box.root / "runtime", TMPDIR=box.root / "tmp")

    def listen(self, name):
        path = self.box.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.engines[name] = self.enter_context(serving(EngineProxy(path, self.box.engine)))
        return self.engines[name].host

    def add_context(self, name, host):
        self.box.host(f"docker context create {name} --docker host={host}")

    def prune(self, **env):
        argv = ["unshare", "--mount", "sh", "-c", WITH_OWN_RUN, self.box.root / "run",
                self.box.d, "--prune"]
        for engine in self.engines.values():
            engine.requests.clear()
        return self.box.launch(Process, argv, env={"DOCKER_HOST": None, **env}).finish()

    def chosen(self, **env):
        result = self.prune(**env)
        assert result.status == 0, result.err
        return " ".join(name for name, engine in self.engines.items() if engine.requests)

    def refusal(self, **env):
        result = self.prune(**env)
        assert result.status == 125, result.err
        assert not any(engine.requests for engine in self.engines.values())
        return result.err


@pytest.fixture
def machine(box, needs_root):
    with Machine(box) as machine:
        yield machine


def test_usual_sockets_are_tried_in_order_and_dead_ones_passed_over(machine):
    for name in USUAL_SOCKETS:
        machine.listen(name)
    for name in USUAL_SOCKETS:
        assert machine.chosen() == name
        machine.engines[name].shutdown()
        machine.engines[name].server_close()
    message = machine.refusal()
    assert "/var/run/docker.sock" in message and "start Docker or Podman" in message


def test_docker_host_then_docker_context_then_the_current_context(box, machine):
    machine.listen("run/docker.sock")
    for name in ("named", "current"):
        machine.add_context(name, machine.listen(name))
    host = machine.listen("host")
    assert machine.chosen() == "run/docker.sock"
    write(box.home / ".docker/config.json", '{"currentContext": "current"}')
    assert machine.chosen() == "current"
    assert machine.chosen(DOCKER_HOST="", DOCKER_CONTEXT="") == "current"
    assert machine.chosen(DOCKER_CONTEXT="named") == "named"
    assert machine.chosen(DOCKER_CONTEXT="default") == "run/docker.sock"
    assert machine.chosen(DOCKER_CONTEXT="named", DOCKER_HOST=host) == "host"

    moved = (box.home / ".docker").rename(box.home / "elsewhere")
    assert machine.chosen() == "run/docker.sock"
    assert machine.chosen(DOCKER_CONFIG=moved) == "current"


def test_chosen_engine_that_is_down_is_not_replaced_by_another(box, machine):
    machine.listen("run/docker.sock")
    machine.add_context("down", f"unix://{box.root}/absent")
    assert "context 'down'" in machine.refusal(DOCKER_CONTEXT="down")
    assert "context 'typo' is not in" in machine.refusal(DOCKER_CONTEXT="typo")
    assert "DOCKER_HOST" in machine.refusal(DOCKER_HOST=f"unix://{box.root}/absent")


def test_damaged_docker_config_is_named(box, machine):
    machine.listen("run/docker.sock")
    write(box.home / ".docker/config.json", '{"currentContext": ')
    result = machine.prune()
    assert result.status == 0 and "config.json is not valid JSON" in result.err


@pytest.mark.parametrize("host, advice", [
    ("ssh://ada@far/folder", "ssh://[USER@]HOST[:PORT]"),
    ("npipe:////./pipe/docker_engine", "unix:///PATH, tcp://HOST:PORT or ssh://HOST"),
    ("/run/docker.sock", "unix:///PATH, tcp://HOST:PORT or ssh://HOST"),
    ("unix:///" + "x" * 200, "too long"),
], ids=["ssh", "npipe", "no scheme", "long"])
def test_unusable_endpoint_is_explained(machine, host, advice):
    machine.listen("run/docker.sock")
    message = machine.refusal(DOCKER_HOST=host)
    assert host in message and advice in message
