"""The agents that are written in JavaScript, on a Node that is built as nodejs.org's is.

That is the Node which DBOX_TEST_SECOND_NODE names, or else this machine's.
"""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness.builds import dockerfile
from harness.engine import STAND_IN
from test_real_agents import ALL_TURNS, USER, build, complete_turn

AGENTS = ["codex", "gemini", "copilot", "pi", "openclaw"]
# What these two packages declare. The others run on Node 20.
OLDEST = {"pi": (22, 19), "openclaw": (24, 16)}


@pytest.fixture
def node(agent):
    path = os.environ.get("DBOX_TEST_SECOND_NODE") or shutil.which("node")
    if not path or "libnode" in subprocess.check_output(["ldd", path], text=True):
        pytest.skip("DBOX_TEST_SECOND_NODE must name a Node that is one file, as nodejs.org's is")
    version = subprocess.check_output([path, "-p", "process.versions.node"], text=True).strip()
    if tuple(map(int, version.split("."))) < OLDEST.get(agent, ()):
        pytest.skip(f"{agent} needs a newer DBOX_TEST_SECOND_NODE than {version}")
    return path


def bring_again(box, agent, node):
    """This engine cannot download, so the base is the agent's portable image with that Node."""
    settings = json.loads(box.output("--show", "--json", agent))["settings"]
    [step] = [step for step in settings["build"] if step["key"].startswith("npm-")]
    package = re.search("'.+?'", step["value"])[0]
    [image] = [image["Id"] for image in box.engine.images()
               if "dbox-portable:" in str(image["RepoTags"])
               and "second-node" not in image["Labels"]
               and any(package in layer["CreatedBy"]
                       for layer in box.engine.call("GET", f"/images/{image['Id']}/history"))]
    box.write({"Dockerfile": dockerfile("LABEL second-node=yes", "COPY node /usr/local/bin/",
                                        "RUN cd /opt/dbox && rm -r bin lib libexec node",
                                        start=f"FROM {image}"),
               ".dockerignore": "*\n!node\n",
               f"{agent}/tool.lua": f'build["{step["key"]}"] = "# portable\\ntrue"'})
    shutil.copy(node, box.tree / "node")
    box.become(USER, USER)
    build(box, agent)
    asking = 'command = { "/opt/dbox/node/node", "--version" }; command_container = "new"'
    assert box.output("--set", asking, agent) == (
        subprocess.check_output([node, "--version"], text=True))


@pytest.mark.parametrize("agent", AGENTS)
def test_agent_works_on_the_second_node(box, provider, node, agent):
    bring_again(box, agent, node)
    if agent == "openclaw":
        box.output("-u", "openclaw")
        box.output("openclaw", "gateway", "health")
        box.output("-d", "openclaw")
    else:
        complete_turn(box, *ALL_TURNS[agent])
        assert (box.project / "proof").read_text() == "written\n"


@pytest.mark.parametrize("agent", ["gemini"])
def test_agent_restarts_itself_where_node_needs_the_bases_libraries(box, provider, node, agent):
    box.write({f"{agent}/Dockerfile": dockerfile("RUN rm /usr/lib/*/libstdc++.so*",
                                                 start=f"FROM {STAND_IN}")})
    bring_again(box, agent, node)
    complete_turn(box, *ALL_TURNS[agent])
    assert (box.project / "proof").read_text() == "written\n"
