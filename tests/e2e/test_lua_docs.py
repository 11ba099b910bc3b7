"""The examples in the docs are run."""

import re

import pytest

from harness.box import write
from harness.configs import rows
from harness.packages import offer_tree_package
from harness.pages import BLOCK, page, save

PROMPT = re.compile(r"^[\w-]+> (.*\n)", re.M)


def play(box, block, base):
    """Runs each `$` line. Output is compared where the page gives it, as far as a `...`."""
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, answer = step.split("\n", 1)
        typed = write(box.root / "typed", "".join(PROMPT.findall(answer)))
        output = box.host(f"set -o pipefail; exec < {typed}; {command}")
        for real, generic in [(box.home, "/home/you"), (base, "/usr/share/dbox/Dockerfile")]:
            output = output.replace(str(real), generic)
        expected, got = rows(PROMPT.sub("", answer)), rows(output)
        if expected[-1:] == ["..."]:
            got[len(expected) - 1:] = ["..."]
        assert not expected or got == expected, command


@pytest.mark.parametrize("name", ["tutorial.md", "lua.md", "repl.md"])
def test_examples_run_and_print_what_the_page_says(box, installation, name):
    base = installation.share / "Dockerfile"
    if name == "tutorial.md":
        offer_tree_package(box)
        base = "~/.dbox/Dockerfile"
    blocks = BLOCK.findall(page(name))
    assert {"lua", "console"} <= {language for language, _ in blocks}
    for language, block in blocks:
        if language == "console":
            play(box, block, base)
        else:
            save(box, block)
    assert box.output("--check") == "all tools: no errors\n"
