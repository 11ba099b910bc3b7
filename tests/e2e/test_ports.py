"""forward, -p and allow_localhost."""

import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.box import write
from harness.bridge import ECHO_SERVER, connect, echoed, place, read_all
from harness.guards import assert_guarded
from harness.servers import WebServer, serving
from harness.services import Service, free_port
from harness.waiting import eventually

ANSWER = b"hello=5"


def serve(box, *flags, tool="shell", port=3000):
    run = box.start(*flags, tool, "python3", "-c", ECHO_SERVER, str(port))
    run.expect_line("up")
    return run


@pytest.fixture
def page():
    with serving(WebServer({"/": ("text/plain", b"from the host")})) as server:
        yield server


@pytest.mark.parametrize("network", ["bridge", "none", "restricted"])
def test_a_port_of_either_loopback_is_reached_only_when_granted(box, page, network):
    port, own = free_port(), page.server_port
    box.write({"config": f"NETWORK={network}"})
    serve(box, port=port)
    assert echoed(port) is None
    serve(box, "-p", str(port), port=port)
    assert echoed(port) == echoed(port, address="::1") == ANSWER
    assert_guarded(box, [f"curl -sf localhost:{own}", "curl -sf 127.0.0.1:8000"],
                   off=("--set", f'allow_localhost = {{ {own}, "8000:{own}" }}'))


def test_forwarded_port_is_not_open_to_the_network(box):
    port = free_port()
    serve(box, "-p", f"{port}:3000")
    assert echoed(port) == ANSWER and echoed(port, address="127.0.0.2") is None


@pytest.mark.parametrize("where", ["new", "service", "exec"])
def test_200_connections_at_once_with_half_closes(box, where):
    port = free_port()
    serve(box, "-p", f"{port}:3000", tool=place(box, where))
    connections = [connect(port) for _ in range(200)]
    for number, connection in enumerate(connections):
        connection.sendall(b"%03d" % number)
    assert [c.recv(3) for c in connections] == [b"%03d" % n for n in range(200)]
    for connection in connections:
        with connection:
            connection.shutdown(socket.SHUT_WR)
            assert read_all(connection) == b"=3"
    assert all(echoed(port) == ANSWER for _ in range(300))


# Both ends of `count` connections, which pass through dbox. It keeps each open, and greets over it.
HOLDER = """
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
server, held = socket.create_server(("127.0.0.1", 3000)), []
for _ in range(int(sys.argv[1])):
    client = socket.create_connection(("127.0.0.1", 8000))
    client.sendall(b"!")
    held += client, server.accept()[0]
    assert held[-1].recv(1) == b"!"
held[-1].sendall(b"last")
held[1].sendall(b"first")
print(held[0].recv(9).decode(), held[-2].recv(9).decode())
"""


def test_idle_connections_hold_up_no_new_one_though_the_soft_limits_are_low(box):
    """Each connection leaves by allow_localhost and comes back by -p, so it takes two tunnels."""
    port = free_port()
    write(box.project / "hold.py", HOLDER)
    assert box.host(f"""ulimit -Sn 256; d -p {port}:3000 --set 'allow_localhost = "8000:{port}"' \\
        --set 'ulimits.nofile = "1024:4096"' shell python3 hold.py 1200""") == "first last\n"


@pytest.mark.parametrize("where", ["new", "exec"])
def test_stalled_connection_holds_up_neither_the_streams_nor_another(plain_box, where):
    box, port, data = plain_box, free_port(), os.urandom(20 << 20)
    run = box.start("-p", f"{port}:3000", place(box, where), "sh", "-c",
                    'python3 -c "$0" 3000 & exec cat', ECHO_SERVER)
    run.expect_line("up")
    with connect(port) as stalled, connect(port) as other, ThreadPoolExecutor() as pool:
        stalled.settimeout(1)
        with pytest.raises(TimeoutError):
            while True:
                stalled.sendall(data)
        run.stdin.write(b"typed\n")
        run.expect_line("typed")
        answer = pool.submit(read_all, other)
        other.sendall(data)
        other.shutdown(socket.SHUT_WR)
        assert answer.result() == data + b"=%d" % len(data)
    assert run.peak_memory() < 20e6


def test_websocket_upgrade_passes_and_stays_open(box):
    port = free_port()
    serve(box, "-p", f"{port}:3000")
    upgrade = b"GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
    with connect(port) as connection:
        for message in (upgrade, b"\x81\x02hi", b"\x89\x00", b"\x88\x00"):
            connection.sendall(message)
            assert connection.recv(100) == message


def test_server_that_is_not_up_restarts_or_has_ipv6_alone(box):
    port = free_port()
    run = box.start("-p", f"{port}:3000", "--set", 'network = "none"', "shell", "sh", "-c", """
        for address in ::1 127.0.0.1; do
            echo down; read go; python3 -c "$0" 3000 $address & read go; kill $!; wait
        done""", ECHO_SERVER)
    for _ in range(2):
        run.expect_line("down")
        with pytest.raises(ConnectionResetError), connect(port) as connection:
            connection.recv(1)
        run.stdin.write(b"\n")
        run.expect_line("up")
        assert echoed(port) == ANSWER
        run.stdin.write(b"\n")


