"""The README lists every page, and every link between pages leads somewhere."""

import re

from harness.box import write
from harness.configs import values
from harness.pages import CHECKOUT, blocks, page, save


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links():
    pages = sorted(CHECKOUT.glob("docs/**/*.md"))
    readme = CHECKOUT / "README.md"
    assert [path.name for path in pages
            if f"({path.relative_to(CHECKOUT)})" not in readme.read_text()] == []
    for path in [readme, CHECKOUT / "CHANGELOG.md", *pages]:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / name if name else path
            assert target.exists(), f"{path.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{path.name}: {name}#{anchor}"


def test_guides_config_and_commands_are_understood(box):
    [config] = blocks("guide.md", "lua")
    save(box, config)
    project = write(box.home / "src/app/file", "").parent
    assert values(box, "claude", cwd=project)["forward"] == {"auto": True}
    flags = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(
        re.findall(r"\bd ((?:-\S+ ?)+)", page("guide.md") + page("../README.md")))))
    assert "--undo" in flags and flags <= set(box.output("--complete", "bash", "-").split())
