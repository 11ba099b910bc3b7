"""Pulling from a real registry that asks for a login."""

import base64
import json
import re
import subprocess
import urllib.request
import uuid

import pytest

from harness.box import write
from harness.servers import Registry, registry_port
from harness.waiting import eventually

# Its base64 has the characters in which the URL-safe alphabet differs.
PASSWORD = "pa:ss>>>???"
ACCOUNTS = "ada:$2b$04$BBAMtfaGeGHcYZFmDGJNleXiP97r1UVbJOkm4ZN1HMPRHWgMhEvi6\n"
AUTH = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
WRONG = {"auth": base64.b64encode(b"ada:wrong").decode()}


class PrivateRegistry:
    def __init__(self, address, architecture):
        self.address = address
        self.architecture = architecture

    def send(self, method, url, content_type="application/octet-stream", data=None):
        headers = {"Authorization": f"Basic {AUTH}", "Content-Type": content_type}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(url, data, headers, method=method)) as reply:
            return reply.headers["Location"]

    def publish(self):
        """Returns the name of a new image, whose /note holds that name."""
        name = uuid.uuid4().hex
        image, root = f"{self.address}/{name}", f"http://{self.address}"
        with Registry(self.architecture) as source:
            source.publish(name, "latest", note=image)
        for path, page in source.pages.items():
            if "/blobs/" in path:
                upload = self.send("POST", f"{root}/v2/{name}/blobs/uploads/")
                self.send("PUT", f"{upload}&digest={path.rpartition('/')[2]}", *page)
            elif path.endswith("/latest"):
                self.send("PUT", root + path, *page)
        return image


@pytest.fixture(scope="module")
def registry(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    config = write(folder / "config.yml", json.dumps({
        "version": "0.1",
        "http": {"addr": f"127.0.0.1:{registry_port()}"},
        "storage": {"inmemory": {}},
        "auth": {"htpasswd": {"realm": "test", "path": str(write(folder / "accounts", ACCOUNTS))}},
    }))
    argv = ["docker-registry", "serve", config]
    with open(folder / "log", "w") as log, \
            subprocess.Popen(argv, stdout=log, stderr=log) as server:
        try:
            found = eventually(
                lambda: re.search(r"listening on ([\d.:]+)", (folder / "log").read_text()))
            assert found, (folder / "log").read_text()
            yield PrivateRegistry(found[1], engine.call("GET", "/version")["Arch"])
        finally:
            server.terminate()


def configure(box, **config):
    write(box.home / ".docker/config.json", json.dumps(config))


def add_helper(box, name, script):
    write(box.root / f"helpers/docker-credential-{name}", f"#!/bin/sh\n{script}\n", 0o755)
    box.env["PATH"] += f":{box.root}/helpers"


def knowing(address):
    answer = json.dumps({"ServerURL": address, "Username": "ada", "Secret": PASSWORD})
    return f"""[ "$1 $(cat)" = 'get {address}' ] && echo '{answer}'"""


def use_image(box, image):
    box.tool({"config": f"IMAGE={image}\n", "tool.sh": "cat /note"})
    return image


def test_docker_login_opens_the_image(box, registry):
    image = use_image(box, registry.publish())
    for auths in ({}, {registry.address: WRONG}, {"other.invalid": {"auth": AUTH}}):
        configure(box, auths=auths)
        message = box.refusal("t")
        assert image in message and "docker login" in message
    # Podman's service logs in only over TLS. With no engine, the client does it itself.
    box.host(f"DOCKER_HOST=unix://$HOME/none docker login --username ada --password-stdin "
             f"{registry.address} <<< '{PASSWORD}'")
    result = box.run("t")
    assert result.out == image, result.err
    assert PASSWORD not in result.err and AUTH not in result.err


def test_helper_for_the_registry_wins_over_the_store_and_the_file(box, registry):
    add_helper(box, "own", knowing(registry.address))
    add_helper(box, "store", "exit 1")
    configure(box, credHelpers={registry.address: "own"}, credsStore="store",
              auths={registry.address: WRONG})
    image = use_image(box, registry.publish())
    assert box.output("t") == image


def test_dockerfile_gets_its_private_images_with_the_store(box, registry):
    add_helper(box, "store", knowing(registry.address))
    configure(box, credsStore="store", auths={registry.address: {}})
    parent, source = registry.publish(), registry.publish()
    box.tool({"Dockerfile": f"FROM {parent}\nCOPY --from={source} /note /other\n"})
    assert box.output("t", "cat", "/note", "/other") == parent + source


def test_variable_wins_over_the_store_which_serves_other_registries(box, registry):
    def auths(address, auth):
        return {"DOCKER_AUTH_CONFIG": json.dumps({"auths": {address: auth}})}

    add_helper(box, "store", knowing(registry.address))
    configure(box, credsStore="store")
    image = use_image(box, registry.publish())
    assert image in box.refusal("t", env=auths(registry.address, WRONG))
    assert box.output("t", env=auths("other.invalid", WRONG)) == image

    configure(box)
    image = use_image(box, registry.publish())
    message = box.refusal("t", env={"DOCKER_AUTH_CONFIG": AUTH})
    assert "DOCKER_AUTH_CONFIG is not JSON" in message and AUTH not in message
    assert box.output("t", env=auths(registry.address, {"auth": AUTH})) == image


def test_login_filed_under_a_url_is_found(box, registry):
    configure(box, auths={f"https://{registry.address}/v1/": {"auth": AUTH}})
    use_image(box, registry.publish())
    box.output("--build", "t")


@pytest.mark.parametrize("script, warning", [
    (None, "docker-credential-x"),
    ("echo the keychain is locked; exit 1", "the keychain is locked"),
    ("echo hunter2", "did not answer in JSON"),
], ids=["missing", "failing", "garbled"])
def test_broken_helper_is_named(box, registry, script, warning):
    if script:
        add_helper(box, "x", script)
    configure(box, credsStore="x")
    use_image(box, f"{registry.address}/absent")
    message = box.refusal("t")
    assert warning in message and "hunter2" not in message
