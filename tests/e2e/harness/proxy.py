"""A socket between dbox and the engine, to watch and alter what passes."""

import contextlib
import re
import socket
import socketserver
import threading

from .engine import connect

REQUEST_LINE = re.compile(rb"^((?:GET|HEAD|POST|PUT|DELETE) /[^ ?]*)\S* HTTP/1\.1\r\n")


def pump(source, sink, alter):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(alter(data))
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with connect(self.server.engine.socket_path) as upstream:
            answers = threading.Thread(
                target=pump, args=[upstream, self.request, self.server.alter_answer], daemon=True)
            answers.start()
            pump(self.request, upstream, self.server.pass_request)
            answers.join()


class EngineProxy(socketserver.ThreadingUnixStreamServer):
    """Replace alter_request or alter_answer with a function from bytes to bytes."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, path, engine):
        super().__init__(str(path), Relay)
        self.engine = engine
        self.host = f"unix://{path}"
        self.requests = []
        self.alter_request = self.alter_answer = lambda data: data

    def pass_request(self, data):
        self.requests += [line.decode() for line in REQUEST_LINE.findall(data)]
        return self.alter_request(data)

    def count(self, path_ending):
        return sum(request.endswith(path_ending) for request in self.requests)
