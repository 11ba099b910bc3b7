"""Agents written in JavaScript on other images, and the check that ends an agent's build."""

import hashlib
import json
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from harness.box import write
from harness.builds import dockerfile
from harness.engine import BUSYBOX, STAND_IN

# Like the real agents, it restarts itself, has workers and an addon, and runs the project's node.
AGENT = """#!/usr/bin/env node
const { execSync, spawnSync } = require("child_process");
const { Worker, isMainThread } = require("worker_threads");
const restart = role => spawnSync(process.execPath, [__filename, role], { stdio: "inherit" });
if (!isMainThread) restart("report");
else if (process.argv[2] == "--version") console.log("1.2.3");
else if (process.argv[2] == "work") new Worker(__filename);
else if (process.argv[2] != "report") restart("work");
else console.log(JSON.stringify({
    addon: require("./addon.node"),
    project: execSync("node --version 2>/dev/null || echo none").toString().trim(),
    leaked: Object.keys(process.env).filter(name => /^(LD_LIBRARY_PATH|NODE_OPTIONS)$/.test(name)),
    exe: require("fs").readlinkSync("/proc/self/exe").split("/").pop().slice(0, 4),
}));
"""
ADDON = """int napi_create_int32(void *env, int number, void **value);
void *jq_init(void);
void *napi_register_module_v1(void *env, void *value)
{
    napi_create_int32(env, jq_init() ? 42 : 0, &value);
    return value;
}
"""
TOOL = """require("dbox.agent").bring("tiny", "tiny")
build["npm-tiny"] = [[# portable
    mkdir -p /opt/dbox/npm/bin && cp -r /package /opt/dbox/npm && cd /opt/dbox/npm/package
    cc -shared -fPIC -o addon.node addon.c -l:libjq.so.1
    echo for another system >other.node
    chmod 755 cli.js && ln -s ../package/cli.js ../bin/tiny]]
"""
OWN_NODE = r"RUN cd /usr/local/bin && printf '#!/bin/sh\necho v18.0.0' >node && chmod 755 node"
# Each image, with what `node` is there and the program that the kernel starts for the agent.
IMAGES = [
    (dockerfile(OWN_NODE, start=f"FROM {STAND_IN}"), "v18.0.0", "node"),
    (dockerfile(start=f"FROM {BUSYBOX}"), "none", "node"),
    (dockerfile("RUN rm /usr/lib/*/libstdc++.so*", start=f"FROM {STAND_IN}"), "none", "ld-l"),
    (dockerfile("RUN rm /usr/lib/*/libjq.so*", start=f"FROM {STAND_IN}"), "none", "ld-l"),
]


@pytest.fixture
def node():
    path = shutil.which("node")
    if not path or "libnode" in subprocess.check_output(["ldd", path], text=True):
        pytest.skip("this machine has no Node that is one file, as nodejs.org's is")
    return Path(path)


def test_node_is_brought_unchanged_and_starts_on_any_image(box, node):
    box.write({"Dockerfile": dockerfile("COPY node /usr/local/bin/", "COPY package /package",
                                        start=f"FROM {STAND_IN}"),
               ".dockerignore": "*\n!node\n!package\n",
               "package/cli.js": AGENT, "package/addon.c": ADDON})
    shutil.copy(node, box.tree / "node")
    box.tool({"tool.lua": TOOL})
    write(box.project / ".dbox.lua", 'dockerfile = "Dockerfile"')
    for text, project, exe in IMAGES:
        write(box.project / "Dockerfile", text)
        box.output("--allow")
        report, digest = box.sh("tiny; sha256sum </opt/dbox/node/bin/node", "t").splitlines()
        assert json.loads(report) == {"addon": 42, "project": project, "leaked": [], "exe": exe}
        assert digest.split()[0] == hashlib.sha256(node.read_bytes()).hexdigest()


def install_as_claude(box, script):
    box.write({"claude/tool.lua": f"""image = "{BUSYBOX}"
        build["npm-_anthropic-ai_claude-code"] = [[# portable
            printf '#!/bin/sh\\n%s\\n' '{script}' >/opt/dbox/bin/claude # {uuid.uuid4()}
            chmod 755 /opt/dbox/bin/claude]]"""})


@pytest.mark.parametrize("script, status", [
    ("kill -SEGV $$", 139), ("echo 1.2.3; exit 1", 1), ("true", 0),
    ("test -d /usr/share/doc && echo 1.2.3", 1)],
    ids=["crashes", "fails", "prints nothing", "works only on the base"])
def test_build_fails_if_the_agent_cannot_print_its_version(box, script, status):
    install_as_claude(box, script)
    assert ("claude cannot print its version on this image: `claude --version` ended with "
            f"status {status}\n") in box.refusal("--build", "claude")


def test_check_comes_after_the_users_steps_and_leaves_no_files(box):
    install_as_claude(box, "touch ~/.litter $TMPDIR/.litter; cat /version")
    box.write({"claude/tool.local.lua": """build.later = "echo 1.2.3 >/version"; pre_exec = nil
        command = { "sh", "-c", "find / -xdev -name .litter 2>/dev/null; cat /version" }"""})
    assert box.output("claude") == "1.2.3\n"


@pytest.mark.parametrize("name, copies", [("npm-mine", 0), ("mine", 1)])
def test_base_gets_npm_packages_without_a_copy(box, name, copies):
    """Any other step may leave files outside /opt/dbox, and those must stay behind."""
    stamp = uuid.uuid4()
    box.tool({"tool.lua": f'build["{name}"] = "# portable\\necho {stamp} >/opt/dbox/stamp"'})
    run = box.start("t", "sh", "-c", "cat /opt/dbox/stamp; read line")
    run.expect_line(str(stamp))
    [container] = box.containers()
    history = box.engine.call("GET", f"/images/{container['ImageID']}/history")
    assert sum(str(stamp) in layer["CreatedBy"] for layer in history) == 1 - copies
    run.finish()
