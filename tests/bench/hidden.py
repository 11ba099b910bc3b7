"""The rows of `make bench` for a hidden key."""

import http.server
import os
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

from measure import D, await_quiet, in_turn, report, timed

sys.path.append(str(Path(__file__).resolve().parents[1]))
from harness.network import PUBLIC, NameServer, tls_context  # noqa: E402

# Asks on two connections in turn: through the sidecar, and directly.
CLIENT = """
import http.client, os, statistics, time
through, direct = (http.client.HTTPSConnection(*to) for to in [("127.0.0.1", 31280), ("api.test",)])
through.set_tunnel("api.test")
def ask(client, key, status):
    time.sleep(0.001)
    begun = time.perf_counter()
    client.request("GET", "/", headers={"X-Api-Key": key})
    answer = client.getresponse()
    assert (answer.read(), answer.status) == (b"", status)
    return time.perf_counter() - begun
pairs = [(ask(through, os.environ["KEY"], 200), ask(direct, "real", 200)) for _ in range(2000)]
print(*map(statistics.median, zip(*pairs)))
"""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.send_response_only(200 if self.headers["X-Api-Key"] == "real" else 401)
        self.send_header("Content-Length", "0")
        self.end_headers()


def serve(context):
    site = http.server.ThreadingHTTPServer((PUBLIC, 443), Handler)
    site.socket = context.wrap_socket(site.socket, server_side=True)
    for server in site, NameServer(os.environ["DBOX_TEST_GATEWAY"]):
        threading.Thread(target=server.serve_forever, daemon=True).start()


def hidden_key(docker_run):
    certificate = Path.cwd().parent / "site.pem"
    serve(tls_context(certificate, ["api.test"]))
    os.environ["REAL"] = "real"
    hiding = [D, "--set", 'env.KEY = secret { env = "REAL", hosts = "api.test" }']
    cold, theirs = partial(timed, [*hiding, "t", "true"]), partial(timed, [*docker_run, "true"])
    warm = partial(timed, [*hiding, "--set", 'standby = "10m"', "t", "true"])
    cold()
    report("No-op with a hidden key, cold", "`docker run`",
           *in_turn(21, cold, theirs, between=await_quiet), 1.5)
    warm()
    report("The same with `standby`", "`docker run`",
           *in_turn(21, warm, theirs, between=partial(time.sleep, 2)), 0.15)
    timed([D, "--prune"], stderr=subprocess.DEVNULL)
    through, direct = map(float, subprocess.check_output(
        [*hiding, "--set", f'ca_certs = "{certificate}"', "t", "python3", "-c", CLIENT]).split())
    report("A request with that key, on an open connection", "a direct one, plus 2 ms",
           through, direct + 0.002, 1)
