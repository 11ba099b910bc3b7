"""The host's side of a run's ports, browser and clipboard."""

import contextlib
import os
import socket
import struct
import subprocess
import zlib

from .box import write
from .process import Process
from .services import Service
from .waiting import PATIENCE, eventually

# Echoes until the client's half-close, and then says how much that was.
ECHO_SERVER = """
import os, socket, sys, threading
def serve(client):
    count = 0
    with client:
        while data := client.recv(65536):
            count += len(data)
            client.sendall(data)
        client.sendall(b"=%d" % count)
address = sys.argv[2] if sys.argv[2:] else "127.0.0.1"
server = socket.create_server((address, int(sys.argv[1])), backlog=512,
                              family=socket.AF_INET6 if ":" in address else socket.AF_INET)
os.write(1, b"up\\n")
while True:
    threading.Thread(target=serve, args=[server.accept()[0]], daemon=True).start()
"""


def place(box, where):
    """A tool that runs in a new container, in a service, or there through the engine."""
    if where == "new":
        box.tool()
        return "t"
    service = Service(box)
    service.do("-u")
    if where == "exec":
        service.remove_fifo()
    return service.name


def connect(port, address="127.0.0.1"):
    return socket.create_connection((address, port), timeout=PATIENCE)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def echoed(port, data=b"hello", address="127.0.0.1"):
    """The echo server's whole answer, or None if it is not reached."""
    with contextlib.suppress(OSError), connect(port, address) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection) or None
    return None


def stand_in_browser(box):
    """Returns a function that gives the links opened so far."""
    log = write(box.root / "links", "", 0o666)
    box.env["BROWSER"] = write(box.root / "my browser", f'#!/bin/sh\necho "$@" >>{log}\n', 0o755)
    return lambda: log.read_text().splitlines()


def png(side=16):
    """Random pixels, so that no two are alike."""
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    rows = b"".join(b"\0" + os.urandom(3 * side) for _ in range(side))
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0))
            + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND"))


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class Clipboard:
    """That of an X server of the test's own."""

    def __init__(self, box):
        self.box = box
        # Its abstract socket belongs to the tests' network namespace; one in /tmp would not.
        self.server = box.launch(Process, ["Xvfb", "-displayfd", "1", "-nolisten", "unix",
                                           "-noreset", "-screen", "0", "64x64x8"],
                                 stderr=subprocess.DEVNULL)
        box.env["DISPLAY"] = f":{int(self.server.stdout.readline())}"

    def copy(self, data, kind):
        file = write(self.box.root / "copied", data)
        self.box.launch(Process, ["xclip", "-quiet", "-selection", "clipboard", "-t", kind, file])
        reader = ["xclip", "-o", "-selection", "clipboard", "-t", kind]
        assert eventually(lambda: self.box.launch(Process, reader).finish().stdout == data)
