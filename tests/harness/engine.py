"""The tests' own view of the engine, through its API."""

import http.client
import json
import socket
import urllib.parse

from .waiting import PATIENCE

BUSYBOX = "dbox-busybox"
STAND_IN = "dbox-stand-in"


def connect(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(path))
    return connection


class Engine:
    def __init__(self, host):
        self.host = host
        self.socket_path = host.removeprefix("unix://")

    def request(self, method, path, body=None, **query):
        """Returns the status and the body, decoded when it is JSON."""
        connection = http.client.HTTPConnection("localhost")
        connection.sock = connect(self.socket_path)
        connection.sock.settimeout(PATIENCE)
        try:
            connection.request(method, f"{path}?{urllib.parse.urlencode(query)}",
                               None if body is None else json.dumps(body),
                               {"Content-Type": "application/json"})
            response = connection.getresponse()
            data = response.read()
        finally:
            connection.close()
        # Podman gives `top` no type.
        is_json = "json" in response.getheader("Content-Type", "") or path.endswith("/top")
        return response.status, json.loads(data) if is_json and data else data

    def call(self, method, path, body=None, **query):
        status, answer = self.request(method, path, body, **query)
        if (method, status) == ("GET", 500):  # Podman trips over a container that is just going
            status, answer = self.request(method, path, body, **query)
        assert status < 300, f"{method} {path}: {status} {answer}"
        return answer

    @property
    def is_podman(self):
        return "Podman" in self.call("GET", "/version")["Components"][0]["Name"]

    @property
    def release(self):
        """Such as (20, 10)."""
        return tuple(map(int, self.call("GET", "/version")["Version"].split(".")[:2]))

    def containers(self, *labels):
        return self.call("GET", "/containers/json", all=1, filters=json.dumps({"label": labels}))

    def images(self, *labels):
        return self.call("GET", "/images/json", filters=json.dumps({"label": labels}))

    def volumes(self, *labels):
        return self.call("GET", "/volumes", filters=json.dumps({"label": labels}))["Volumes"] or []

    def inspect(self, container):
        return self.call("GET", f"/containers/{container['Id']}/json")

    def remove(self, container):
        self.request("DELETE", f"/containers/{container['Id']}", force=1, v=1)
