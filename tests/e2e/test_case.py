"""Guards on real file systems that ignore case."""

import contextlib
import subprocess

import pytest

from harness.box import write
from harness.guards import appending, assert_guarded, make_repository, reading, renaming
from harness.services import Service

MASKED = ("--set", 'mask = { ".env", "keys" }')


@contextlib.contextmanager
def project_on(box, make, mount):
    image = box.root / "disk"
    with open(image, "wb") as disk:
        disk.truncate(32 << 20)
    subprocess.run([*make, image], check=True, capture_output=True)
    subprocess.run(["mount", *mount, image, box.project], check=True, capture_output=True)
    try:
        make_repository(box)
        for name in (".env", "keys/a"):
            write(box.project / name, "secret\n")
        yield
    finally:
        subprocess.run(["umount", "--lazy", box.project], check=True)


@pytest.fixture
def by_inode(box, needs_root):
    """Tells the kernel that two spellings are one file, as VirtioFS does."""
    with project_on(box, ["mkntfs", "--quick", "--force"], ["-t", "lowntfs-3g", "-oignore_case"]):
        yield


@pytest.fixture
def by_path(box, needs_root):
    """Gives the kernel a new file for each spelling, as sshfs does."""
    with project_on(box, ["mkfs.exfat"], ["-t", "exfat-fuse", "-oloop"]):
        yield


def test_guards_hold_under_every_spelling(box, by_inode):
    attempts = [*reading(".env", ".ENV", ".eNv", "KEYS/a", "Keys/A"), "touch .GIT/hooks/new",
                "touch .git/HOOKS/new", *appending(".git/CONFIG", ".Git/cOnfig"), *renaming(".GIT")]
    assert_guarded(box, attempts, still=reading("FILE") + ["git commit --allow-empty -m inside"],
                   on=MASKED)


def test_name_with_too_many_spellings_stops_the_run(box, by_inode):
    write(box.project / "credentials.json", "secret\n")
    message = box.refusal("--set", 'mask = "credentials.json"', "shell", "true")
    assert "credentials.json" in message and "ignores case" in message


@pytest.mark.parametrize("guards", ['protect = nil; mask = "keys"', "mask = nil"])
def test_folder_that_another_spelling_opens_stops_the_run(box, by_path, guards):
    assert box.output("--set", "protect = nil", "shell", "cat", "KEYS/a") == "secret\n"
    assert "ignores case" in box.refusal("--set", guards, "shell", "echo", "ran")
    assert "ignores case" in box.refusal("--set", guards, "-u", Service(box).name)
