"""Fixtures of the tests that need no engine. docs/dev/testing.md introduces the main ones."""

import contextlib
import os
import shutil

import pytest

pytest.register_assert_rewrite("harness")

from harness.box import public_folder  # noqa: E402
from harness.fast import FastBox, Tripwire  # noqa: E402
from harness.install import Installation  # noqa: E402
from harness.pages import CHECKOUT  # noqa: E402
from harness.process import forget_inherited_settings  # noqa: E402
from harness.servers import serving  # noqa: E402


def pytest_configure():
    forget_inherited_settings()


def pytest_collection_modifyitems(items):
    """The longest tests start first, or one core would wait for them at the end."""
    items.sort(key=lambda item: "test_interrupted" not in item.name)


@pytest.fixture(scope="session")
def installation():
    binary = os.environ.get("DBOX_BINARY", CHECKOUT / "build/sanitized/dbox")
    with public_folder() as folder:
        installation = Installation(folder / "usr", binary)
        # Like dbox, it finds the shipped tools from where it is.
        shutil.copy(CHECKOUT / "build/sanitized/host-run", installation.prefix / "bin")
        (installation.prefix / "bin/host-run").chmod(0o755)
        yield installation


@pytest.fixture(scope="session")
def plain_installation():
    with public_folder() as folder:
        yield Installation(folder / "usr", CHECKOUT / "build/dbox")


@pytest.fixture(scope="session")
def tripwire():
    with public_folder() as folder, serving(Tripwire(folder / "engine.sock")) as tripwire:
        yield tripwire


@pytest.fixture
def box(tripwire, installation):
    with public_folder() as folder, \
            contextlib.closing(FastBox(folder, tripwire, installation)) as box:
        yield box


@pytest.fixture
def plain_box(box, plain_installation):
    """A box that runs the binary that users get, without sanitizers."""
    box.use(plain_installation)
    return box
