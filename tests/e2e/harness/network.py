"""Named hosts for containers to reach: mock servers on the sealed engine's gateway."""

import contextlib
import errno
import http.server
import socket
import socketserver
import ssl
import struct

from .servers import PageHandler, self_signed, serving
from .waiting import PATIENCE, eventually

HEADER_SIZE = 12
TYPE_ADDRESS = b"\0\1"


class NameHandler(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        labels, end = [], HEADER_SIZE
        while query[end]:
            labels.append(query[end + 1:end + 1 + query[end]].decode(errors="replace"))
            end += query[end] + 1
        self.server.names.add(".".join(labels).lower())
        has_answer = query[end + 1:end + 3] == TYPE_ADDRESS
        reply = query[:2] + struct.pack("!5H", 0x8180, 1, has_answer, 0, 0)
        reply += query[HEADER_SIZE:end + 5]
        if has_answer:
            reply += struct.pack("!3HIH", 0xC000 + HEADER_SIZE, 1, 1, 0, 4)
            reply += socket.inet_aton(self.server.server_address[0])
        connection.sendto(reply, self.client_address)


class NameServer(socketserver.UDPServer):
    """Answers every name with its own address, and records the names asked for."""

    def __init__(self, address):
        super().__init__((address, 53), NameHandler)
        self.names = set()


def claim_name_server(address):
    """There is one port 53, so tests that run in parallel take turns by it."""
    def bind():
        try:
            return NameServer(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    server = eventually(bind, 5 * PATIENCE)
    assert server, f"{address}:53 stays in use"
    return server


def tls_context(certificate, names):
    key = certificate.with_suffix(".key")
    self_signed(certificate, key, ",".join(f"DNS:{name}" for name in names))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class MockNetwork(contextlib.ExitStack):
    """The same pages under any name: HTTP on 80 and `other_port`, HTTPS on 443 for `tls_names`."""

    def __init__(self, address, folder, tls_names):
        super().__init__()
        self.address = address
        self.pages = {"/": ("text/plain", b"page\n")}
        self.requests = []
        self.certificate = folder / "network.pem"
        self.looked_up = self.enter_context(serving(claim_name_server(address))).names
        self.serve(80)
        self.serve(443, tls_context(self.certificate, tls_names))
        self.other_port = self.serve(0)

    def serve(self, port, context=None):
        server = http.server.ThreadingHTTPServer((self.address, port), PageHandler)
        server.pages, server.requests = self.pages, self.requests
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True,
                                                do_handshake_on_connect=False)
        return self.enter_context(serving(server)).server_port
