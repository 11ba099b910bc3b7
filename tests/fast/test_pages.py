"""The README lists every page, and every link between pages leads somewhere."""

import re

from harness.pages import CHECKOUT


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links():
    pages = sorted(CHECKOUT.glob("docs/*.md"))
    readme = CHECKOUT / "README.md"
    assert [path.name for path in pages if f"(docs/{path.name})" not in readme.read_text()] == []
    for path in [readme, *pages]:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / name if name else path
            assert target.exists(), f"{path.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{path.name}: {name}#{anchor}"
