"""Waiting for a condition instead of sleeping."""

import os
import time

# Only a hang should reach this, even on a loaded machine.
PATIENCE = int(os.environ.get("DBOX_TEST_PATIENCE", 90))


def eventually(condition, within=PATIENCE):
    """Returns the first true value of condition(), or its last false one when time is up."""
    deadline = time.monotonic() + within
    while True:
        value = condition()
        if value or time.monotonic() > deadline:
            return value
        time.sleep(0.05)
