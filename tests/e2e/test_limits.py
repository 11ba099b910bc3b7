"""Limits on a run, and what it can be granted."""

import json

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
    assert bounding_set("--set", 'cap_add = { "NET_RAW", "cap_chown" }') == 1 << 13 | 1 << 0
    assert bounding_set() == 0


def test_caller_who_is_not_root_gets_a_capability_through_a_programs_file(box, needs_root):
    # What `setcap cap_net_raw+p` writes; the stand-in image has no setcap.
    setcap = ("import os, struct; os.setxattr(os.path.realpath('/bin/grep'), "
              "'security.capability', struct.pack('<5I', 2 << 24, 1 << 13, 0, 0, 0))")
    box.tool({"tool.lua": f'build.grant = [[python3 -c "{setcap}"]]'})
    box.become(1500, 1500)
    assert_guarded(box, ["grep 'CapPrm:.*2000$' /proc/self/status",
                         "grep 'NoNewPrivs:.0' /proc/self/status"],
                   off=("--set", 'cap_add = "NET_RAW"'), tool="t")


def test_gpus_are_requested_only_when_set(box):
    def requested(*flags):
        query = b"print(request())\n"
        return json.loads(box.output(*flags, "--repl", "shell", data=query))["HostConfig"]
    assert "DeviceRequests" not in requested()
    box.write({"config": "GPUS=all\n"})
    assert requested()["DeviceRequests"] == [{"Count": -1, "Capabilities": [["gpu"]]}]


def test_ssh_agent_is_reached_only_when_forwarded(box):
    socket = box.env["SSH_AUTH_SOCK"] = box.root / "agent"
    forwarded = ("--set", "ssh_agent = true")
    assert "names no agent" in box.refusal(*forwarded, "shell", "true")
    box.launch(Process, ["ssh-agent", "-D", "-a", socket])
    assert eventually(socket.exists)
    box.host("ssh-keygen -q -t ed25519 -N '' -C made-here -f ~/key; ssh-add -q ~/key")
    assert_guarded(box, ["ssh-add -l | grep made-here"], off=forwarded)
