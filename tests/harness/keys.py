"""A host that demands a key, and a search of a container for that key."""

import base64
import hashlib
import http.server
import os
import subprocess
import threading

KEY = "sk-ant-api03-real\"'%1$HOME\\ key-0123456789"
SEARCH = r"""{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/mounts
    find /sandbox /egress /tmp /run /etc /home/devuser "$PWD" /config -type f -exec cat {} +
    } 2>/dev/null | grep -ac %s"""

# A client that goes by what a JVM goes by, and by nothing else: the properties in
# JAVA_TOOL_OPTIONS, and a trust store in the JKS format. It asks each host in its arguments.
AS_JAVA = """import http.client, io, os, ssl, sys
properties = dict(word[2:].split("=") for word in os.environ["JAVA_TOOL_OPTIONS"].split())
store = io.BytesIO(open(properties["javax.net.ssl.trustStore"], "rb").read())
def number(size):
    return int.from_bytes(store.read(size), "big")
assert (number(4), number(4)) == (0xFEEDFEED, 2)
context, aliases = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), set()
for _ in range(number(4)):
    tag, alias, date, kind = number(4), store.read(number(2)), number(8), store.read(number(2))
    assert (tag, kind) == (2, b"X.509") and alias not in aliases
    aliases.add(alias)
    context.load_verify_locations(cadata=store.read(number(4)))
assert not store.read()
for host in sys.argv[1:]:
    client = http.client.HTTPSConnection(properties.get("https.proxyHost", host),
                                         int(properties.get("https.proxyPort", 443)),
                                         context=context)
    if "https.proxyHost" in properties:
        client.set_tunnel(host)
    client.request("GET", "/", headers={"X-Api-Key": os.environ["GH_TOKEN"]})
    print(client.getresponse().read().decode(), end="")"""


class KeyHandler(http.server.BaseHTTPRequestHandler):
    """Records each request whole. /stream, /socket and /git do what their names say."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    resume = threading.Event()

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def has_key(self):
        scheme, _, login = self.headers.get("Authorization", "").partition(" ")
        login = base64.b64decode(login).decode().partition(":")[2] if scheme == "Basic" else login
        return KEY in (login, self.headers["X-Api-Key"])

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.requestline}\n{self.headers}{body!r}")
        if not self.has_key():
            return self.answer(401, b"denied\n", WWW_Authenticate='Basic realm="mock"')
        if self.path == "/stream":
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")
            self.resume.wait(60)
            self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")
        elif self.path == "/socket":
            self.echo_frames()
        elif self.path.startswith("/git/"):
            self.serve_git(body)
        else:
            self.answer(200, b"granted\n", X_Seen=f"key {KEY}")

    do_POST = do_TRACE = do_GET

    def echo_frames(self):
        proof = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                         b"Sec-WebSocket-Accept: %s\r\n\r\n"
                         % base64.b64encode(hashlib.sha1(proof.encode()).digest()))
        while data := self.rfile.read1():
            self.wfile.write(data)
        self.close_connection = True

    def serve_git(self, body):
        path, _, query = self.path.removeprefix("/git").partition("?")
        head, _, content = subprocess.check_output(["git", "http-backend"], input=body, env={
            "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": self.server.pages["git"],
            "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "ada", "REQUEST_METHOD": self.command,
            "PATH_INFO": path, "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", "")}).partition(b"\r\n\r\n")
        self.answer(200, content, **dict(line.split(": ") for line in head.decode().splitlines()))

    def log_message(self, *_):
        pass
