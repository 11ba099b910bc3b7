"""Dockerfiles for tests, and the means to build them."""

import os
import uuid
from pathlib import Path

from .engine import BUSYBOX

STAMP = "RUN cat /proc/sys/kernel/random/uuid > /stamp"
PAGES = {"/": ("text/plain", b"served\n")}


def dockerfile(*steps, start=f"FROM {BUSYBOX}"):
    """The label keeps tests from sharing an image or the build cache."""
    return "\n".join([start, f"LABEL test={uuid.uuid4()}", *steps, ""])


def on_base(*steps):
    return dockerfile(*steps, start="ARG BASE\nFROM $BASE")


def add_buildx(box):
    """Gives the user a current docker client with buildx, whatever the machine has."""
    programs = Path(os.environ["DBOX_TEST_NEW_DOCKER"])
    (box.home / ".docker").mkdir(exist_ok=True)
    (box.home / ".docker/cli-plugins").symlink_to(programs / "cli-plugins")
    box.env["PATH"] = f"{programs}/bin:{box.env['PATH']}"
