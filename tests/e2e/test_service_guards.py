"""The guards of a service: at its start, for commands in it, after a restart, and at its stop."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness.box import MAP_PROJECT, write
from harness.guards import appending, make_repository, reading, renaming, succeeding
from harness.services import WAIT, Service
from harness.waiting import eventually

GUARDS = 'mask = ".env"; protect.Makefile = true\n'
ATTEMPTS = [*reading(".env"), *appending("Makefile", ".git/config"), "touch .git/hooks/new",
            *renaming(".git")]


@pytest.fixture
def service(box):
    make_repository(box)
    for name in ".env", "Makefile":
        write(box.project / name, "content\n")
    service = Service(box)
    service.write({"tool.local.lua": GUARDS})
    return service


def restart_by_engine(service):
    for verb in "stop", "start":
        service.box.engine.call("POST", f"/containers/{service.container_name}/{verb}")


def logs(service):
    return service.box.run("--logs", service.name).err


@pytest.mark.parametrize("guards, expected", [("protect = nil", ATTEMPTS), (GUARDS, [])],
                         ids=["off", "on"])
def test_service_and_its_commands_meet_the_guards(box, service, guards, expected):
    script = "".join(f'if sh -ec "{attempt}"; then echo "{attempt}"; fi >> passed\n'
                     for attempt in ATTEMPTS)
    service.write({"tool.local.lua": guards, "service.sh": script + WAIT})
    service.do("-u")
    assert (box.project / "passed").read_text().splitlines() == expected
    assert succeeding(box, [*ATTEMPTS, "git commit --allow-empty -m inside"],
                      tool=service.name)[0][:-1] == expected


@pytest.mark.parametrize("name, complaint", [("Makefile", "not read-only"),
                                             (".git/config", "not read-only")])
def test_command_is_refused_once_a_guard_has_lapsed(box, service, name, complaint):
    service.do("-u")
    path = box.project / name
    write(box.project / "draft", path.read_text()).rename(path)
    message = box.refusal(service.name, "cat", ".env")
    assert f"{path} is {complaint}" in message and f"d -r {service.name}" in message
    service.do("-r")
    assert box.output(service.name, "cat", ".env") == ""


@pytest.mark.parametrize("place", ["elsewhere", "its own path"])
def test_restart_by_the_engine_does_not_follow_a_swapped_source(box, service, place):
    source, private = box.project / "data", write(box.home / "private/key", "secret").parent
    target = "/data" if place == "elsewhere" else source
    service.write({"mappings": f"{MAP_PROJECT}d:{source}:{target}:ro\n",
                   "service.sh": f'echo "saw $(ls {target}/)." >> seen; {WAIT}'})
    service.do("-u")
    restart_by_engine(service)
    assert eventually(lambda: (box.project / "seen").read_text() == "saw .\n" * 2)
    box.engine.call("POST", f"/containers/{service.container_name}/stop")
    source.rmdir()
    source.symlink_to(private)
    box.engine.call("POST", f"/containers/{service.container_name}/start")
    assert eventually(lambda: f"the source of {target} is not what it was" in logs(service))
    assert (box.project / "seen").read_text() == "saw .\n" * 2
    service.do("-d")


def test_what_a_service_plants_as_it_stops_is_removed(box, service):
    plant = "trap 'echo /nowhere >.git/commondir; exit' TERM"
    service.write({"service.sh": f"{plant}; {WAIT}"})
    service.do("-u")
    for verb in "-r", "-d":
        assert "commondir appeared" in service.do(verb)
        assert not (box.project / ".git/commondir").exists()


def holders_of(path):
    """The processes that have a file open."""
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if path in [link.readlink() for link in Path(f"/proc/{pid}/fd").iterdir()]:
                found.add(int(pid))
    return found


def test_users_changes_stay_if_the_service_has_not_run_since_a_reboot(box, service):
    service.do("-u")
    [watcher] = holders_of(service.slot / "audit.json")
    os.kill(watcher, signal.SIGKILL)
    box.engine.call("POST", f"/containers/{service.container_name}/stop")
    box.host("git config alias.st !mine")
    assert "alias.st was set" in service.do("-d")
    assert box.host("git config alias.st") == "!mine\n"
