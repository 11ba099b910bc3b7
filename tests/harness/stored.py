"""What earlier releases wrote, moved into a test's home. tests/stored/make made the archives."""

import hashlib
import json
import re
import subprocess
import time

from .pages import CHECKOUT

OLD_HOME = "/tmp/dbox-stored/home"


def unpack(box, release):
    """Only paths and dates change. Records expire, so they are made to have started just now."""
    archive = CHECKOUT / f"tests/stored/{release}.tar.gz"
    subprocess.run(["tar", "-C", box.home, "--no-same-owner", "-xpzf", archive], check=True)
    for file in box.home.rglob("*.json"):
        text = file.read_text().replace(OLD_HOME, str(box.home))
        record = json.loads(re.sub(r'("started":\s*)\d+', rf"\g<1>{int(time.time())}", text))
        record.pop("checksum", None)
        file.write_text(json.dumps(record))


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def restore_0_3(box):
    """An approval is named for the path of its file."""
    unpack(box, "0.3")
    for file in "project/.dbox.lua", "denied/.dbox.lua":
        [approval] = box.state.glob(f"approvals/{sha256(f'{OLD_HOME}/{file}')}.*")
        approval.rename(approval.with_stem(sha256(str(box.home / file))))


def vault_named_for(box, birth, project):
    """`birth` is a folder's inode and birth time. The time is 0 where none is kept."""
    inode, seconds, nanoseconds = map(int, re.split(r"[ .]", birth))
    identity = f"{inode} {seconds}.{nanoseconds}" if seconds else project
    return box.state / "projects" / sha256(f"{identity}\0")[:16]


def restore_vault(box, release="0.4"):
    """The vault gets the name that the release would give it for this project's folder."""
    unpack(box, release)
    old = vault_named_for(box, (box.home / "birth").read_text(), f"{OLD_HOME}/project")
    new = old.rename(vault_named_for(box, box.host("stat --format '%i %.9W' ."), box.project))
    for record in box.state.glob("keep/*/run.json"):
        record.write_text(record.read_text().replace(old.name, new.name))
