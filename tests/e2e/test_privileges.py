"""no-new-privileges on engines that cannot set it, and so leave it to dbox-inside."""

import re
from pathlib import Path

import pytest

from harness.services import Service

FLAG = "grep NoNewPrivs /proc/self/status"
SET = "NoNewPrivs:\t1\n"
# As `docker info` shows them.
SNAP = {"OperatingSystem": "Ubuntu Core 24",
        "DockerRootDir": "/var/snap/docker/common/var-lib-docker"}


def disguise(box, proxy, **members):
    """Gives the engine AppArmor. That is all for Podman; Docker becomes the snap by `members`."""
    proxy.edit_json("/info", lambda info: info.update(
        members, SecurityOptions=["name=apparmor", "name=seccomp,profile=builtin"]))
    box.env["DOCKER_HOST"] = proxy.host


@pytest.fixture
def confined(box, proxy):
    disguise(box, proxy, **{} if box.engine.is_podman else SNAP)
    return box


def engine_sets_flag(box, container):
    return any("no-new-privileges" in option
               for option in box.engine.inspect(container)["HostConfig"]["SecurityOpt"] or [])


def flags_of_processes(box, container):
    """The flag of each process in the container, but for the engine's own init."""
    first = box.engine.inspect(container)["State"]["Pid"]
    namespace, flags = Path(f"/proc/{first}/ns/pid").readlink(), []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "ns/pid").readlink() == namespace:
                status = (process / "status").read_text()
                if not re.match(r"Name:\t(docker-init|podman-init|catatonit|init)\n", status):
                    flags.append(re.search(r"NoNewPrivs:\t(\d)", status)[1])
        except OSError:  # It has just ended.
            pass
    return flags


def test_run_its_sidecar_and_its_companion_have_the_flag(confined, needs_root):
    box = confined
    box.write({"db/tool.lua": 'service = { "sleep", "999" }; ready = { "true" }',
               "global.lua": 'with = "db"; network = "restricted"; env.K = secret '
                             '{ env = "HOME", hosts = "api.test" }'})
    box.tool({"env": f"{FLAG}\n", "pre-exec": FLAG})
    run = box.start("t", "sh", "-c", f"{FLAG}; cat")
    assert run.read(3 * len(SET)).decode() == 3 * SET
    containers = {each["Labels"]["dbox.role"]: each for each in box.containers()}
    assert set(containers) == {"run", "egress", "with"}
    for container in containers.values():
        assert not engine_sets_flag(box, container)
        assert set(flags_of_processes(box, container)) == {"1"}
    assert run.finish().status == 0


def test_every_way_into_a_service_or_a_run_has_the_flag(confined):
    box, service = confined, Service(confined)
    service.write({"service.sh": f"{FLAG} >/tmp/service; exec sleep 999", "tool.lua":
                   f'ready = {{ "sh", "-c", "{FLAG} >/tmp/ready; test -s /tmp/service" }}'})
    service.do("-u")
    assert not engine_sets_flag(box, service.inspect())
    assert box.sh(f"cat /tmp/service /tmp/ready; {FLAG}", service.name) == 3 * SET
    service.remove_fifo()
    assert box.sh(FLAG, service.name) == SET
    service.do("-d")

    name = box.output("-b", "shell", "sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done").strip()
    assert box.run("--join", name, "sh", "-c", f"{FLAG}; touch /tmp/go").out == SET


def test_only_cap_add_of_a_caller_who_is_not_root_turns_it_off(confined, proxy, needs_root):
    box, grant = confined, ("--set", 'cap_add = "CHOWN"', "shell", "sh", "-c", FLAG)
    assert box.output(*grant) == SET
    box.become(1500, 1500)
    assert box.sh(FLAG) == SET
    assert box.output(*grant) == "NoNewPrivs:\t0\n"


def test_any_other_engine_sets_it_too_for_what_dbox_does_not_start(box, proxy):
    if not box.engine.is_podman:
        disguise(box, proxy)
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    assert [engine_sets_flag(box, container) for container in box.containers()] == [True]
    assert run.finish().status == 0
