"""A tool's flat files, and the ways in which editors and people change them."""

CLEAN = {
    "config": "# comment\nWORKDIR=/usr\n",
    "mappings": "d:data:/data\nd:data:/again:ro\n",
    "env": "A=1\nB=2\n",
    "pre-exec": "#!/bin/sh\necho pre\n",
    "post-exec": "echo post\n",
    "tool.sh": '#!/bin/bash\necho "$PWD" "$A" "$B"\ncat /data/file /again/file\n',
}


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
