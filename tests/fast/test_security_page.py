"""The pages on security are held to the tests and the settings that they name."""

import re
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
PAGE = (TESTS.parent / "docs/security.md").read_text()
PROMISES = (TESTS.parent / "docs/dev/promises.md").read_text()


def test_every_promise_names_tests_that_exist():
    defined = {name for file in TESTS.rglob("test_*.py")
               for name in re.findall(r"^def (test_\w+)", file.read_text(), re.MULTILINE)}
    promises = PROMISES.split("| Promise | Test |\n|---|---|\n")[1].splitlines()
    assert promises and all("`test_" in row for row in promises)
    assert set(re.findall(r"`(test_\w+)`", PROMISES)) - defined == set()


def test_every_example_is_a_valid_profile(box):
    examples = re.findall(r"```lua\n(.*?)```", PAGE, re.DOTALL)
    limits = re.findall(r"^\| `([\w.]+ = .*?)` \|", PAGE, re.MULTILINE)
    assert examples and limits
    box.tool({f"profiles/p{number}/profile.lua": text
              for number, text in enumerate(examples + limits)})
    box.output("--check", "t")
