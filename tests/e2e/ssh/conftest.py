import contextlib

import pytest

from harness.far import LinkedBox
from harness.guards import make_repository


@pytest.fixture
def box(box, installation):
    with contextlib.closing(LinkedBox(box.root / "user", box.engine, installation)) as user:
        make_repository(user)
        yield user
