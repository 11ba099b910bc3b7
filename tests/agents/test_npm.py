"""npm in the box. It is here because only these tests' base image has Node."""

import json

from harness.box import write
from harness.guards import assert_guarded
from harness.network import MockNetwork

HOSTS = ["refused.test", "allowed.test"]


def test_npm_installs_through_it_unconfigured(box, gateway):
    package = {"name": "small", "version": "1.0.0"}
    write(box.project / "package/package.json", json.dumps(package))
    box.host("tar czf small.tgz package")
    box.tool({"config": "NETWORK=restricted\nALLOW_HOSTS=allowed.test\n",
              "env": "NODE_EXTRA_CA_CERTS=$PWD/network.pem\n"})
    with MockNetwork(gateway, box.project, HOSTS) as network:
        network.pages["/small.tgz"] = ("application/gzip", (box.project / "small.tgz").read_bytes())
        for host in HOSTS:
            version = {**package, "dist": {"tarball": f"https://{host}/small.tgz"}}
            listing = {**package, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
            network.pages[f"/{host}/small"] = ("application/json", json.dumps(listing).encode())
        refused, allowed = (f"npm install --prefix /tmp/{host} --registry https://{host}/{host}/ "
                            f"small; test -s /tmp/{host}/node_modules/small/package.json"
                            for host in HOSTS)
        messages = assert_guarded(box, [refused], still=[allowed],
                                  off=("--set", 'network = "bridge"'), tool="t")
    assert "refused refused.test" in messages


def test_npm_installs_globally_without_root_and_builds_an_addon(box):
    write(box.project / "addon/package.json", json.dumps({"name": "addon", "version": "1.0.0"}))
    write(box.project / "addon/binding.gyp",
          '{"targets": [{"target_name": "a", "sources": ["a.c"]}]}')
    write(box.project / "addon/a.c", "#include <node_api.h>\n"
          "NAPI_MODULE_INIT() { napi_value v; napi_create_int32(env, 42, &v); return v; }\n")
    box.become(4321, 4321)
    assert box.sh("""
        export npm_config_nodedir=$(dirname "$(dirname "$(readlink -f "$(command -v node)")")")
        npm pack --silent ./addon >&2; npm install --global --offline ./addon-1.0.0.tgz >&2
        node -p 'require(process.argv[1] + "/addon/build/Release/a.node")' "$(npm root -g)"
        """) == "42\n"
