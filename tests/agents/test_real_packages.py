"""Real packages of npm and Debian, which scripts/test-agents has downloaded."""

import json
import os
import shutil
import struct
from pathlib import Path

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.network import PUBLIC
from harness.servers import WebServer, serving
from harness.waiting import eventually
from model import DONE
from test_real_agents import TURNS, build, complete_turn

MACH_O = bytes.fromhex("cffaedfe")
SCREENSHOTS = """
const server = require("http").createServer((_, reply) => reply.end("<h1>served</h1>"));
server.listen(3000, async () => {
    const playwright = await require("playwright-core").chromium.launch();
    const page = await playwright.newPage({ viewport: { width: 640, height: 480 } });
    await page.goto("http://localhost:3000");
    await page.screenshot({ path: "page.png" });
    console.log(await page.textContent("h1"));
    const chrome = await require("playwright-core").chromium.launch({ channel: "chrome" });
    const { launch } = await import("puppeteer-core");
    const puppeteer = await launch({ executablePath: process.env.PUPPETEER_EXECUTABLE_PATH });
    const tab = await puppeteer.newPage();
    await tab.goto("http://localhost:3000");
    console.log(await tab.$eval("h1", (heading) => heading.textContent));
    await Promise.all([playwright.close(), chrome.close(), puppeteer.close()]);
    process.exit();
});
"""


@pytest.fixture
def packages():
    return Path(os.environ["DBOX_TEST_PACKAGES"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_agent_tests_and_commits_beside_a_macs_node_modules(box, provider, packages):
    shutil.copytree(packages / "npm-cache", box.tree / "npm-cache")
    box.write({"global.lua": """mounts["/cache"] = dir "npm-cache"
        env.npm_config_cache = "/cache"; env.npm_config_offline = "true" """})
    make_repository(box)
    write(box.project / ".gitignore", "node_modules\n")
    write(box.project / "package.json", json.dumps({
        "workspaces": ["packages/*"], "scripts": {"test": "esbuild --version >tested"}}))
    write(box.project / "packages/a/package.json",
          json.dumps({"name": "a", "dependencies": {"esbuild": "0.25.0"}}))
    box.sh("npm install --os darwin --cpu arm64 --ignore-scripts; git add -A; git commit -qm a")
    modules = box.project / "node_modules"
    assert (modules / "@esbuild/darwin-arm64/bin/esbuild").read_bytes().startswith(MACH_O)
    before = contents(modules)

    build(box, "claude")
    provider.command = "npm ci && npm test && git add tested && git commit -qm 'in place'"
    complete_turn(box, *TURNS["claude"])
    assert provider.has_seen("install them: `node_modules`")
    provider.command = "npm test && echo again >>tested && git commit -qam 'in a workspace'"
    complete_turn(box, "-w", "w", *TURNS["claude"])
    box.output("--apply", "w")
    assert box.host("git log -2 --format=%s") == "in a workspace\nin place\n"
    assert (box.project / "tested").read_text() == "0.25.0\nagain\n"
    assert contents(modules) == before


def test_running_claude_uses_a_program_that_was_installed_a_moment_ago(box, provider, packages):
    pages = {f"/./{path.name}".replace("+", "%2b"): ("text/plain", path.read_bytes())
             for path in (packages / "debian").iterdir()}
    with serving(WebServer(pages, PUBLIC)) as mirror:
        box.write({"projects.lua": f"""build.mirror = [[rm /etc/apt/sources.list.d/*
            echo 'deb [trusted=yes] http://{mirror.address} ./' >/etc/apt/sources.list]]"""})
        build(box, "claude")
        provider.command = ("figlet 2>missing; until [ -e installed ]; do sleep 0.2; done; "
                            "figlet -f term works >proof")
        run = box.start(*TURNS["claude"])
        assert eventually(lambda: (box.project / "missing").exists())
        said = box.run("--install", "figlet")
        assert said.status == 0 and "installed now in claude-" in said.err, said.err
    write(box.project / "installed", "")
    assert DONE in run.finish().out
    assert "not found" in (box.project / "missing").read_text()
    assert (box.project / "proof").read_text() == "works\n"


def test_playwright_and_puppeteer_start_the_browser(box, packages):
    shutil.copytree(packages / "browser", box.project, symlinks=True, dirs_exist_ok=True)
    write(box.project / "shots.js", SCREENSHOTS)
    box.write({"global.lua": 'require("dbox").browser()'})
    box.become(4321, 4321)
    assert box.output("shell", "node", "shots.js") == "served\nserved\n"
    assert struct.unpack(">II", (box.project / "page.png").read_bytes()[16:24]) == (640, 480)
