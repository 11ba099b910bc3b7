"""Commands and shells in a service's container."""

import os
import signal

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.scripts import (AWKWARD_ARGUMENTS, IDLE, PRINT_ARGUMENTS, RECORD_EXIT_CODE,
                             printed_arguments)
from harness.services import Service
from harness.waiting import eventually

LEAVE_A_CHILD = "sleep 777 & "


@pytest.fixture(params=["bash", "busybox", "no fifo"])
def service(request, box):
    service = Service(box)
    service.write({"post-exec": RECORD_EXIT_CODE,
                   "config": f"IMAGE={BUSYBOX}" if request.param == "busybox" else ""})
    service.do("-u")
    if request.param == "no fifo":
        service.remove_fifo()
    yield service
    assert eventually(lambda: not list(box.state.glob("services/*/sandbox/runs/*")))
    assert eventually(lambda: "/sandbox/runs" not in service.processes())
    assert "sleep 777" not in service.processes()
    assert service.inspect()["RestartCount"] == 0


def exit_code(service):
    return int(service.box.output(service.name, "cat", "exit-code"))


def test_streams_arguments_variables_hooks_and_status(box, service):
    service.write({"env": "A=file\n", "pre-exec": "cat; touch pre"})
    data = os.urandom(3 << 20)
    script = f'{LEAVE_A_CHILD} cat; ls pre /tmp/up >&2; echo "$A $B" >&2; exit 9'
    result = box.run("-e", "B=flag", service.name, "sh", "-c", script, data=data)
    assert (result.status, result.err.split()) == (9, ["/tmp/up", "pre", "file", "flag"])
    assert result.stdout == data and exit_code(service) == 9
    printed = box.output(service.name, "sh", "-c", PRINT_ARGUMENTS, "-", *AWKWARD_ARGUMENTS)
    assert printed_arguments(printed) == AWKWARD_ARGUMENTS
    assert box.host(f"d {service.name} yes | head -1") == "y\n"
    assert box.output("-s", service.name, "-c", "ls /tmp/up") == "/tmp/up\n"


def test_command_starts_in_the_callers_folder(box, service):
    (box.project / "below").mkdir()
    assert box.output(service.name, "pwd", cwd=box.project / "below") == f"{box.project}/below\n"


def test_signals_reach_one_command_and_leave_nothing(box, service):
    bystander = box.start(service.name, "sh", "-c", "echo ready; read -r word; echo $word")
    bystander.expect_line("ready")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
        running = box.start(service.name, "sh", "-c", LEAVE_A_CHILD + IDLE)
        running.expect_line("ready")
        running.send_signal(number)
        if number == signal.SIGKILL:
            assert eventually(lambda: "sleep 777" not in service.processes())
        else:
            assert running.finish().status == exit_code(service) == 128 + number
    assert bystander.finish(b"unharmed\n").out == "unharmed\n"


def test_terminal_size_keys_and_ctrl_c(box, service):
    script = ('stty size; while [ "$(stty size)" = "31 97" ]; do sleep 0.05; done; stty size; '
              f'stty -icanon; echo type; head -c 1 > typed; {IDLE}')
    terminal = box.terminal(service.name, "sh", "-c", script, size=(31, 97))
    terminal.expect_exact("31 97")
    terminal.setwinsize(45, 120)
    terminal.expect_exact("45 120")
    terminal.expect_exact("type")
    terminal.send("\x10")
    terminal.expect_exact("ready")
    terminal.sendintr()
    assert terminal.finish() == exit_code(service) == 130
    assert terminal.is_cooked() and box.output(service.name, "cat", "typed") == "\x10"

    terminal = box.terminal(service.name, "sh", "-c", "kill -TSTP 0; echo continued")
    terminal.expect_exact("continued")
    assert terminal.finish() == 0


def test_command_needs_the_service_up_and_with_the_same_guards(box):
    service = Service(box)
    assert f"d -u {service.name}" in box.refusal(service.name, "true")
    assert f"d -u {service.name}" in box.refusal("-s", service.name)
    service.do("-u")
    assert "command_container" in box.refusal("-m", "d:x:/x", service.name, "true")
    write(box.project / ".env", "key")
    service.write({"config": "MASK=.env"})
    assert f"d -r {service.name}" in box.refusal(service.name, "cat", ".env")


def test_command_ends_when_its_service_is_stopped(box):
    service = Service(box)
    service.do("-u")
    running = box.start(service.name, "sh", "-c", IDLE)
    running.expect_line("ready")
    service.do("-d")
    assert running.finish().status == 137
    assert eventually(service.is_gone)


def test_mount_that_docker_desktop_reports_under_host_mnt_is_recognised(box, proxy):
    def translate(container):
        for mount in container["Mounts"]:
            mount["Source"] = "/host_mnt" + mount["Source"]

    service = Service(box)
    service.write({"mappings": "d:{cwd}:/work\n"})
    service.do("-u")
    (box.project / "deep").mkdir()
    proxy.edit_json("/containers/.*/json", translate)
    result = box.run(service.name, "pwd", cwd=box.project / "deep")
    assert (result.out, result.err) == ("/work/deep\n", "")


def test_starting_folder_may_go(box):
    service, folder = Service(box), box.project / "branch-only"
    folder.mkdir()
    service.write({"mappings": f"d:{box.project}:{box.project}\n",
                   "tool.local.lua": f'workdir = "{folder}"',
                   "post-exec": f'echo "$DBOX_EXIT_CODE" >> {box.project}/exit-code'})
    service.do("-u")
    running = box.start(service.name, "sh", "-c", "trap 'exit 7' TERM; " + IDLE)
    running.expect_line("ready")
    folder.rmdir()
    service.write({"tool.local.lua": ""})
    running.terminate()
    assert running.finish().status == exit_code(service) == 7
    assert box.output(service.name, "pwd") == f"{box.project}\n"
    service.remove_fifo()
    assert box.output(service.name, "pwd") == f"{box.project}\n"


def test_daemon_that_keeps_writing_does_not_keep_its_command_open(box):
    service = Service(box)
    service.do("-u")
    assert box.output(service.name, "sh", "-c", "setsid yes & sleep 0.5").startswith("y\ny\n")


def test_channel_of_a_command_has_no_name_once_it_runs(box):
    service = Service(box)
    service.do("-u")
    assert box.sh("read -r _; find /sandbox/runs -type p", service.name, data=b"\n") == ""
