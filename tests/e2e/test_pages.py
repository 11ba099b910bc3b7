"""The examples of the README and the other pages run as they say."""

import uuid

import pytest

from harness.box import write
from harness.pages import FILE_HEADING, blocks, save
from harness.services import fetch, free_port

README = "../README.md"


def test_readme_guards(box):
    [guards] = blocks(README, "lua")
    write(box.project / ".env", "KEY=1\n")
    save(box, guards)
    gh = write(box.home / "bin/gh", "#!/bin/sh\necho the-real-token", 0o755)
    box.env["PATH"] = f"{gh.parent}:{box.env['PATH']}"
    *rest, token = box.sh(
        "[ ! -e .env ] || cat .env; ls /sys/class/net | grep -c eth || :; echo $GH_TOKEN").split()
    assert rest == ["0"] and "real-token" not in token


def test_config_page(box):
    for block in filter(FILE_HEADING.match, blocks("config.md", "sh")):
        save(box, block)
    result = box.run("notes", "buy", "milk")
    assert (result.status, result.err) == (0, "ended with 0\n")
    assert result.out == (box.home / "notes/all").read_text() == "Notes of default: buy milk\n"
    assert (box.tree / "notes/data/cache").is_dir()


def test_images_page(box):
    [dockerfile] = blocks("images.md", "dockerfile")
    box.tool({}, "hello")
    save(box, dockerfile)
    assert box.output("hello", "cat", "/etc/greeting") == "Hello from the image\n"


@pytest.mark.parametrize("language", ["sh", "lua"])
def test_services_page(box, language):
    name, port = f"web{uuid.uuid4().hex[:8]}", free_port()
    examples = [block.replace("web", name).replace("8080", str(port))
                for block in blocks("services.md", language)]
    if language == "sh":
        box.host(examples[0])
    else:
        for example in examples:
            save(box, example)
        box.output("-u", name)
    write(box.tree / name / "data/index.html", "served")
    assert fetch(port) == "served"
    assert "200 OK" in box.output(name, "status")
