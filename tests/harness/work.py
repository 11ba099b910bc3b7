"""Projects to undo and to apply into, and their state as a user would see it."""

import json
import os
import shutil

from .box import write
from .guards import IDENTITY, make_repository
from .twins import tree_of

GIT_STATE = """git for-each-ref --format='%(refname) %(objectname)' | grep -v refs/dbox/ || true
    git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files -v --stage; git stash list
    git status --porcelain; git fsck --no-dangling --no-progress 2>&1 | grep -v ^notice || true"""

LOG = "git log --format=%s | xargs; git status --porcelain"
COMMIT = "sed -i s/^3$/three/ src/list; git commit -qm three src/list"

USED = r"""
mkdir -p src/deep empty node_modules; seq 30 >src/list; echo deep >src/deep/file; echo gone >gone
printf '\0\1' >binary; echo '#!/bin/sh' >run; chmod 755 run; ln -s src/list link
printf '.env\nnode_modules/\n*.big\n' >.gitignore; echo KEY=1 >.env; chmod 600 .env
echo large >node_modules/module; truncate -s 2M a.big
git add -A; git commit -qm second; git tag -m v1 v1; git branch topic; git pack-refs --all
echo stashed >>file; git stash -q; echo staged >>gone; git add gone; echo unstaged >>src/deep/file
echo untracked >untracked
"""


def used_project(box):
    """With every kind of file, and of work in progress."""
    make_repository(box)
    box.host(USED)
    return box.project


def state(box, git=True):
    """Less what a snapshot leaves out."""
    tree = {path: facts for path, facts in tree_of(box.project).items()
            if not path.startswith("node_modules")}
    return tree, git and box.host(GIT_STATE)


def history(box, *words, **options):
    return json.loads(box.output("--history", *words, "--json", **options))["entries"]


def stored_bytes(box):
    """What the snapshots take on the disk, without what shares its bytes with another file."""
    files = [path.stat() for path in (box.state / "stores").rglob("*")
             if path.is_file() and path.parent.name != "links"]
    return sum(file.st_size for file in files if file.st_nlink == 1)


def edit_record(path, edit):
    """A record without its checksum is taken as it is."""
    record = json.loads(path.read_text())
    del record["checksum"]
    edit(record)
    path.write_text(json.dumps(record))


def make_old(box, days):
    """Lets that many days pass for the project's history."""
    [path] = box.state.glob("projects/*/history.json")

    def age(record):
        for entry in record["entries"]:
            entry["started"] -= days * 86400

    edit_record(path, age)
    os.utime(path.with_name("stamps"), (1, path.stat().st_mtime - days * 86400))


ORIGIN = """git init -q -b main ~/origin; cd ~/origin; git config uploadpack.allowFilter true
mkdir a b; seq 30 >a/list; echo b >b/file; echo content >file; git add -A; git commit -qm first
echo more >>b/file; git commit -qam second; cd - >/dev/null; """

# Every kind of repository that git makes. Each has the files a/list and file.
KINDS = {
    "plain": "git clone -q ~/origin .",
    "packed": "git clone -q file://$HOME/origin .; git pack-refs --all",
    "reftable": "git clone -q --ref-format=reftable ~/origin .",
    "sha256": "git init -q -b main --object-format=sha256; cp -r ~/origin/* .; git add -A;"
              "git commit -qm first",
    "sparse": "git clone -q ~/origin .; git sparse-checkout set --sparse-index a",
    "split": "git clone -q -c core.splitIndex=true ~/origin .; git update-index --split-index",
    "shallow": "git clone -q --depth 1 file://$HOME/origin .",
    "partial": "git clone -q --filter=blob:none file://$HOME/origin .",
    "linked": "git -C ~/origin worktree add -q -b linked $PWD",
    "submodules": "git clone -q ~/origin .; git submodule -q add ~/origin lib; git commit -qm lib",
    "lfs": "git lfs install >/dev/null; git clone -q ~/origin .; git lfs track 'n*' >/dev/null;"
           "echo large >n0; git add -A; git commit -qm lfs",
}


def project_of_kind(box, kind):
    write(box.home / ".gitconfig", IDENTITY)
    if kind == "reftable":
        box.env["PATH"] = f"{os.environ['DBOX_TEST_NEW_GIT']}/bin:{box.env['PATH']}"
    box.host(ORIGIN + KINDS[kind])
    return box.project


def saved_copy(box, *folders):
    """Returns a function that puts those folders back as they are now. The folders themselves stay,
    since a vault is named for its project's inode."""
    copies = {folder: shutil.copytree(folder, box.root / f"saved-{folder.name}", symlinks=True)
              for folder in folders}

    def restore():
        for folder, copy in copies.items():
            for path in folder.iterdir():
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            shutil.copytree(copy, folder, symlinks=True, dirs_exist_ok=True)

    return restore


def listing(box, kind="runs", **options):
    return json.loads(box.output("--ps", "--json", **options))[kind]


def in_workspace(box, script, name="w", **options):
    return box.script(script, "-w", name, **options)


def files_of(box, name="w"):
    return box.root / next(w["files"] for w in listing(box, "workspaces") if w["name"] == name)


def write_lua(box, text):
    write(box.tree / "global.local.lua", text)
