"""The real agents on other images and with hidden keys, and the real mise."""

import hashlib
import io
import tarfile

import pytest

from harness.box import write
from harness.builds import dockerfile
from harness.engine import BUSYBOX, STAND_IN
from harness.keys import SEARCH
from harness.network import PUBLIC
from harness.servers import WebServer, serving
from test_real_agents import ALL_TURNS, TURNS, USER, build, complete_turn

OLD_NODE = r"RUN cd /usr/local/bin && printf '#!/bin/sh\necho v18.0.0' >node && chmod 755 node"
IMAGES = {"glibc and another Node": (dockerfile(OLD_NODE, start=f"FROM {STAND_IN}"), "v18.0.0\n"),
          "no libc and no Node": (dockerfile(start=f"FROM {BUSYBOX}"), "none\n"),
          "musl": (dockerfile(start="FROM dbox-musl"), "none\n")}
REAL = "sk-real-0123456789"


def use_image(box, text):
    write(box.project / "Dockerfile", text)
    write(box.project / ".dbox.lua", 'dockerfile = "Dockerfile"')
    box.become(USER, USER)
    box.output("--allow")


@pytest.mark.parametrize("image", IMAGES)
@pytest.mark.parametrize("agent", ALL_TURNS)
def test_agent_completes_a_turn_on_the_projects_image(box, provider, agent, image):
    """The engine has no way out, so the agent is not downloaded again."""
    text, version = IMAGES[image]
    use_image(box, text)
    build(box, agent)
    provider.command = "{ node --version || echo none; } >proof"
    complete_turn(box, *ALL_TURNS[agent])
    assert (box.project / "proof").read_text() == version


def test_openclaw_serves_on_an_image_without_a_libc(box, provider):
    box.write({"openclaw/config": f"IMAGE={BUSYBOX}"})
    build(box, "openclaw")
    box.output("-u", "openclaw")
    box.output("openclaw", "gateway", "health")
    box.output("-d", "openclaw")


@pytest.fixture
def hidden(box, provider):
    """Returns Lua that hides the key. Only the host knows the mock's certificate."""
    write(box.home / "key", REAL)
    box.write({"env": "", "mappings": ""})
    box.env["SSL_CERT_FILE"] = provider.certificate
    provider.demands = REAL
    return lambda name, host: f'env.{name} = secret {{ file = "~/key", hosts = "{host}" }}'


@pytest.mark.parametrize("network", ["bridge", "restricted"])
@pytest.mark.parametrize("agent, name, host", [("claude", "ANTHROPIC_API_KEY", "api.anthropic.com"),
                                               ("codex", "CODEX_API_KEY", "api.openai.com")])
def test_turn_with_a_key_that_the_agent_cannot_find(box, provider, hidden, agent, name, host,
                                                    network):
    provider.command = f"({SEARCH % 'sk-rea[l]-'}; {SEARCH % 'dboxplace[h]older'}) >proof"
    box.write({"global.lua": f'network = "{network}"; {hidden(name, host)}'})
    complete_turn(box, *TURNS[agent][2:])
    real, placeholder = map(int, (box.project / "proof").read_text().split())
    assert provider.has_seen(REAL) and real == 0 and placeholder > 0


def test_node_trusts_the_runs_authority(box, provider, hidden):
    script = """fetch("https://api.openai.com/x",
        {method: "POST", headers: {"api-key": process.env.K}})
        .then(answer => console.log(answer.status))"""
    assert box.output("--set", hidden("K", "api.openai.com"), "shell", "node", "-e",
                      script) == "404\n"


def node_release(version, name):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for program in "node", "npm":
            text = f"#!/bin/sh\necho v{version}\n".encode()
            member = tarfile.TarInfo(f"{name}/bin/{program}")
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text))
    return archive.getvalue()


@pytest.mark.parametrize("file, text", [("mise.toml", '[tools]\nnode = "18.1.0"\n'),
                                        (".tool-versions", "nodejs 18.1.0\n"), (".nvmrc", "v18\n")])
def test_mise_installs_the_projects_version_once(box, file, text):
    name = "node-v18.1.0-linux-x64"
    archive = node_release("18.1.0", name)
    index = b'[{"version": "v18.1.0", "date": "2022-05-03", "files": ["linux-x64"]}]'
    sums = f"{hashlib.sha256(archive).hexdigest()}  {name}.tar.gz\n"
    pages = {"/index.json": index,
             f"/v18.1.0/{name}.tar.gz": archive,
             "/v18.1.0/SHASUMS256.txt": sums.encode()}
    with serving(WebServer({path: ("text/plain", page) for path, page in pages.items()},
                           PUBLIC)) as mirror:
        write(box.project / file, text)
        write(box.project / ".dbox.lua", f"""require("dbox").mise(); image = "{STAND_IN}"
            env.MISE_NODE_MIRROR_URL = "http://{mirror.address}/"
            env.MISE_NODE_GPG_VERIFY = "false" """)
        box.become(USER, USER)
        box.output("--allow")
        assert [box.output("shell", "node", "--version") for _ in "12"] == ["v18.1.0\n"] * 2
    assert mirror.requests.count(f"/v18.1.0/{name}.tar.gz") == 1
