"""Which containers dbox takes for its services: its own, and nobody else's."""

import subprocess

import pytest

from harness.box import Box
from harness.engine import BUSYBOX, Engine
from harness.services import WAIT, Service
from harness.waiting import eventually


@pytest.fixture
def service(box):
    return Service(box)


@pytest.fixture
def start_by_hand(engine):
    started = []

    def start(name, **host_config):
        started.append(engine.call("POST", "/containers/create", {
            "Image": BUSYBOX, "Cmd": ["sleep", "600"],
            "HostConfig": {"Init": True, "NetworkMode": "none", **host_config}}, name=name))
        engine.call("POST", f"/containers/{started[-1]['Id']}/start")
        return started[-1]

    yield start
    for container in started:
        engine.remove(container)


def assert_untouchable(box, service, reason):
    before = service.inspect()
    assert service.listing() is None
    for words in (["-u"], ["-d"], ["-r"], ["--logs"], ["-s"], []):
        assert reason in box.refusal(*words, service.name)
    box.output("--prune")
    assert service.inspect()["State"] == before["State"]


def test_strangers_containers_are_left_alone(box, service, start_by_hand):
    start_by_hand(f"my-{service.container_name}")
    assert box.output("-l") == ""
    start_by_hand(service.container_name)
    assert_untouchable(box, service, "not started from this DBOX_HOME")


def test_same_name_from_another_home_is_left_alone(box, service):
    service.do("-u")
    other = box.home / "other-tree"
    subprocess.run(["cp", "-r", box.tree, other], check=True)
    box.env["DBOX_HOME"] = other
    assert_untouchable(box, service, f"another DBOX_HOME, {box.tree}")


@pytest.fixture
def restartable_box(box, installation, needs_root):
    """A user with an engine of their own, which no other test minds losing."""
    scripts, folder = installation.checkout / "scripts", box.root / "e"
    subprocess.run([scripts / "engine", "start", "sealed", folder], check=True)
    try:
        own = Box(box.root / "own", Engine(f"unix://{folder}/docker.sock"), installation)
        subprocess.run([scripts / "stand-in", "load", "busybox"], check=True,
                       env={"PATH": own.env["PATH"], "HOME": str(box.root),
                            "DOCKER_HOST": own.engine.host})
        own.restart_engine = lambda: subprocess.run(
            [scripts / "engine", "restart", folder], check=True)
        yield own
        own.close()
    finally:
        subprocess.run([scripts / "engine", "stop", folder], check=True)


def test_service_survives_a_restart_of_the_engine(restartable_box):
    box, service = restartable_box, Service(restartable_box)
    log = box.project / "log"
    service.write({"config": f"IMAGE={BUSYBOX}\n", "env": "WORD=kept\n",
                   "pre-exec": "echo pre >> log", "post-exec": "echo post >> log",
                   "service.sh": f'echo "$WORD" >> log; {WAIT}'})
    service.do("-u")
    box.restart_engine()
    assert eventually(lambda: log.read_text().split() == ["pre", "kept", "post", "pre", "kept"])
    assert eventually(service.listing).endswith("current")
    box.output("--prune")
    assert box.output(service.name, "ls", "/sandbox/service.sh") == "/sandbox/service.sh\n"
    service.do("-d")
    assert service.is_gone()
