"""Fixtures of the tests that need an engine. docs/dev/testing.md introduces the main ones."""

import contextlib
import fcntl
import os
import re
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.box import Box, public_folder  # noqa: E402
from harness.engine import Engine  # noqa: E402
from harness.far import FarBox  # noqa: E402
from harness.install import Installation  # noqa: E402
from harness.process import forget_inherited_settings  # noqa: E402
from harness.proxy import EngineProxy  # noqa: E402
from harness.servers import serving  # noqa: E402
from harness.vm import MacBox  # noqa: E402
from harness.waiting import eventually  # noqa: E402

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
KIND = os.environ.get("ENGINE")
User = {"ssh": FarBox, "vm": MacBox}.get(KIND, Box)

collect_ignore = [name for name in ("ssh", "kubernetes", "vm") if name != KIND]


def pytest_configure(config):
    if not os.environ.get("DOCKER_HOST", "").startswith("unix://"):
        raise pytest.UsageError("DOCKER_HOST must name an engine's Unix socket; try `make test`")
    namespace = os.environ.get("DBOX_TEST_NETNS")
    if namespace and not os.path.samefile(namespace, "/proc/self/ns/net"):
        raise pytest.UsageError("run scripts/e2e, which enters the engine's network namespace")
    forget_inherited_settings()


def pytest_report_header():
    return [f"tests/e2e/{name} is for `make test ENGINE={name}`" for name in collect_ignore]


def listed_in(name, items):
    """For each line of a list, the tests that it names by a fixture, a file or FILE::TEST."""
    names = {item: [item.path.name, *item.fixturenames, f"{item.path.name}::{item.originalname}",
                    f"{item.path.name}::{item.name}"] for item in items}
    patterns = {line: re.compile(re.escape(line).replace(r"\*", ".*"))
                for line in (HERE / name).read_text().splitlines()
                if line and not line.startswith("#")}
    return {line: {item for item in items if any(map(pattern.fullmatch, names[item]))}
            for line, pattern in patterns.items()}


def pytest_collection_modifyitems(config, items):
    if KIND == "ssh":
        left_out = set().union(*listed_in("ssh/local_only.txt", items).values())
    elif KIND == "vm" and config.args_source == config.ArgsSource.TESTPATHS:
        chosen = listed_in("vm/chosen.txt", items)
        if stale := [line for line in chosen if not chosen[line]]:
            raise pytest.UsageError(f"vm/chosen.txt names tests that do not exist: {stale}")
        left_out = set(items).difference(*chosen.values())
    else:
        return
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def engine():
    return Engine(os.environ["DOCKER_HOST"])


@pytest.fixture(scope="session")
def installation(engine):
    binary = os.environ.get("DBOX_BINARY", CHECKOUT / "build/sanitized/dbox")
    with public_folder() as folder, open(__file__) as lock:
        installation = Installation(folder / "usr", binary)
        # One worker builds the base image; no test then sees that build on its stderr.
        fcntl.flock(lock, fcntl.LOCK_EX)
        first_user = User(folder, engine, installation)
        first_user.output("shell", "true")
        # Nor may a test that moves its tool to another image get the base collected.
        for image in engine.images("dbox.stand-in"):
            if "dbox-base:" in str(image["RepoTags"]):
                engine.request("POST", f"/images/{image['Id']}/tag", repo="kept-base")
        fcntl.flock(lock, fcntl.LOCK_UN)
        first_user.close()
        yield installation


@pytest.fixture
def box(engine, installation):
    with public_folder() as folder, contextlib.closing(User(folder, engine, installation)) as box:
        yield box


@pytest.fixture
def plain_box(box, installation):
    """A box that runs the binary users get: sanitizers multiply memory use."""
    box.use(Installation(box.root / "usr", installation.checkout / "build/dbox"))
    return box


@pytest.fixture
def proxy(box, engine):
    """Routes the box's `d` through an EngineProxy."""
    with serving(EngineProxy(box.root / "proxy.sock", engine)) as proxy:
        box.env["DOCKER_HOST"] = proxy.host
        yield proxy
        # dbox removes its container after it returns, and needs the proxy for that.
        box.end_programs()
        eventually(lambda: not box.has_leftovers())


@pytest.fixture
def needs_root():
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
