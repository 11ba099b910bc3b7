"""The rows of `make bench` for the default network, against the engine's plain bridge."""

import socket
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

from measure import D, await_quiet, in_turn, report, timed

sys.path.append(str(Path(__file__).resolve().parents[1]))
from harness.network import PUBLIC  # noqa: E402

# Takes all that the server sends for each line of its input, and prints how long that took.
CLIENT = """
import socket, sys, time
space = bytearray(1 << 20)
for line in sys.stdin:
    begun, total = time.perf_counter(), 0
    with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as connection:
        while got := connection.recv_into(space):
            total += got
    assert total == 250 << 20
    print(time.perf_counter() - begun, flush=True)
"""


def send(server, block=bytes(1 << 20)):
    while True:
        with server.accept()[0] as client:
            for _ in range(250):
                client.sendall(block)


def download(client):
    client.stdin.write("\n")
    client.stdin.flush()
    return float(client.stdout.readline())


def network():
    runs = [[D, "--set", f'network = "{name}"', "t"] for name in ("internet", "bridge")]
    starts = [partial(timed, [*run, "true"]) for run in runs]
    report("No-op, cold, on `internet`", "on `bridge`",
           *in_turn(151, *starts, between=await_quiet), 1.03)

    server = socket.create_server((PUBLIC, 0))
    threading.Thread(target=send, args=[server], daemon=True).start()
    clients = [subprocess.Popen([*run, "python3", "-c", CLIENT, *map(str, server.getsockname())],
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
               for run in runs]
    report("A download of 250 MB, on `internet`", "on `bridge`",
           *in_turn(151, *(partial(download, client) for client in clients)), 1.05)
    for client in clients:
        client.communicate()
