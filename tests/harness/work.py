"""Projects to undo and to apply into, and their state as a user would see it."""

import json

from .box import write
from .guards import make_repository
from .twins import tree_of

GIT_STATE = """git for-each-ref --format='%(refname) %(objectname)' | grep -v refs/dbox/ || true
    git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files --stage; git stash list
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
    box.write({"global.lua": "snapshot = true"})
    box.host(USED)
    return box.project


def state(box, git=True):
    """Less what a snapshot leaves out."""
    tree = {path: facts for path, facts in tree_of(box.project).items()
            if not path.startswith("node_modules") and not path.endswith(".big")}
    return tree, git and box.host(GIT_STATE)


def listing(box, kind="runs", **options):
    return json.loads(box.output("--ps", "--json", **options))[kind]


def in_workspace(box, script, name="w", **options):
    return box.script(script, "-w", name, **options)


def files_of(box, name="w"):
    return box.root / next(w["files"] for w in listing(box, "workspaces") if w["name"] == name)


def write_lua(box, text):
    write(box.tree / "global.local.lua", text)
