"""Portable build steps, and images whose toolchain was set up for another user."""

import uuid

import pytest

from harness.box import write
from harness.builds import dockerfile
from harness.engine import BUSYBOX, STAND_IN

PORTABLE = """build.mine = [[# portable
    cp /usr/bin/uname /opt/dbox/bin/mine
    cat /proc/sys/kernel/random/uuid >/opt/dbox/stamp # %s ]]"""


def test_portable_step_runs_once_and_its_programs_work_on_any_image(box):
    box.tool({"tool.lua": PORTABLE % uuid.uuid4()})
    script = "mine >&2; jq -n 1 >&2; bash -c true; cat /opt/dbox/stamp; command -v jq"
    stamp, jq = box.sh(script, "t").split()
    assert jq == "/usr/bin/jq"
    write(box.project / ".dbox.lua", f'image = "{BUSYBOX}"')
    box.output("--allow")
    assert box.sh(script + "; test -s /etc/ssl/certs/ca-certificates.crt", "t").split() == [
        stamp, "/opt/dbox/bin/jq"]


def test_global_steps_come_before_a_portable_one_as_they_may_name_a_mirror(box):
    box.write({"global.lua": 'build.mirror = "echo near >/etc/mirror"'})
    box.tool(
        {"tool.lua": f'image = "{BUSYBOX}"; build.mine = "# portable\\ncp /etc/mirror /opt/dbox"'})
    assert box.sh("cat /opt/dbox/mirror", "t") == "near\n"


COMPILER = ("mkdir -p {0} && printf '#!/bin/sh\\necho built >$1/made && cat $1/made' >{0}/cc1"
            " && chmod 755 {0}/cc1")
IMAGES = {
    "ENV": (["RUN mkdir -p /usr/local/cargo/registry && " + COMPILER.format("/usr/local/cargo/bin"),
             "ENV CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH"],
            "$CARGO_HOME/registry"),
    "profile.d": (["RUN " + COMPILER.format("/opt/go/bin"),
                   "RUN echo 'export OUT=/tmp PATH=$PATH:/opt/go/bin' >/etc/profile.d/go.sh"],
                  "$OUT"),
    "its user's home": (["RUN chmod 700 /home/node", "USER node",
                         "RUN " + COMPILER.format("/home/node/.local/share/kit/bin"),
                         "RUN echo 'PATH=~/.local/share/kit/bin:$PATH' >>/home/node/.bashrc"],
                        "~/.local/share/kit"),
    "root's home": (["RUN " + COMPILER.format("/root/.kit/bin"), "ENV PATH=/root/.kit/bin:$PATH"],
                    "~/.kit"),
}


@pytest.mark.parametrize("place", IMAGES)
def test_toolchain_is_found_and_builds_under_the_callers_uid(box, place, needs_root):
    steps, cache = IMAGES[place]
    box.tool({"Dockerfile": dockerfile(*steps, start=f"FROM {STAND_IN}")})
    box.become(1500, 1500)
    assert box.sh(f"cc1 {cache}; bash -lc 'cc1 {cache}'", "t") == "built\n" * 2


def test_proxy_of_the_build_is_not_taken_for_part_of_the_login(box):
    box.tool({"Dockerfile": dockerfile(start=f"FROM {STAND_IN}")})
    assert box.sh("grep -ac hunter2 /etc/dbox-login || true", "t",
                  env={"https_proxy": "http://ada:hunter2@far.invalid"}) == "0\n"
