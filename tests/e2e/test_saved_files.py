"""Files as editors and people save them."""

import pytest

from harness.saved import CLEAN, MANGLINGS

CLEAN_OUTPUT = "pre\n/usr 1 2\ndata\ndata\npost\n"


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_files_work_as_the_clean_ones(box, mangling):
    box.tool({"data/file": "data\n", **{n: MANGLINGS[mangling](t) for n, t in CLEAN.items()}})
    result = box.run("t")
    assert (result.status, result.out, result.err) == (0, CLEAN_OUTPUT, "")


@pytest.mark.parametrize("script, output", [
    ("echo plain\n", "plain\n"),
    ("[[ -n $BASH_VERSION ]] && echo bash\n", "bash\n"),
    ("#!/usr/bin/env python3\nprint(6 * 7)\n", "42\n"),
    ("", ""),
], ids=["no shebang", "bash without shebang", "python", "empty"])
def test_scripts_run_without_a_run_bit(box, script, output):
    tool = box.tool(dict.fromkeys(["pre-exec", "tool.sh", "post-exec"], script))
    result = box.run("t")
    assert (result.status, result.out, result.err) == (0, output * 3, "")
    assert (tool / "tool.sh").stat().st_mode & 0o111 == 0
