"""dbox.allow: the image's own pip and apt say which registries a restricted run may reach.

The stand-in image has no Node, so npm's tests are in tests/agents.
"""

import io
import json
import time
import zipfile

import pytest

from harness.box import write
from harness.network import MockNetwork, sealed_gateway

RESTRICT = 'network = "restricted"\nrequire("dbox").allow { "pypi", "apt" }\n'
PIP_CONF = ".config/pip/pip.conf"
APT_SOURCES = "build.sources = 'echo deb http://%s/debian stable main >/etc/apt/sources.list'\n"


@pytest.fixture
def network(box):
    with MockNetwork(sealed_gateway(), box.root, ["mirror.test"]) as network:
        yield network


def pip_conf(host):
    return f"[global]\nindex-url = http://{host}/simple\ntrusted-host = {host}\n"


def reached(box, *hosts):
    """Those of the hosts that a run can fetch a page from."""
    script = 'for host; do curl -fs -m 60 "http://$host/" >/dev/null && echo "$host"; done; true'
    return box.output("t", "sh", "-c", script, "sh", *hosts).split()


def test_pip_downloads_from_the_users_mirror(box, network):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\n")
        files.writestr("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    network.pages["/simple/a/"] = ("text/html", b'<a href="/a-1-py3-none-any.whl">a</a>')
    network.pages["/a-1-py3-none-any.whl"] = ("application/zip", wheel.getvalue())
    write(box.home / PIP_CONF, pip_conf("mirror.test"))
    box.tool({"tool.lua": RESTRICT})
    box.output("t", "pip3", "download", "--no-deps", "a")
    assert box.written("a-1-py3-none-any.whl").read_bytes() == wheel.getvalue()

    write(box.home / PIP_CONF, pip_conf("moved.test"))
    assert reached(box, "mirror.test", "moved.test") == ["moved.test"]

    box.tool({"tool.lua": 'network = "restricted"'})
    assert reached(box, "moved.test") == []
    assert "index-url" not in box.sh("cat ~/.config/pip/pip.conf", "t")


def test_defaults_are_allowed_on_a_host_without_settings_or_programs(box, network):
    box.tool({"tool.lua": RESTRICT})
    hosts = box.sh("""cut -d/ -f3 /etc/apt/sources.list
        python3 -c 'from pip._internal.models.index import PyPI as p
print(p.netloc, p.file_storage_domain)'""", "t", env={"PATH": box.d.parent}).split()
    assert len(hosts) > 2 and reached(box, *hosts, "other.test") == hosts


def test_apt_sources_and_the_users_variables_count(box, network):
    index = f"index.test:{network.other_port}"
    box.tool({"tool.lua": RESTRICT + APT_SOURCES % "apt.test"
              + f'env.PIP_INDEX_URL = "http://{index}/simple"'})
    assert reached(box, "apt.test", index, "index.test") == ["apt.test", index]


def test_project_cannot_choose_the_registries(box, network):
    box.tool({"tool.lua": RESTRICT + APT_SOURCES % "apt.test"})
    write(box.project / ".dbox.lua", APT_SOURCES % "built.test"
          + 'env.PIP_INDEX_URL = "http://variable.test"\nrequire("dbox").allow { "npm" }')
    box.output("--allow")
    assert "built.test" in box.sh("cat /etc/apt/sources.list", "t")
    assert "@npm is left out" in box.run("t", "true").err
    assert reached(box, "apt.test", "built.test", "variable.test") == ["apt.test"]


def test_files_that_a_run_can_write_cannot_choose_them(box, network):
    write(box.project / "pip.conf", pip_conf("linked.test"))
    (box.home / PIP_CONF).parent.mkdir(parents=True)
    (box.home / PIP_CONF).symlink_to(box.project / "pip.conf")
    write(box.project / "image/Dockerfile", "ARG BASE\nFROM $BASE\n"
          "RUN echo deb http://built.test/debian stable main >/etc/apt/sources.list\n")
    box.tool({"tool.lua": RESTRICT + 'dockerfile = ctx.repo .. "/image/Dockerfile"'})
    assert "built.test" in box.sh("cat /etc/apt/sources.list", "t")
    assert reached(box, "linked.test", "built.test") == []


def test_mirror_with_a_login_or_a_private_address_stays_closed(box, network):
    box.tool({"tool.lua": RESTRICT})
    write(box.home / PIP_CONF, "[global]\nindex-url = http://me:dummy-word@mirror.test/simple\n")
    assert reached(box, "mirror.test") == []

    network.answers["mirror.test"] = network.gateway
    write(box.home / PIP_CONF, pip_conf("mirror.test"))
    refused = box.run("t", "curl", "-fs", "mirror.test")
    assert f"d --allow-host {network.gateway}\n" in refused.err


def test_image_is_asked_once_and_never_for_a_config_alone(box, network):
    def times_asked():
        # Podman takes several labels as alternatives, so only one is given. If `until` has passed,
        # it stops reading its log at once, and may not have read any.
        filters = json.dumps({"event": ["start"], "label": [f"dbox.home={box.tree}"]})
        end = "stream=false" if box.engine.is_podman else f"until={time.time():.6f}"
        starts = box.host(f"curl -sSG --unix-socket {box.engine.socket_path} http://engine/events"
                          f" -d since={began} -d {end} --data-urlencode 'filters={filters}'")
        return [json.loads(start)["Actor"]["Attributes"].get("dbox.role")
                for start in starts.splitlines()].count("registries")

    began = int(time.time())
    box.tool({"tool.lua": RESTRICT})
    assert '"@pypi"' in box.output("--show", "t")
    assert times_asked() == 0
    box.output("t", "true")
    box.output("t", "true")
    assert times_asked() == 1


def test_allow_host_takes_a_registry_in_a_run_that_is_going(box, network):
    box.tool({"tool.lua": 'network = "restricted"\n' + APT_SOURCES % "apt.test"})
    run = box.start("t", "sh", "-c", "curl -fs apt.test || echo shut; cat; curl -fs apt.test")
    run.expect_line("shut")
    box.output("--allow-host", "@apt")
    assert run.finish(b"").out.endswith("page\n")
