"""The examples of docs/config.md make one tool, which runs as the page says."""

import re


def test_the_examples_run(box, installation):
    page = (installation.checkout / "docs/config.md").read_text()
    box.write(dict(re.findall(r"```sh\n# ~/\.dbox/(\S+)\n(.*?)```", page, re.DOTALL)))
    result = box.run("notes", "buy", "milk")
    assert (result.status, result.err) == (0, "ended with 0\n")
    assert result.out == (box.home / "notes/all").read_text() == "Notes of default: buy milk\n"
    assert (box.tree / "notes/data/cache").is_dir()
