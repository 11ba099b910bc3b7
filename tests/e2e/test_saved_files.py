"""Files as editors and people save them."""

import pytest

CLEAN = {
    "config": "# comment\nWORKDIR=/usr\n",
    "mappings": "d:data:/data\nd:data:/again:ro\n",
    "env": "A=1\nB=2\n",
    "pre-exec": "#!/bin/sh\necho pre\n",
    "post-exec": "echo post\n",
    "tool.sh": '#!/bin/bash\necho "$PWD" "$A" "$B"\ncat /data/file /again/file\n',
}
CLEAN_OUTPUT = "pre\n/usr 1 2\ndata\ndata\npost\n"


def untidy(text):
    lines = text.splitlines()
    return "".join(f"{line}\n" if line.startswith("#!") else f"  {line}  # note \n\t# more\n \n"
                   for line in lines)


MANGLINGS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "all three": lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "indents and comments": untidy,
}


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_files_work_as_the_clean_ones(box, mangling):
    box.tool({"data/file": "data\n", **{n: MANGLINGS[mangling](t) for n, t in CLEAN.items()}})
    result = box.run("t")
    assert (result.status, result.out, result.err) == (0, CLEAN_OUTPUT, "")


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_an_error_naming_the_file(box, name, encoding):
    box.tool({name: f"\ufeff{CLEAN[name]}".encode(encoding)})
    message = box.refusal("t", "true")
    assert f"t/{name}" in message and "UTF-16" in message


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
