"""A Debian archive inside the base image, so that the real apt works without a network."""

import subprocess

from .box import write
from .engine import STAND_IN

CONTROL = """\
Package: tree
Version: 1
Architecture: all
Maintainer: dbox tests
Description: a stand-in that lists the current directory
"""
BASE = f"""\
FROM {STAND_IN}
COPY archive /archive
RUN rm -f /etc/apt/sources.list.d/*
RUN echo 'deb [trusted=yes] file:/archive ./' > /etc/apt/sources.list
"""


def offer_tree_package(box):
    package, archive = box.root / "package", box.tree / "archive"
    write(package / "DEBIAN/control", CONTROL)
    write(package / "usr/bin/tree", "#!/bin/sh\nexec find .\n", 0o755)
    write(package / "usr/share/tree/notes", "")
    archive.mkdir()
    # A fixed date gives the same bytes, and so the same images, every time.
    subprocess.run(["env", "SOURCE_DATE_EPOCH=1", "dpkg-deb", "--root-owner-group", "-Zgzip",
                    "--build", package, archive], check=True, capture_output=True)
    index = subprocess.run(["dpkg-scanpackages", "."], cwd=archive, check=True, capture_output=True)
    box.write({"archive/Packages": index.stdout, "Dockerfile": BASE})
