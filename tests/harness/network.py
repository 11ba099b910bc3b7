"""Named hosts for containers to reach: mock servers in the sealed engine's namespace."""

import contextlib
import errno
import http.server
import os
import select
import socket
import socketserver
import ssl
import struct

import pytest

from .servers import PageHandler, self_signed, serving
from .waiting import PATIENCE, eventually

# As in scripts/engine: a public host, one on a private network, one behind a VPN client, and a
# public address of the user's own machine.
PUBLIC, PRIVATE, VPN, OWN = "203.0.113.1", "10.77.0.1", "198.18.0.1", "198.51.100.1"
HEADER_SIZE = 12
TYPE_ADDRESS = b"\0\1"


class NameHandler(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        labels, end = [], HEADER_SIZE
        while query[end]:
            labels.append(query[end + 1:end + 1 + query[end]].decode(errors="replace"))
            end += query[end] + 1
        name = ".".join(labels).lower()
        self.server.names.add(name)
        has_answer = query[end + 1:end + 3] == TYPE_ADDRESS and (
            name in self.server.answers or not name.endswith(".internal"))
        reply = query[:2] + struct.pack("!5H", 0x8180, 1, has_answer, 0, 0)
        reply += query[HEADER_SIZE:end + 5]
        if has_answer:
            reply += struct.pack("!3HIH", 0xC000 + HEADER_SIZE, 1, 1, 0, 4)
            reply += socket.inet_aton(self.server.answers.get(name, PUBLIC))
        connection.sendto(reply, self.client_address)


class NameServer(socketserver.UDPServer):
    """Answers with a name's entry in `answers`, else PUBLIC, and records the names asked for."""

    def __init__(self, address):
        super().__init__((address, 53), NameHandler)
        self.names = set()
        self.answers = {}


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

    def __init__(self, gateway, folder, tls_names, handler=PageHandler):
        super().__init__()
        self.gateway, self.address, self.handler = gateway, PUBLIC, handler
        self.pages = {"/": ("text/plain", b"page\n")}
        self.requests = []
        self.certificate = folder / "network.pem"
        names = self.enter_context(serving(claim_name_server(gateway)))
        self.looked_up, self.answers = names.names, names.answers
        self.serve(80)
        self.context = tls_context(self.certificate, tls_names)
        self.serve(443, self.context)
        self.other_port = self.serve(0)

    def serve(self, port, context=None, address=PUBLIC):
        server = http.server.ThreadingHTTPServer((address, port), self.handler)
        server.pages, server.requests = self.pages, self.requests
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True,
                                                do_handshake_on_connect=False)
        return self.enter_context(serving(server)).server_port


def sealed_gateway():
    if "DBOX_TEST_GATEWAY" not in os.environ:
        pytest.skip("mock hosts need the sealed engine")
    return os.environ["DBOX_TEST_GATEWAY"]


class CompanyHandler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        while head := b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")).decode():
            self.server.heads.append(head)
            method, target, _ = head.split(" ", 2)
            if method != "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nproxied\n")
                continue
            with socket.create_connection((PUBLIC, target.rpartition(":")[2])) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)
            return


class CompanyProxy(socketserver.ThreadingTCPServer):
    """Tunnels to PUBLIC, answers plain requests itself, and heeds no `Connection: close`."""
    daemon_threads = True

    def __init__(self, address):
        super().__init__((address, 0), CompanyHandler)
        self.heads = []
        self.address = "%s:%d" % self.server_address
