"""A user whose engine is at the other end of ssh, over a link that can be slow or break."""

import contextlib
import os
import queue
import shlex
import socket
import subprocess
import threading
import time
from pathlib import Path

from .box import Box, write

ENGINE = "ssh://far"

# The project can go there only as a workspace. So a run that mounts it gets a new one, and a test
# that was written for a local engine sees the project as it is now.
ADD_WORKSPACE = """#!/bin/sh
d=%s
find_tool() {
    while [ $# -gt 0 ]; do
        case $1 in
        -e | -m | -p | --set) shift; [ $# -gt 0 ] || return ;;
        -s | --shell | -b | --background | -y | --yes | --) ;;
        -*) return ;;
        *) tool=$1; return ;;
        esac
        shift
    done
}
tool=
find_tool "$@"
if [ -n "$tool" ] && "$d" --show "$tool" </dev/null 2>/dev/null | grep -qF " dir \\"$PWD\\""; then
    exec "$d" -w "w$$" "$@"
fi
exec "$d" "$@"
"""


def ssh_folder():
    return Path(os.environ["DBOX_TEST_ENGINE_DIR"], "ssh")


def in_background(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


class Link:
    """Stands between ssh and sshd."""

    def __init__(self, round_trip=0):
        self.delay = round_trip / 2
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.sockets = []
        self.logins = self.sent = self.received = 0
        self.is_down = self.is_silent = False
        self.cut_when = lambda: False
        in_background(self.serve)

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                if self.is_down:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", 22))
                self.logins += 1
                self.sockets += [near, far]
                for source, sink, counter in [(near, far, "sent"), (far, near, "received")]:
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    underway = queue.SimpleQueue()
                    in_background(self.read, source, counter, underway)
                    in_background(self.write, sink, underway)

    def read(self, source, counter, underway):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                setattr(self, counter, getattr(self, counter) + len(data))
                if not self.is_down and self.cut_when():
                    self.cut()
                underway.put((time.monotonic() + self.delay, data))
        underway.put((time.monotonic() + self.delay, b""))

    def write(self, sink, underway):
        with contextlib.suppress(OSError):
            while True:
                due, data = underway.get()
                time.sleep(max(0, due - time.monotonic()))
                if not self.is_silent:
                    sink.sendall(data) if data else sink.shutdown(socket.SHUT_WR)
                if not data:
                    return

    def cut(self):
        """Both ends learn of it at once, and no new login gets through."""
        self.is_down = True
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def fall_silent(self):
        """As when a laptop is closed: neither end is told."""
        self.is_down = self.is_silent = True

    def mend(self):
        self.cut_when = lambda: False
        self.is_down = self.is_silent = False

    def close(self):
        self.cut()
        self.listener.shutdown(socket.SHUT_RDWR)
        for end in (self.listener, *self.sockets):
            end.close()


def write_ssh(folder, *options):
    """ssh looks for its config in the account's home, whatever HOME says."""
    words = shlex.join(["/usr/bin/ssh", "-F", str(ssh_folder() / "config"), *options])
    write(folder / "ssh", f'#!/bin/sh\nexec {words} "$@"\n', 0o755)


class FarBox(Box):
    """For the tests that every engine has."""

    service_mappings = ""

    def __init__(self, root, engine, installation):
        super().__init__(root, engine, installation)
        write_ssh(self.d.parent)
        self.env["DOCKER_HOST"] = ENGINE

    def use(self, installation):
        super().use(installation)
        self.d = write(self.root / "far/d", ADD_WORKSPACE % shlex.quote(str(self.d)), 0o755)

    def become(self, uid, gid):
        """ssh needs an account, and there the tool is not root whoever calls."""

    def written(self, name):
        workspaces = self.state.glob("projects/*/workspaces/*")
        newest = max(workspaces, key=lambda path: (path / "borrowed").stat().st_mtime_ns)
        return newest / "files" / name


class LinkedBox(Box):
    """Has no engine but the one that a test names, and reaches that through `link`."""

    def __init__(self, root, engine, installation):
        super().__init__(root, engine, installation)
        self.link = Link()
        write_ssh(root / "bin", "-p", str(self.link.port))
        self.env |= {"DOCKER_HOST": f"unix://{root}/none", "PATH": f"{root}/bin:{self.env['PATH']}"}

    def close(self):
        """What a lost link has left is for the next use of that engine to sweep."""
        self.link.mend()
        if self.has_leftovers():
            self.run("--on", ENGINE, "--prune")
        super().close()
        self.link.close()


def in_far_workspace(box, script, name="w"):
    return box.output("--on", ENGINE, "-w", name, "shell", "bash", "-ec", script)


def volumes_folder():
    return Path(os.environ["DBOX_TEST_ENGINE_DIR"], "data/volumes")


def search_volumes(text):
    found = subprocess.run(["grep", "-rlsF", "-D", "skip", text, volumes_folder()],
                           capture_output=True, text=True)
    return found.stdout.splitlines()
