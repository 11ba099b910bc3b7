"""A service tool for tests, and ways to look at it."""

import socket
import urllib.request
import uuid
from pathlib import Path

from .box import RUN_ARGUMENTS

WAIT = "touch /tmp/up; while :; do sleep 0.1; done\n"
READY = 'ready = { "test", "-e", "/tmp/up" }\n'
SERVE = "exec python3 -m http.server 8000\n"


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(port, path="/", address="127.0.0.1"):
    """The page, or None while nothing answers."""
    try:
        with urllib.request.urlopen(f"http://{address}:{port}{path}", timeout=5) as page:
            return page.read().decode()
    except OSError:
        return None


class Service:
    """Containers are named for the tool, so each test's has a name of its own."""

    def __init__(self, box):
        self.box = box
        self.name = f"s{uuid.uuid4().hex[:8]}"
        self.container_name = f"dbox-{self.name}-default"
        self.folder = box.tree / self.name
        self.write({"tool.sh": RUN_ARGUMENTS, "service.sh": WAIT, "tool.lua": READY,
                    "mappings": box.service_mappings})

    def write(self, files):
        self.box.write({f"{self.name}/{file}": content for file, content in files.items()})

    def do(self, *flags, **options):
        """What dbox says of a verb that must succeed."""
        result = self.box.run(*flags, self.name, **options)
        assert result.status == 0, result.err
        return result.err

    def inspect(self):
        status, info = self.box.engine.request("GET", f"/containers/{self.container_name}/json")
        return info if status == 200 else None

    def listing(self):
        lines = self.box.output("-l").splitlines()
        return next((line for line in lines if line.startswith(self.container_name)), None)

    def processes(self):
        listed = self.box.engine.call("GET", f"/containers/{self.container_name}/top")
        return "\n".join(row[-1] for row in listed["Processes"])

    @property
    def slot(self):
        return Path(self.inspect()["Config"]["Labels"]["dbox.stage"])

    def remove_fifo(self):
        """Commands then go through the engine, as they do where that has a kernel of its own."""
        (self.slot / "sandbox/door.1").unlink()

    def is_gone(self):
        roles = {container["Labels"].get("dbox.role") for container in self.box.containers()}
        # "depot" is the role label of the sync container, which may outlive a service.
        return roles <= {"depot"} and not list(self.box.state.glob("services/*"))
