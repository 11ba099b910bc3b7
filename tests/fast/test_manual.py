"""--help and the man page, held to the flag table and to the source."""

import re

import pytest

from harness.pages import man_sections

FLAG = re.compile(r"(?<![\w-])--?[a-z]+(?:-[a-z]+)*")
# Every program reads these, in the usual way.
ORDINARY_VARIABLES = {"PATH", "PWD", "SUDO_UID", "GIT_DIR"}


@pytest.fixture
def sections(box):
    return man_sections(box)


@pytest.fixture
def flags(box):
    """Completion prints the flag table."""
    flags = set(box.output("--complete", "bash", "-").split())
    assert {"-u", "--up", "--doctor"} <= flags
    return flags


def test_help_fits_a_screen_with_every_flag_and_examples_that_exist(box, flags):
    lines = box.output("--help").splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert set(FLAG.findall("\n".join(lines[1:]))) == flags
    examples = [line.strip().split("  ")[0].split()[1:] for line in lines if line.startswith(" d ")]
    assert len(examples) >= 3
    for words in examples:
        box.output("--show", *words[words[0] == "-b":])


def test_man_page_has_an_entry_for_each_flag_and_no_other(flags, sections):
    entries = re.findall(r"(?m)^ {5,7}(-\w(?:, --\w+)?|--[\w-]+)", sections["OPTIONS"])
    assert sorted(FLAG.findall(" ".join(entries))) == sorted(flags)


def test_man_page_names_every_variable_that_is_read(installation, sections):
    source = "".join(path.read_text() for path in installation.checkout.glob("src/**/*.c"))
    read = set(re.findall(r'env_value\("(\w+)"\)', source)) - ORDINARY_VARIABLES
    assert "DBOX_HOME" in read
    assert read - set(re.findall(r"\w+", sections["ENVIRONMENT"])) == set()


@pytest.mark.parametrize("args, complaint", [
    (["--docter"], "--doctor"),
    (["-u", "-d", "x"], "--up and --down do not go together"),
    (["--json", "shell"], "--json does not go with running a tool"),
    (["--list", "shell"], "--list takes no tool"),
    (["--build", "shell", "x"], "got 'x'"),
    (["--yes=1", "shell"], "--yes takes no value"),
    (["--new"], "--new needs a name"),
    (["-y"], "needs a tool"),
], ids=str)
def test_wrong_command_line_says_what_is_wrong(box, args, complaint):
    assert complaint in box.refusal(*args, status=2)
