"""Starting, watching and stopping services."""

import signal
import socket

import pytest

from harness.box import MAP_PROJECT, write
from harness.scripts import RECORD_EXIT_CODE
from harness.services import READY, SERVE, WAIT, Service, fetch, free_port
from harness.waiting import eventually


@pytest.fixture
def service(box):
    return Service(box)


def test_flat_service_from_start_to_finish(box, service):
    port = free_port()
    (service.folder / "tool.lua").unlink()
    service.write({"service.sh": f'cd /data; echo "$WORD" > index.html; {SERVE}',
                   "tool.sh": 'echo "$1 of $(pgrep -cf http.server)"', "env": "WORD=one\n",
                   "mappings": "d:data:/data\n",
                   "profiles/template/mappings": f"service:p:{port}:8000\n"})
    assert f"127.0.0.1:{port}" in service.do("-u")
    assert eventually(lambda: fetch(port)) == "one\n"
    assert box.output(service.name, "status") == "status of 1\n"
    assert f"127.0.0.1:{port} -> 8000/tcp" in service.listing()
    assert service.listing().endswith("current")

    service.write({"env": "WORD=two\n"})
    assert service.listing().endswith(f"changed (d -r {service.name})")
    service.do("-r")
    assert eventually(lambda: fetch(port)) == "two\n"
    assert service.listing().endswith("current")

    service.do("-d")
    assert service.is_gone() and service.listing() is None
    assert (service.folder / "data/index.html").read_text() == "two\n"
    assert "not running" in service.do("-d")


def test_container_is_made_to_last_with_its_own_mounts_and_ports(box, service):
    local, everywhere, datagrams = free_port(), free_port(), free_port(socket.SOCK_DGRAM)
    service.write({
        "mappings": "service:d:a:/service-only\ncommand:d:b:/command-only\n",
        "profiles/default/mappings": f"service:p:{local}:80\nservice:p:{datagrams}:53/udp\n",
        "profiles/default/profile.lua": f'ports[81] = "0.0.0.0:{everywhere}"'})
    service.do("-u")
    info = service.inspect()
    host = info["HostConfig"]
    assert (host["RestartPolicy"]["Name"], info["Config"]["StopTimeout"]) == ("unless-stopped", 30)
    # Podman tells the log's size only in its own API.
    prefix = "/v4.0.0/libpod" if box.engine.is_podman else ""
    logged = box.engine.call("GET", f"{prefix}/containers/{info['Id']}/json")["HostConfig"]
    assert "10m" in str(logged["LogConfig"]).lower()
    assert {port: (bound["HostIp"] or "0.0.0.0", int(bound["HostPort"]))
            for port, [bound] in host["PortBindings"].items()} == {
        "80/tcp": ("127.0.0.1", local), "81/tcp": ("0.0.0.0", everywhere),
        "53/udp": ("127.0.0.1", datagrams)}
    assert box.sh("ls -d /*-only", service.name) == "/service-only\n"
    service.write({"config": "COMMAND_CONTAINER=new\n"})
    assert box.sh("ls -d /*-only", service.name) == "/command-only\n"


def test_down_waits_for_the_trap_and_the_post_hooks(box, service):
    service.write({"service.sh": f"trap 'sleep 3; touch saved; exit 4' TERM; {WAIT}",
                   "post-exec": f"test -e saved && {RECORD_EXIT_CODE}",
                   "tool.local.lua": 'host_post.tell = function(run) print(run.status) end'})
    service.do("-u")
    assert service.do("-d").splitlines()[0] == "4"
    assert (box.project / "exit-code").read_text() == "4\n"


def test_down_waits_for_a_program_behind_a_wrapper_script(box, service):
    write(box.project / "program", f"trap 'sleep 1; touch saved; exit' TERM; {WAIT}")
    service.write({"service.sh": "sh program\necho unreached\n",
                   "post-exec": "mv saved saved-before-the-hook"})
    service.do("-u")
    service.do("-d")
    assert (box.project / "saved-before-the-hook").exists()


@pytest.mark.parametrize("lua, script", [("", "exit 3"), (READY, "exit 3"), ("", "exit 0")],
                         ids=["watched", "with ready", "status 0"])
def test_service_that_dies_is_reported_and_removed(box, service, lua, script):
    service.write({"tool.lua": lua, "service.sh": f"echo last-$((6 * 7)) >&2; {script}"})
    message = box.refusal("-u", service.name)
    assert "last-42" in message and f"with status {script[-1]}" in message
    assert service.is_gone()


def test_up_waits_for_ready_and_no_longer_than_its_timeout(box, service):
    service.write({"service.sh": f"echo warming; sleep 1; touch late; {WAIT}",
                   "tool.lua": 'env.FILE = "late"; ready = { "sh", "-c", "test -e $FILE" }'})
    service.do("-u")
    assert (box.project / "late").exists()
    service.write({"tool.lua": 'ready = { "sleep", "600" }\nready_timeout = "2s"'})
    message = box.refusal("-r", service.name)
    assert "tool.lua:1" in message and "not ready after 2s" in message and "warming" in message
    assert service.is_gone()


