"""Mock servers on loopback."""

import contextlib
import gzip
import hashlib
import http.server
import io
import json
import os
import socket
import ssl
import subprocess
import tarfile
import threading

MANIFEST_TYPE = "application/vnd.docker.distribution.manifest.v2+json"


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def self_signed(certificate, key, names):
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=dbox test",
                    "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                    "-addext", f"subjectAltName={names}",
                    # rustls, and so Codex, refuses a server whose certificate is an authority's.
                    "-addext", "basicConstraints=critical,CA:FALSE",
                    "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate


class PageHandler(http.server.BaseHTTPRequestHandler):
    # An engine tries TLS first, and falls back only if the refusal has a status line.
    default_request_version = "HTTP/1.0"

    def do_GET(self):
        self.server.requests.append(self.path)
        content_type, body = self.server.pages.get(self.path, (None, b""))
        self.send_response(200 if content_type else 404)
        self.send_header("Content-Type", content_type or "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class WebServer(http.server.ThreadingHTTPServer):
    """Serves {path: (content type, body)}, and records the paths asked for."""

    def __init__(self, pages, address="127.0.0.1", port=0):
        super().__init__((address, port), PageHandler)
        self.pages = pages
        self.requests = []
        self.address = f"{address}:{self.server_port}"

    def use_tls(self, folder):
        """Switches to HTTPS, and returns the self-signed certificate."""
        certificate, key = folder / "certificate.pem", folder / "key.pem"
        self_signed(certificate, key, f"IP:{self.server_address[0]}")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        return certificate


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def shell_layer(note):
    """A tar of busybox, with `note` in /note."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        tar.add("/bin/busybox", "bin/busybox")
        for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            if applet != "busybox":
                tar.addfile(link)
        member = tarfile.TarInfo("note")
        member.size = len(note)
        tar.addfile(member, io.BytesIO(note))
    return buffer.getvalue()


def registry_port():
    """One of this worker's four, among those on which scripts/engine lets Podman use plain HTTP."""
    first = 25000 + 4 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    for port in range(first, first + 4):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError(f"the ports from {first} are taken")


class Registry(WebServer):
    """Engines accept plain HTTP from a registry on loopback."""

    def __init__(self, architecture):
        super().__init__({"/v2/": ("application/json", b"{}")}, port=registry_port())
        self.architecture = architecture

    def add_blob(self, name, kind, data):
        self.pages[f"/v2/{name}/blobs/{digest(data)}"] = ("application/octet-stream", data)
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(data),
                "digest": digest(data)}

    def publish(self, name, tag, note, entrypoint=None):
        layer = shell_layer(note.encode())
        config = json.dumps({"os": "linux", "architecture": self.architecture,
                             "config": {"Labels": {"dbox.stand-in": "yes"},
                                        "Entrypoint": entrypoint},
                             "history": [{"created": "2020-01-01T00:00:00Z"}],
                             "rootfs": {"type": "layers", "diff_ids": [digest(layer)]}})
        manifest = json.dumps({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self.add_blob(name, "container.image.v1+json", config.encode()),
            "layers": [self.add_blob(name, "image.rootfs.diff.tar.gzip", gzip.compress(layer, 1))],
        }).encode()
        for reference in (tag, digest(manifest)):
            self.pages[f"/v2/{name}/manifests/{reference}"] = (MANIFEST_TYPE, manifest)
