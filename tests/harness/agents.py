"""What both tiers know of the shipped agents."""

import json

SKIPPING = {"claude": "--dangerously-skip-permissions", "gemini": "--yolo",
            "codex": "--dangerously-bypass-approvals-and-sandbox"}


def show(box, *args):
    return json.loads(box.output("--show", "--json", *args))["settings"]
