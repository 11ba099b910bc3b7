"""The README and the pages of docs/, as tests read them."""

import re
from pathlib import Path

from .box import write
from .clone import succeed

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
FILE_HEADING = re.compile(r"(?:--|//|#) (add to )?~/(\S+)\n")


def page(name):
    return (CHECKOUT / "docs" / name).read_text()


def blocks(name, language):
    return [block for found, block in BLOCK.findall(page(name)) if found == language]


def save(box, block):
    """Writes a block to the file that its first line names."""
    is_addition, name = FILE_HEADING.match(block).groups()
    path = box.home / name
    write(path, path.read_text() + block if is_addition else block)


def man_sections(box):
    """{heading: text} of the installed man page."""
    page = succeed(box, "man", "--warnings", "dbox", env={"MANWIDTH": 1000, "LANG": "C"})
    assert page.err == ""
    parts = re.split(r"(?m)^([A-Z][A-Z ]+)$", page.out)
    return dict(zip(parts[1::2], parts[2::2]))
