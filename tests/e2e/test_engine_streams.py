"""The tests of streams once more, with the bytes passing through the engine, as on a Mac."""

import pytest

import test_streams
from test_standby_suite import gathered


@pytest.fixture(autouse=True)
def through_the_engine(proxy):
    """The proxy keeps a run from its FIFOs."""


TestStreams = gathered(test_streams)
