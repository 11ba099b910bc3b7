"""The mounts that dbox plans for `protect` and `mask`. tests/e2e shows that such mounts hold."""

import json
from pathlib import Path

import pytest

from harness.box import write
from harness.configs import repl
from harness.guards import make_repository, write_files

GIT_GUARDS = {".": "writable", ".git": "writable", ".git/hooks": "read-only",
              ".git/config": "read-only copy"}


def planned(box, *flags, below=None, **options):
    """{target: what it shows} for the mounts in the project, or below another target."""
    below = below or box.project
    request = json.loads(repl(box, "request()\n", *flags, "shell", **options))
    return {str(Path(mount["Target"]).relative_to(below)): describe(box, mount)
            for mount in request["HostConfig"]["Mounts"]
            if Path(mount["Target"]).is_relative_to(below)}


def describe(box, mount):
    """A mask or a copy has its source in the run's slot, where the name tells them apart."""
    source = Path(mount["Source"])
    access = "read-only" if mount["ReadOnly"] else "writable"
    if not source.is_relative_to(box.state / "runs"):
        return access
    kind = {"copy": "copy", "file": "empty file", "dir": "empty folder"}[source.name.split("-")[0]]
    return f"{access} {kind}"


def problem(box, *flags):
    result = box.run("--repl", *flags, "shell", data=b"request()\n")
    assert result.status != 0 and result.out == ""
    return result.err


def test_plain_folder_has_one_mount_and_planning_creates_nothing(box):
    before = box.snapshot()
    assert planned(box, "--set", 'mask = "absent"') == {".": "writable"}
    assert box.snapshot() == before


def test_gits_hooks_and_config_are_guarded_until_the_user_lifts_that(box):
    make_repository(box)
    assert planned(box) == GIT_GUARDS
    assert planned(box, "--set", 'protect[".git/config"] = nil') == \
        {".": "writable", ".git": "writable", ".git/hooks": "read-only"}
    assert planned(box, "--set", "protect = nil") == {".": "writable"}


def test_every_parent_of_a_guarded_path_is_a_mount_so_that_it_cannot_be_renamed(box):
    write_files(box.project, "a/b/file", "c/key")
    assert planned(box, "--set", 'protect = "a/b/file"; mask = "c/key"') == {
        ".": "writable", "a": "writable", "a/b": "writable", "a/b/file": "read-only",
        "c": "writable", "c/key": "read-only empty file"}


def test_masked_folder_hides_the_guards_and_mounts_inside_it(box):
    write_files(box.project, "secrets/key", "secrets/inner/file")
    assert planned(box, "-m", box.project / "secrets/inner",
                   "--set", 'protect = "secrets/key"; mask = "secrets"') == \
        {".": "writable", "secrets": "read-only empty folder"}


@pytest.mark.parametrize("pattern, masked", [
    ("*.pem", {"a.pem"}), ("*/*.pem", {"x/.b.pem"}),
    ("**/*.pem", {"a.pem", "x/.b.pem", "x/y/c.pem"})])
def test_pattern_masks_what_it_matches(box, pattern, masked):
    write_files(box.project, "a.pem", "x/.b.pem", "x/y/c.pem", "x/open")
    mounts = planned(box, "--set", f'mask = "{pattern}"')
    assert {target for target, shown in mounts.items() if shown != "writable"} == masked


def test_mask_covers_the_file_that_a_symlink_leads_to(box):
    write_files(box.project, "dev.env")
    (box.project / ".env").symlink_to("dev.env")
    assert planned(box, "--set", 'mask = ".env"') == \
        {".": "writable", "dev.env": "read-only empty file"}


def test_guards_hold_under_a_second_mount_and_a_read_only_one_needs_only_masks(box):
    write_files(box.project, ".env", "Makefile")
    guards = ("--set", 'mask = ".env"; protect = "Makefile"')
    assert planned(box, *guards, "-m", "d:{cwd}:/again", below="/again") == \
        {".": "writable", ".env": "read-only empty file", "Makefile": "read-only"}
    assert planned(box, *guards, "-m", "d:{cwd}:/again:ro", below="/again") == \
        {".": "read-only", ".env": "read-only empty file"}


def test_hooks_folder_that_gits_config_names_is_guarded(box):
    make_repository(box)
    write_files(box.project, ".husky/pre-commit")
    box.host("git config core.hooksPath .husky")
    assert planned(box) == {**GIT_GUARDS, ".husky": "read-only"}


def test_protected_symlink_that_a_run_could_replace_stops_the_plan(box):
    write_files(box.project, "real")
    (box.project / "Makefile").symlink_to("real")
    assert "could replace the symlink" in problem(box, "--set", 'protect = "Makefile"')


def test_dboxs_state_is_masked_when_the_home_is_mounted(box):
    private = ["approvals", "quarantine", "keep", "projects", "runs", "services", "stores", "trash"]
    for name in private:
        write(box.state / name / "file", "")
    mounts = planned(box, "-m", "d:~:/host", below="/host/.local/state/dbox")
    assert mounts == {".": "writable", **dict.fromkeys(private, "read-only empty folder")}