def test_taken_port_stops_the_run_and_a_run_gives_its_own_back_at_once(box, page):
    taken = page.server_port
    assert f"port {taken}" in box.refusal("-p", f"{taken}:80", "shell", "touch", "ran")
    assert not (box.project / "ran").exists()
    box.host(f"for i in 1 2 3; do d -p {free_port()} shell true; done")
    assert "ports[" in box.refusal("-u", "-p", "80", Service(box).name)


def test_auto_follows_what_listens_above_1023_and_picks_a_free_port_where_it_must(box, page):
    port, taken = free_port(), page.server_port
    run = box.start("--set", 'forward = "auto"', "shell", "sh", "-c", f"""
        python3 -c "$0" 999 >&2 & python3 -c "$0" {taken} & python3 -c "$0" {port} &
        read go; kill $!; read go""", ECHO_SERVER)

    def forwarded():
        pairs = "".join(file.read_text() for file in box.state.glob("runs/*/ports")).split()
        return {int(pair.split(":")[1]): int(pair.split(":")[0]) for pair in pairs}

    assert run.read(6) == b"up\n" * 2 and eventually(lambda: set(forwarded()) == {port, taken})
    assert echoed(port) == echoed(forwarded()[taken]) == ANSWER and echoed(999) is None
    run.stdin.write(b"\n")
    assert eventually(lambda: set(forwarded()) == {taken})
    socket.create_server(("127.0.0.1", port)).close()


def test_two_commands_in_a_service_share_an_allowed_port(box, page):
    words = ("--set", f"allow_localhost = {page.server_port}", place(box, "service"), "sh", "-c",
             f"for i in 1 2; do curl -s --retry 9 --retry-all-errors localhost:{page.server_port};"
             "echo; read go; done")
    first = box.start(*words)
    first.expect_line("from the host")
    second = box.start(*words)
    second.expect_line("from the host")
    first.finish()
    assert second.finish().out == "from the host\n"


def test_proxy_on_the_hosts_loopback_is_reached_unless_the_network_is_closed(box, page):
    page.pages["http://site.test/"] = page.pages["/"]
    box.env["http_proxy"] = f"http://{page.address}"
    box.write({"config": "PROXY_ENV=true"})
    assert_guarded(box, ["curl -sf http://site.test/"], off=(), on=("--set", 'network = "none"'))


def test_host_network_needs_no_tunnel_for_the_same_port(box, page):
    port = free_port()
    box.write({"config": f"NETWORK=host\nFORWARD={port},auto\nALLOW_LOCALHOST={page.server_port}"})
    serve(box, port=port)
    assert echoed(port) == ANSWER


def frame(kind, stream=0, value=0):
    return struct.pack(">BBHI", kind, 0, stream, value)


def test_program_that_speaks_the_channel_itself_gets_only_what_was_granted(plain_box):
    """It stands in dbox-inside's place, and asks for every kind of tunnel, thousands of times."""
    box, port = plain_box, free_port()
    listener = socket.create_server(("127.0.0.1", 0))
    box.env["SSH_AUTH_SOCK"] = box.root / "agent"
    agent = socket.create_server(str(box.root / "agent"), family=socket.AF_UNIX)
    words = b"xdg-open\0https://example.test\0"
    call = struct.pack(">I", len(words)) + words
    frames = frame(1, value=1) + frame(9) + frame(14, value=port)
    for number in range(5000):
        stream, kind = 16 + 512 + 2 * (number % 256) + 1, (1, 2, 3, 9)[number % 4]
        frames += frame(13, stream, kind << 16 | listener.getsockname()[1]) + frame(5, stream - 1)
    for stream in range(16 + 512 + 1, 16 + 1024, 2):
        frames += frame(13, stream, 4 << 16) + frame(2, stream, len(call)) + call
    write(box.project / "frames", frames + frame(2, 1, 3) + b"up\n")
    box.env["BROWSER"] = f"touch {box.root}/opened"
    for program in box.root.glob("usr/share/dbox/inside/dbox-inside-*"):
        write(program, "#!/bin/sh\ncat frames; exec cat >/dev/null\n", 0o755)
    run = box.start("shell", "true")
    run.expect_line("up")
    for server in listener, agent:
        with server, pytest.raises(TimeoutError):
            server.settimeout(0.5)
            server.accept()
    assert echoed(port) is None and run.peak_memory() < 20e6 and run.poll() is None
    assert not (box.root / "opened").exists()


@pytest.mark.parametrize("where", ["new", "exec"])
def test_all_that_a_tool_sent_arrives_though_it_ends_at_once(box, where):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        run = box.start("--set", f"allow_localhost = {port}", place(box, where), "bash", "-c",
                        f"head -c 3000000 /dev/zero >/dev/tcp/127.0.0.1/{port}")
        with server.accept()[0] as connection:
            assert len(read_all(connection)) == 3000000 and run.finish().status == 0


def test_reset_arrives_as_a_reset_and_a_circle_is_refused(box):
    port = free_port()
    script = ECHO_SERVER.replace("        while data",
                                 "        client.setsockopt(1, 13, bytes([1]) +"
                                 " bytes(7)); return\n        while data")
    box.start("-p", f"{port}:3000", "shell", "python3", "-c", script, "3000").expect_line("up")
    with pytest.raises(ConnectionResetError), connect(port) as connection:
        connection.recv(1)
    assert "leads back" in box.refusal("-p", "3001", "--set", "allow_localhost = 3001", "shell")
