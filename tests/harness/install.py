"""A copy of dbox, made by the real installer, that every uid can run."""

import os
import subprocess
from pathlib import Path


def checkout_of(binary):
    return next(folder for folder in binary.parents if (folder / "scripts/install").exists())


class Installation:
    def __init__(self, prefix, binary, checkout=None):
        binary = Path(binary).resolve()
        assert binary.exists(), f"{binary} is not built"
        self.checkout = checkout or checkout_of(binary)
        self.prefix = prefix
        self.share = prefix / "share/dbox"
        self.d = prefix / "bin/d"
        settings = {"PREFIX": str(prefix), "DESTDIR": "", "BINARY": str(binary)}
        subprocess.run([self.checkout / "scripts/install", "install"], check=True,
                       env={**os.environ, **settings})
