"""What must hold after any fault."""

import re

from .waiting import eventually

# Short, since tests wait it out; but a busy engine must still be able to answer in time.
IMPATIENT = {"DBOX_ENGINE_TIMEOUT": "5"}
FULL_SCREEN = r"printf '\033[?1049h'; "
LEAVE_FULL_SCREEN = "\033[?1049l"


def assert_explained(result, *causes):
    """dbox failed, and ended on one error that names the cause and says what to do."""
    assert result.status == 125, result.err
    assert result.err.count("dbox: error: ") == 1, result.err
    error = re.search(r"^dbox: error: (.*)\n(  \S.*\n)+\Z", result.err, re.MULTILINE)
    assert error and all(str(cause) in error[1] for cause in causes), result.err


def assert_restored(terminal, status=125):
    """For a tool that began with FULL_SCREEN. Returns what dbox said afterwards."""
    assert terminal.finish() == status, terminal.transcript
    assert terminal.is_cooked() and LEAVE_FULL_SCREEN in terminal.transcript
    return terminal.transcript.partition(LEAVE_FULL_SCREEN)[2]


def assert_next_run_cleans_up(box, tool="t"):
    assert box.output(tool, "echo", "well") == "well\n"
    assert eventually(lambda: not box.has_leftovers())
