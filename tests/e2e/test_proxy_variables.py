"""The host's proxy, in builds and runs."""

import json
import uuid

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
