"""A private dockerd that asks for client certificates."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.builds import add_buildx, dockerfile
from harness.engine import BUSYBOX
from harness.process import Process
from harness.servers import self_signed
from harness.waiting import eventually

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
HOST = "tcp://127.0.0.1:2376"


def make_identity(folder):
    """One certificate serves as authority, server and client."""
    folder.mkdir()
    shutil.copy(self_signed(folder / "cert.pem", folder / "key.pem", "IP:127.0.0.1"),
                folder / "ca.pem")
    return folder


@pytest.fixture
def daemon(needs_root):
    with tempfile.TemporaryDirectory(prefix="dbox-tls-", dir="/tmp") as name:
        make_identity(Path(name) / "tls")
        subprocess.run([SCRIPTS / "engine", "start", "sealed", name], check=True)
        try:
            subprocess.run([SCRIPTS / "stand-in", "load", "busybox"], check=True,
                           env={**os.environ, "DOCKER_HOST": f"unix://{name}/docker.sock"})
            yield Path(name)
        finally:
            subprocess.run([SCRIPTS / "engine", "stop", name], check=True)


def test_tls(box, daemon):
    def run(*args, data=None, **env):
        argv = ["nsenter", f"--net={daemon}/netns", box.d, *args]
        return box.launch(Process, argv, env={"DOCKER_HOST": HOST, **env}).finish(data)

    def verified(folder):
        return {"DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": folder}

    good, stranger = daemon / "tls", make_identity(box.root / "stranger")
    box.write({"config": f"IMAGE={BUSYBOX}\n"})

    # Output that follows the end of input shows that half a connection can be closed.
    data = os.urandom(5 << 20)
    result = run("shell", "sh", "-c", "cat; echo end; exit 7", data=data, **verified(good))
    assert (result.status, result.stdout == data + b"end\n") == (7, True), result.err

    box.host(f"docker context create safe --docker host={HOST},ca={good}/ca.pem,"
             f"cert={good}/cert.pem,key={good}/key.pem")
    result = run("shell", "echo", "ran", DOCKER_HOST=None, DOCKER_CONTEXT="safe")
    assert result.out == "ran\n", result.err
    assert eventually(lambda: not box.has_leftovers())

    add_buildx(box)
    box.tool({"Dockerfile": dockerfile("ARG TARGETOS", "RUN echo $TARGETOS > /out"),
              "tool.lua": 'dockerfile = "Dockerfile"'})
    result = run("t", "cat", "/out", DOCKER_HOST=None, DOCKER_CONTEXT="safe")
    assert result.out == "linux\n", result.err
    assert eventually(lambda: not box.has_leftovers())

    result = run("--prune")
    assert result.status == 125 and "DOCKER_TLS_VERIFY=1" in result.err

    # An unknown server, then an unknown client.
    for borrowed in (["cert.pem", "key.pem"], ["ca.pem"]):
        mixed = shutil.copytree(stranger, box.root / f"with-{borrowed[0]}")
        for name in borrowed:
            shutil.copy(good / name, mixed)
        result = run("--prune", **verified(mixed))
        assert result.status == 125 and str(mixed) in result.err

    assert run("--prune", DOCKER_TLS="1", DOCKER_CERT_PATH=box.root / "with-cert.pem").status == 0