def test_interrupted_up_says_nothing_false_and_can_be_repeated(box, service):
    service.write({"service.sh": f"touch begun; until [ -e go ]; do sleep 0.1; done; {WAIT}"})
    first = box.start("-u", service.name)
    assert eventually((box.project / "begun").exists)
    first.send_signal(signal.SIGINT)
    assert first.finish().status == 130
    service.write({"tool.local.lua": 'ready_timeout = "1s"'})
    assert "not ready" in box.refusal("-u", service.name)
    assert service.inspect()["State"]["Running"]
    write(box.project / "go", "")
    service.write({"tool.local.lua": ""})
    assert "already running" in service.do("-u")


def test_port_in_use_is_named_and_the_next_up_works(box, service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        service.write({"profiles/default/mappings": f"# web\nservice:p:{port}:8000\n"})
        message = box.refusal("-u", service.name)
        assert f"127.0.0.1:{port} is in use" in message and "mappings:2" in message
        assert service.is_gone()
        service.write({"profiles/default/mappings": f"service:p:{free_port()}:8000\n"})
        assert "is up" in service.do("-u")
        before = service.inspect()["State"]
        service.write({"profiles/default/mappings": f"service:p:{port}:8000\n"})
        assert f"127.0.0.1:{port} is in use" in box.refusal("-r", service.name)
        assert service.inspect()["State"] == before


def test_up_at_once_and_again_gives_one_container(box, service):
    runs = [box.start("-u", service.name) for _ in range(3)]
    results = [run.finish() for run in runs]
    assert [result.status for result in results] == [0, 0, 0], results
    assert sorted("already running" in result.err for result in results) == [False, True, True]
    assert len(box.containers()) == 1


def test_up_after_an_edit_spares_a_running_service_and_recreates_a_stopped_one(box, service):
    service.do("-u")
    first = service.inspect()["Id"]
    service.write({"mappings": f"{MAP_PROJECT}d:more:/more\n"})
    assert f"d -r {service.name}" in service.do("-u")
    assert service.inspect()["Id"] == first
    box.engine.call("POST", f"/containers/{first}/stop")
    assert service.listing() is None
    service.do("-u")
    assert box.output(service.name, "ls", "-d", "/more") == "/more\n"
    assert len(list(box.state.glob("services/*"))) == 1


@pytest.mark.parametrize("file, content", [
    ("mappings", "nonsense"), ("tool.local.lua", 'build.broken = "false"'),
    ("tool.local.lua", 'env.KEY = secret { env = "UNSET" }'),
    ("tool.local.lua", 'env.KEY = secret { env = "UNSET" }; host_post.note = print'),
], ids=["syntax", "build", "secret", "secret and host hook"])
def test_restart_with_a_broken_config_leaves_the_service_alone(box, service, file, content):
    service.do("-u")
    before = service.inspect()
    service.write({file: content})
    assert f"{file}:1" in box.refusal("-r", service.name)
    assert service.inspect()["State"] == before["State"]
    assert "changed" in service.listing()
    service.do("-d")
    assert service.is_gone()


def test_restart_stays_in_the_directory_of_the_start(box, service):
    (box.home / "elsewhere").mkdir()
    service.do("-u")
    assert str(box.project) in service.do("-u", cwd=box.home / "elsewhere")
    service.do("-r", cwd=box.home / "elsewhere")
    assert service.inspect()["Config"]["WorkingDir"] == str(box.project)


def test_service_says_where_it_works_and_when_it_moves(box, service):
    first = box.home / "first"
    first.mkdir()
    service.write({"mappings": "d:{cwd}:/work\n"})
    service.do("-u", cwd=first)
    assert f"it works in {first}" in service.do("-u")
    first.rmdir()
    assert f"{first}, which is gone" in service.do("-r")


def test_logs_keep_the_streams_apart_and_can_follow(box, service):
    later = "until [ -e go ]; do sleep 0.1; done; echo later"
    service.write({"service.sh": f"echo out; echo err >&2; touch /tmp/up; {later}; {WAIT}"})
    assert f"d -u {service.name}" in box.refusal("--logs", service.name)
    assert "d -u" not in box.refusal("--logs", "claude")
    service.do("-u")
    result = box.run("--logs", service.name)
    assert (result.status, result.out, result.err) == (0, "out\n", "err\n")
    follower = box.start("--logs", "--follow", service.name)
    follower.expect_line("out")
    write(box.project / "go", "")
    follower.expect_line("later")
    service.do("-d")
    assert follower.finish().status == 0


def test_service_outlives_its_tools_files(box, service):
    service.do("-u")
    service.folder.rename(box.home / "moved")
    assert service.listing()
    service.do("-d")
    assert service.is_gone()


def test_last_output_of_a_service_passes_its_filter(box, service):
    service.write({"service.sh": "exec > >(sleep 0.5; tee log); echo last-$((6 * 7)); exit 3"})
    assert "last-42" in box.refusal("-u", service.name)
