"""The rows that need a real agent. `scripts/test-agents --bench` runs them on its sealed engine."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "agents")]

from harness.network import PUBLIC  # noqa: E402
from harness.servers import serving  # noqa: E402
from measure import D, in_turn, report, timed  # noqa: E402
from model import Model  # noqa: E402

QUIET = {"stderr": subprocess.DEVNULL}


def unpack(agent, folder):
    """Copies what the agent brings to this machine."""
    folder.mkdir()
    subprocess.run([D, "-m", folder, "-s", agent, "-c", 'cp -R /opt/dbox/. "$0"', folder],
                   check=True, stdin=subprocess.DEVNULL)
    return folder


def turn(root):
    kit = unpack("claude", root / "claude")
    program = kit / (kit / "bin/claude").readlink().relative_to("/opt/dbox")
    with serving(Model(PUBLIC)) as model:
        variables = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_AUTH_TOKEN": "dummy",
                     "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "IS_SANDBOX": "1"}
        flags = [word for pair in variables.items() for word in ("-e", "=".join(pair))]
        boxed = partial(timed, [D, "--set", 'standby = "10m"', *flags, "claude", "-p", "go"])
        bare = partial(timed, [program, "--dangerously-skip-permissions", "-p", "go"],
                       env={**os.environ, **variables})
        boxed(), bare()
        report("`d claude -p`, a whole mock turn, with `standby`", "the same Claude, bare",
               *in_turn(11, boxed, bare, between=partial(time.sleep, 1.5)), 1.1)
    timed([D, "--prune"], **QUIET)


def onto_new_image(agent, dockerfile):
    dockerfile.write_text(f"FROM dbox-stand-in\nLABEL project={uuid.uuid4()}\n")
    return timed([D, "--set", f"dockerfile = '{dockerfile}'", "--build", agent], **QUIET)


def copy(kit):
    shutil.rmtree(f"{kit}-copy", ignore_errors=True)
    return timed(["cp", "-a", kit, f"{kit}-copy"])


def main():
    assert os.path.samefile(os.environ["DBOX_TEST_NETNS"], "/proc/self/ns/net")
    with tempfile.TemporaryDirectory(prefix="dbox-bench-") as name:
        root = Path(name)
        os.environ.update(HOME=name, DBOX_HOME=f"{root}/tree", XDG_STATE_HOME=f"{root}/state")
        for folder in "tree", "image", "project":
            (root / folder).mkdir()
        (root / "tree/config").write_text(f"CA_CERTS={os.environ['DBOX_TEST_CA_CERTS']}\n")
        os.chdir(root / "project")
        subprocess.run(["git", "init", "-q"], check=True)
        turn(root)
        kit = unpack("pi", root / "pi")
        report("pi, already downloaded, onto a new image", "`cp -a` of its files",
               *in_turn(1, partial(onto_new_image, "pi", root / "image/Dockerfile"),
                        partial(copy, kit)), 2)


if __name__ == "__main__":
    main()
