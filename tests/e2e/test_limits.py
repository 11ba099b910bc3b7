"""Limits on a run, and what it can be granted."""

import os
from pathlib import Path

import pytest

from harness.engine import BUSYBOX
from harness.guards import assert_guarded
from harness.process import Process
from harness.services import Service
from harness.waiting import eventually

ALLOCATE = ("shell", "python3", "-c", "b'x' * (128 << 20)")
THREADS = ("python3 -c 'import threading as t; e = t.Event(); "
           "[t.Thread(target=e.wait, daemon=True).start() for _ in range(100)]'")
CGROUP = "cd /sys/fs/cgroup; cat {} 2>/dev/null || cat {}"


def test_running_out_of_memory_is_named_and_another_kill_is_not(box):
    box.output(*ALLOCATE)
    box.write({"config": "MEMORY=48m\n", "post-exec": "echo post $DBOX_EXIT_CODE"})
    result = box.run(*ALLOCATE)
    assert (result.status, result.out) == (137, "post 137\n")
    assert "out of memory" in result.err and "'memory'" in result.err
    result = box.run("shell", "sh", "-c", "kill -9 $$")
    assert (result.status, result.err) == (137, "")


def test_running_out_of_memory_is_named_in_a_service_too(box):
    service = Service(box)
    service.write({"config": "MEMORY=48m\n"})
    service.do("-u")
    result = box.run(service.name, *ALLOCATE[1:])
    assert result.status == 137 and "out of memory" in result.err
    assert box.run(service.name, "sh", "-c", "kill -9 $$").err == ""


def test_pids_shm_size_and_ulimits_hold(box):
    limits = 'pids = 50; shm_size = "1m"; ulimits.nofile = "64:128"'
    assert_guarded(box, [THREADS, "head -c 2000000 /dev/zero >/dev/shm/a", "ulimit -n 129"],
                   still=["ulimit -n 128"], off=(), on=("--set", limits))


def test_cpus_is_a_quota_and_pids_has_a_default(box):
    script = "; ".join([CGROUP.format("cpu.max", "cpu/cpu.cfs_quota_us"),
                        CGROUP.format("pids.max", "pids/pids.max")])
    unlimited = box.sh(script).split()
    assert unlimited[0] in ("max", "-1") and unlimited[-1] == "8192"
    assert box.output("--set", "cpus = 0.5", "shell", "sh", "-c", script).split()[0] == "50000"


def test_capability_is_there_only_when_added(box):
    def bounding_set(*flags):
        line = box.output(*flags, "shell", "grep", "CapBnd", "/proc/self/status")
        return int(line.split()[1], 16)
    assert bounding_set("--set", 'network = "bridge"; cap_add = { "NET_RAW", "cap_chown" }'
                        ) == 1 << 13 | 1 << 0
    assert bounding_set() == 0


def test_caller_who_is_not_root_gets_a_capability_through_a_programs_file(box, needs_root):
    # What `setcap cap_net_raw+p` writes; the stand-in image has no setcap.
    setcap = ("import os, struct; os.setxattr(os.path.realpath('/bin/grep'), "
              "'security.capability', struct.pack('<5I', 2 << 24, 1 << 13, 0, 0, 0))")
    box.tool({"tool.lua": f'build.grant = [[python3 -c "{setcap}"]]'})
    box.become(1500, 1500)
    assert_guarded(box, ["grep 'CapPrm:.*2000$' /proc/self/status",
                         "grep 'NoNewPrivs:.0' /proc/self/status"],
                   off=("--set", 'network = "bridge"; cap_add = "NET_RAW"'), tool="t")


def test_ssh_agent_is_reached_only_when_forwarded(box):
    socket = box.env["SSH_AUTH_SOCK"] = box.root / "agent"
    forwarded = ("--set", "ssh_agent = true")
    assert "names no agent" in box.refusal(*forwarded, "shell", "true")
    box.launch(Process, ["ssh-agent", "-D", "-a", socket])
    assert eventually(socket.exists)
    box.host("ssh-keygen -q -t ed25519 -N '' -C made-here -f ~/key; ssh-add -q ~/key")
    assert_guarded(box, ["ssh-add -l | grep made-here"], off=forwarded)


def test_cpus_is_applied_by_a_podman_on_cgroup_v2(box, proxy):
    """Which reports that it has no quota. This machine may have cgroup v1, and Docker."""
    proxy.alter_answer = lambda data: data.replace(
        b"\r\nApi-Version:", b"\r\nLibpod-Api-Version: 5.4.0\r\nApi-Version:")
    proxy.edit_json("/info", lambda info: info.update(CgroupVersion="2", CpuCfsQuota=False))
    box.tool({"config": f"IMAGE={BUSYBOX}\nCPUS=0.5\n"})
    box.output("t", "true", env={"DOCKER_HOST": box.engine.host})
    assert box.sh(CGROUP.format("cpu.max", "cpu/cpu.cfs_quota_us"), "t").split()[0] == "50000"


def test_runtime_runs_the_tool_or_the_run_is_refused(box):
    def was_run_by_second(*flags):
        running = box.start(*flags, "shell", "sh", "-c", "echo up; read line")
        running.expect_line("up")
        started = [c["Id"] for c in box.containers() if c["State"] == "running"]
        running.finish(b"\n")
        assert eventually(lambda: not box.has_leftovers())
        return log.exists() and started[0] in log.read_text()

    if "DBOX_TEST_ENGINE_DIR" not in os.environ:
        pytest.skip("only a private engine has a second runtime")
    log = Path(os.environ["DBOX_TEST_ENGINE_DIR"], "second.log")
    assert not was_run_by_second("--set", "runtime = 'runc'")
    box.write({"config": "RUNTIME=second\n"})
    if box.engine.is_podman:
        assert "containers.conf" in box.refusal("shell", "true")
    else:
        assert was_run_by_second()
    box.write({"config": "RUNTIME=absent\n"})
    message = box.refusal("shell", "true")
    assert "config:1: " in message and "runtime 'absent'" in message


def test_command_does_not_join_a_service_of_another_runtime(box):
    service = Service(box)
    service.do("-u")
    assert "without runtime" in box.refusal("--set", "runtime = 'runc'", service.name, "true")
