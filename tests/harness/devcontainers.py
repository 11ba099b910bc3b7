"""Giving the project a devcontainer.json."""

import json

from .box import write
from .engine import BUSYBOX


def describe(box, allow=True, **members):
    """Writes the file, with an image unless the members bring one, and approves it."""
    if not {"build", "dockerComposeFile"} & set(members):
        members = {"image": BUSYBOX, **members}
    path = write(box.project / ".devcontainer/devcontainer.json", json.dumps(members))
    if allow:
        box.output("--allow")
    return path


def describe_build(box, text, **members):
    """The same for an image that is built from this Dockerfile."""
    write(box.project / ".devcontainer/Dockerfile", text)
    return describe(box, build={"dockerfile": "Dockerfile"}, **members)


def not_obeyed(result):
    """What the one warning of a command names, or "" without a warning."""
    lines = [line for line in result.err.splitlines() if "not obeyed: " in line]
    assert len(lines) <= 1, result.err
    return lines[0].split("not obeyed: ")[1] if lines else ""
