"""The host's proxy, in builds and runs."""

import json
import uuid

from harness.box import write
from harness.builds import dockerfile
from harness.engine import BUSYBOX
from harness.servers import WebServer, serving

URL = "http://far.invalid/"


def test_builds_use_the_proxy_and_runs_only_when_asked(box):
    label = f"test={uuid.uuid4()}"
    box.tool({"Dockerfile": f"FROM {BUSYBOX}\nLABEL {label}\nRUN wget -O /page {URL}\n",
              "tool.lua": "build.note = 'echo $HTTPS_PROXY $no_proxy > /note'"})
    with serving(WebServer({URL: ("text/plain", b"proxied\n")})) as server:
        address = f"http://ada:hunter2@{server.address}"
        box.env.update(http_proxy=address, HTTPS_PROXY=address, no_proxy="near.invalid")
        assert 'network = "host"' in box.refusal("--build", "t")

        box.write({"t/config": "NETWORK=host\n"})
        output = box.sh("cat /page /note; env | grep -i _proxy= || true", tool="t")
        assert output == f"proxied\n{address} near.invalid\n"
        for image in box.engine.images(label):
            kept = [box.engine.call("GET", f"/images/{image['Id']}/{part}")
                    for part in ("json", "history")]
            assert "hunter2" not in json.dumps(kept)

        # Another proxy is no reason to build again.
        box.write({"t/config.local": "PROXY_ENV=true\n"})
        result = box.run("t", "wget", "-qO-", URL, env={"http_proxy": f"http://{server.address}"})
        assert (result.out, result.err) == ("proxied\n", "")


def test_proxies_of_the_docker_client_reach_builds_and_runs(box):
    def configure(**proxies):
        write(box.home / ".docker/config.json", json.dumps({"proxies": proxies}))

    def seen(*flags):
        return box.output(*flags, "t", "sh", "-c", f"cat /built; {show}").splitlines()

    show = "echo $http_proxy,$HTTP_PROXY,$NO_PROXY"
    box.tool({"Dockerfile": dockerfile(f"RUN {show} > /built; : {uuid.uuid4()}")})
    box.env["http_proxy"] = "host:1"
    configure(default={"httpProxy": "any:1", "noProxy": "near"})
    assert seen() == ["any:1,any:1,near"] * 2
    assert seen("--set", "proxy_env = true")[1] == "host:1,any:1,near"
    assert seen("--set", "proxy_env = false")[1] == seen("--set", "network = 'none'")[1] == ",,"
    configure(default={"noProxy": "near"}, **{box.engine.host: {"httpProxy": "own:1"}})
    assert seen()[1] == "own:1,own:1,"
