"""A copy of dbox, laid out as an installation, that every uid can run."""

import shutil
from pathlib import Path

SHARED = ["exec.sh", "Dockerfile", "images", "lua", "sandbox", "tools"]


def checkout_of(binary):
    return next(folder for folder in binary.parents if (folder / "exec.sh").exists())


class Installation:
    def __init__(self, prefix, binary, checkout=None):
        binary = Path(binary).resolve()
        assert binary.exists(), f"{binary} is not built"
        self.checkout = checkout or checkout_of(binary)
        self.share = prefix / "share/dbox"
        self.d = prefix / "bin/d"
        self.share.mkdir(parents=True)
        self.d.parent.mkdir()
        shutil.copy(binary, self.d)
        for source in (self.checkout / name for name in SHARED):
            if source.is_dir():
                shutil.copytree(source, self.share / source.name)
            elif source.exists():
                shutil.copy(source, self.share)
