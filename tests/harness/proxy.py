"""A socket between dbox and the engine, to watch and alter what passes."""

import contextlib
import json
import re
import socket
import socketserver
import threading
from dataclasses import dataclass

from .engine import connect

REQUEST_LINE = re.compile(rb"^((?:GET|HEAD|POST|PUT|DELETE) /[^ ?]*)\S* HTTP/1\.[01]\r\n")


@dataclass
class Fault:
    """Spoils the answer to one request, which the engine does carry out.

    `answer` takes the place of the engine's; with `after`, of what follows that text in it. Then
    the connection is closed, or with `stalls` left open and silent.
    """

    request: str
    answer: bytes = b""
    after: bytes = b""
    stalls: bool = False
    has_struck: bool = False


def pump(source, sink, alter, split=lambda data: [data]):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            for piece in split(alter(data)):
                sink.sendall(piece)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class Relay(socketserver.BaseRequestHandler):
    fault = None

    def handle(self):
        with connect(self.server.engine.socket_path) as upstream:
            answers = threading.Thread(target=pump, daemon=True, args=[
                upstream, self.request, self.pass_answer, self.server.split_answer])
            answers.start()
            pump(self.request, upstream, self.pass_request)
            answers.join()

    def pass_request(self, data):
        for line in map(bytes.decode, REQUEST_LINE.findall(data)):
            self.server.requests.append(line)
            self.fault = self.server.take_fault(line)
        # As in a virtual machine, the run cannot open the FIFOs, and so its output passes here.
        return self.server.alter_request(data.replace(b"\0D/sandbox\0", b"\0D/nowhere\0"))

    def pass_answer(self, data):
        fault = self.fault
        if not fault or fault.after not in data:
            return self.server.alter_answer(data)
        fault.has_struck = True
        self.request.sendall((data if fault.after else b"") + fault.answer)
        if fault.stalls:
            self.server.closed.wait()
        self.request.shutdown(socket.SHUT_RDWR)
        raise ConnectionAbortedError


class EngineProxy(socketserver.ThreadingUnixStreamServer):
    """Replace alter_request or alter_answer with a function from bytes to bytes, or set fault."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, path, engine):
        super().__init__(str(path), Relay)
        self.engine = engine
        self.host = f"unix://{path}"
        self.requests = []
        self.alter_request = self.alter_answer = lambda data: data
        self.split_answer = lambda data: [data]
        self.fault = None
        self.repeats_fault = False
        self.edits = {}
        self.closed = threading.Event()

    def take_fault(self, request):
        fault = self.fault
        if fault and re.search(fault.request, request):
            self.fault = fault if self.repeats_fault else None
            return fault
        return self.edited_answer(request)

    def server_close(self):
        self.closed.set()
        super().server_close()

    def hide_podman(self):
        self.alter_answer = lambda data: data.replace(b"Libpod-Api-Version", b"Hidden-Api-Version")

    def edit_json(self, request, edit):
        """Answers each GET that matches with the engine's JSON, once edit(json) has changed it."""
        self.edits[request] = edit

    def edited_answer(self, line):
        for request, edit in self.edits.items():
            if re.search(f"^GET .*{request}", line):
                status, answer = self.engine.request("GET", line.split()[1])
                if status == 200:
                    edit(answer)
                    body = json.dumps(answer).encode()
                    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
                    return Fault(request, head % len(body) + body)
        return None

    def count(self, path_ending):
        return sum(request.endswith(path_ending) for request in self.requests)
