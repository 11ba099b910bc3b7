"""The README and the pages of docs/, as tests read them."""

import re
from pathlib import Path

from .box import write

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
