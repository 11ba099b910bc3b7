"""One test of each behaviour on a real cluster, whose namespace admits only `restricted` Pods."""

import json
import os
import shutil
import signal
import socket

import pytest

from harness.box import write
from harness.bridge import connect, read_all
from harness.cluster import ENGINE, admin
from harness.keys import KEY, SEARCH, KeyHandler
from harness.network import PUBLIC, CompanyProxy, MockNetwork, sealed_gateway
from harness.servers import serving
from harness.services import Service, free_port
from harness.waiting import eventually
from harness.work import files_of, listing

W = ("-w", "w")


def claims():
    return {claim["metadata"]["name"] for claim in admin("get", "pvc")["items"]}


def claim_of(box):
    return json.loads((files_of(box).parent / "workspace.json").read_text())["volume"]


def test_streams_status_hooks_secrets_guards_and_work(box):
    data = os.urandom(1 << 20)
    write(box.project / ".env", "hidden")
    box.write({"global.lua": """mask = { ".env" }; protect = { "file" }
                                post_exec.a = "echo post >&2" """,
               "t/data/login": "here"})
    result = box.run(*W, "-e", "KEY", "t", """cat; echo "$KEY" >new; ! test -e .env; ls /data
        ! touch file 2>/dev/null; echo there >/data/login; exit 7""",
                     data=data, env={"KEY": "$(A)"})
    assert (result.status, result.stdout == data) == (7, True) and result.err.endswith("post\n")
    assert box.output(*W, "t", "cat /data/login new") == "there\n$(A)\n"
    box.output("--apply", "w")
    assert box.host("git status --short") == "?? .env\n?? new\n"
    claim = claim_of(box)
    assert claim in claims()
    box.output("--drop", "w")
    assert eventually(lambda: claim not in claims())


def test_pod_has_the_limits_and_no_token_and_the_terminal_is_as_anywhere(box):
    terminal = box.terminal(*W, "--set", 'memory = "200m"; cpus = 0.5; shm_size = "9m"; '
                            'runtime = "second"', "-e", "KEY=not-for-etcd", "t", """
        ! test -e /var/run/secrets; cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max
        df -k /dev/shm; echo up; read a; stty size; sleep 999""")
    for text in "209715200", "50000 100000", "9216", "up":
        terminal.expect_exact(text)
    [pod] = box.pods()
    assert pod["spec"]["runtimeClassName"] == "second" and "not-for-etcd" not in str(pod)
    assert admin("logs", pod["metadata"]["name"]) == ""
    terminal.setwinsize(30, 100)
    terminal.sendline()
    terminal.expect_exact("30 100")
    terminal.sendintr()
    assert terminal.finish() == 130


def test_ports_and_join_and_stop(box):
    port = free_port()
    box.write({"global.lua": 'host_commands.hello = function(call) call.write "hi" end'})
    with socket.create_server(("127.0.0.1", 0)) as server:
        box.output("-b", *W, "-p", f"{port}:3000", "--set",
                   f'allow_localhost = "5000:{server.getsockname()[1]}"', "t",
                   "hello | nc 127.0.0.1 5000 & exec nc -ll -p 3000 -e echo served")
        assert server.accept()[0].recv(9) == b"hi"
    assert eventually(lambda: read_all(connect(port)) == b"served\n")
    assert box.output("--join", "w", "sh", "-c", "echo $DBOX_WORKSPACE") == "w\n"
    box.output("--stop", "w")
    assert box.run("-a", "w").status == 143


def test_kept_run_outlives_its_client_with_its_output_whole(box):
    box.output("-b", *W, "t", "seq 3; until [ -e /tmp/go ]; do sleep 1; done; seq 99999; exit 3")
    [record] = box.state.glob("runs/*/run.json")
    os.kill(json.loads(record.read_text())["pid"], signal.SIGKILL)
    assert eventually(lambda: [run["state"] for run in listing(box)] == ["away"])
    admin("exec", box.pods()[0]["metadata"]["name"], "--", "touch", "/tmp/go")
    (box.tree / "config").unlink()
    result = box.run("-a", "w")
    assert (result.status, result.out) == (3, box.host("seq 3; seq 99999"))


