"""dbox.allow { "npm" } with the real npm, on a mock registry."""

import json
import os

from harness.box import write
from harness.network import MockNetwork


def test_npm_reaches_its_default_and_the_users_mirrors_but_not_the_projects(box, gateway):
    box.tool({"tool.lua": f'image = "{os.environ["DBOX_BASE_FROM"]}"\nnetwork = "restricted"\n'
                          'require("dbox").allow { "npm" }'})
    default = box.sh("npm config get registry", "t").split("/")[2]
    write(box.home / ".npmrc", "registry=http://mirror.test/\n@my:registry=http://scope.test/my/\n")
    with MockNetwork(gateway, box.root, ["mirror.test"]) as network:
        for path, version in {"/a": "1.0.0", "/my/@my%2fa": "2.0.0"}.items():
            package = {"name": "a", "dist-tags": {"latest": version},
                       "versions": {version: {"name": "a", "version": version}}}
            network.pages[path] = ("application/json", json.dumps(package).encode())
        assert box.sh("npm view a version; npm view @my/a version", "t") == "1.0.0\n2.0.0\n"
        assert box.sh(f"npm view --registry http://{default} a version", "t") == "1.0.0\n"

        write(box.project / "package.json", "{}")
        write(box.project / ".npmrc", "registry=http://project.test/\n")
        refused = box.run("t", "npm", "view", "a", "version")
        assert refused.status != 0 and "refused project.test" in refused.err
