"""The tests of streams, terminal and signals once more, each run claiming a spare."""

import pytest

import test_signals
import test_streams
import test_terminal
from harness.spares import WarmBox, another_user


@pytest.fixture
def box(box, installation):
    with another_user(WarmBox, box, installation) as user:
        yield user


@pytest.fixture
def job_shell(box):
    box.tool()
    terminal = box.host_terminal("-i", env={"PS1": test_terminal.PROMPT, "HISTFILE": "/dev/null"})
    terminal.expect_exact(test_terminal.PROMPT)
    return terminal


def gathered(module):
    """The module's tests as a class, so that a fixture of the module applies to them alone."""
    return type("Tests", (), {name: staticmethod(member) for name, member in vars(module).items()
                              if name.startswith("test_")})


TestStreams = gathered(test_streams)
TestTerminal = gathered(test_terminal)


class TestSignals(gathered(test_signals)):
    @pytest.fixture(autouse=True)
    def tool(self, box):
        box.tool({"post-exec": test_signals.RECORD_EXIT_CODE})
