"""The man page, held to what a run does."""

import re

import pytest

from harness.pages import man_sections


@pytest.fixture
def sections(box):
    return man_sections(box)


def test_man_page_gives_the_statuses_that_dbox_uses(box, sections):
    for args in (["--frobnicate"], ["nonesuch"], ["shell", "nonesuch"]):
        assert re.search(rf"(?m)^ +{box.run(*args).status} ", sections["EXIT STATUS"])
