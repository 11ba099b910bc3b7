"""Folders of dependencies, laid out as the package managers do."""

import json

from .box import write
from .guards import make_repository

IGNORED = "node_modules\n.venv\ntarget\n"


def make_project(box, manifest=None):
    make_repository(box)
    write(box.project / ".gitignore", IGNORED)
    write(box.project / "package.json", json.dumps(manifest or {}))
    box.host("git add -A; git commit -qm project")


def add_package(folder, name, **manifest):
    write(folder / "node_modules" / name / "package.json", json.dumps({"name": name, **manifest}))


def add_macs_package(folder):
    add_package(folder, "@esbuild/darwin-arm64", os=["darwin"], cpu=["arm64"])


def add_venv(folder, home="/opt/homebrew/opt/python@3.12/bin", version="3.12.4"):
    write(folder / "pyvenv.cfg", f"home = {home}\nversion = {version}\n")
