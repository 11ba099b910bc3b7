"""The fast tier's tests of workspaces, with real runs whose files cross the link both ways."""

import contextlib

import pytest

from fast.test_workspaces import *  # noqa: F401, F403
from harness.box import public_folder
from harness.far import FarBox


@pytest.fixture
def box(engine, installation):
    with public_folder() as folder, contextlib.closing(FarBox(folder, engine, installation)) as box:
        yield box