@pytest.mark.parametrize("fault", ["pod is deleted", "client is killed"])
def test_fault_ends_the_run_and_costs_no_work(box, fault):
    run = box.start(*W, "t", "echo work >new; echo up; sleep 999")
    run.expect_line("up")
    if fault == "pod is deleted":
        admin("delete", "pod", box.pods()[0]["metadata"]["name"])
        result = run.finish()
        assert result.status == 137 and "killed from outside" in result.err
    else:
        run.kill()
    assert eventually(lambda: not box.pods() and not box.has_leftovers())
    box.output("--apply", "w")
    assert (box.project / "new").read_text() == "work\n"


def test_work_is_fetched_from_a_full_claim(box):
    assert "cannot push" in box.refusal(*W, "--set", 'registry = "127.0.0.1:1"', "t", "true")
    admin("create", "--filename=-", given={
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": claim_of(box)},
        "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": "tiny",
                 "resources": {"requests": {"storage": "1Mi"}}}})
    result = box.run(*W, "t", "echo work >new; cat /dev/zero >filler")
    assert result.status == 1 and "No space" in result.err
    assert box.output("--diff", "w", "--name-only") == "filler\nnew\n"


def test_pod_that_cannot_start_shows_the_clusters_reason(box):
    error = box.refusal(*W, "--set", 'runtime = "none"', "t", "true")
    assert 'RuntimeClass "none" not found' in error
    assert "Insufficient nvidia.com/gpu" in box.refusal(*W, "--set", "gpus = 1", "t", "true",
                                                        env={"DBOX_ENGINE_TIMEOUT": 15})


@pytest.mark.parametrize("setting, cause", [
    ('network = "restricted"', "the network 'restricted'"), ('network = "host"', "the network"),
    ('cap_add = "NET_RAW"', "`cap_add`"), ("ulimits.nofile = 99", "`ulimits`"),
    ("pids = 9", "`pids`"), ('with = "web"', "`with`"), ('gpus = "all"', "how many"),
    ("registry = nil", "`registry`"), ('engine = "kubernetes://other"', "get-contexts")])
def test_what_a_cluster_cannot_hold_stops_the_run(box, setting, cause):
    assert cause in box.refusal(*W, "--set", setting, "t", "echo ran")


def test_missing_rights_are_named(box):
    assert "needs the Role" in box.refusal("--on", "kubernetes://test/default", *W, "t", "true")
    shutil.rmtree(box.state / "runs")  # there, not even a sweep is allowed


def test_service_is_refused_and_doctor_names_the_cluster(box):
    assert "runs none on a cluster" in box.refusal("-u", Service(box).name)
    assert f"at {ENGINE}" in box.run("--on", "kubernetes://test", "--doctor").out


def test_network_is_closed_only_if_that_is_proved_from_inside(box, cluster):
    closed = (*W, "--set", 'network = "none"', "t", "echo ran")
    assert "does not enforce a NetworkPolicy" in box.refusal(*closed)
    assert eventually(lambda: not admin("get", "networkpolicies")["items"])
    run = box.start(*closed)
    [policy] = eventually(lambda: admin("get", "networkpolicies")["items"])
    assert policy["spec"] == {"policyTypes": ["Ingress", "Egress"], "podSelector": {
        "matchLabels": {"dbox.pod": box.pods()[0]["metadata"]["name"]}}}
    cluster("seal")
    assert run.finish().out == "ran\n"
    assert "cannot prove" in box.refusal(*closed)
    cluster("unseal")
    admin("create", "--filename=-", given={
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "dns"},
        "spec": {"podSelector": {}, "egress": [{"ports": [{"port": 53}]}]}})
    error = box.refusal(*closed)
    admin("delete", "networkpolicy", "dns")
    assert "the NetworkPolicy dns would open it" in error


def test_hidden_key_is_in_the_sidecar_alone(box):
    """The node has no name server, so a company's proxy stands before the host."""
    write(box.home / "key", KEY)
    with MockNetwork(sealed_gateway(), box.root, ["api.test"], KeyHandler) as hosts, \
            serving(CompanyProxy(PUBLIC)) as proxy:
        box.write({"global.lua": f"""ca_certs = "{hosts.certificate}"; proxy_env = true
            env.TOKEN = secret {{ file = "~/key", hosts = {{ "api.test" }} }}"""})
        run = box.start(*W, "shell", "sh", "-c", 'curl -s -H "X-Api-Key: $TOKEN" https://api.test; '
                        f"{SEARCH % 'key-01234[5]'}; cat",
                        env={"https_proxy": f"http://{proxy.address}"})
        run.expect_line("granted\n0")
    assert "key-0123" not in str(box.pods()) and run.finish().status == 0
