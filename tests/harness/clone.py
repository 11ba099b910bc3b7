"""A user's own clone of this checkout."""

import os
import shutil
import subprocess

from .process import Process


def git(*args, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run(["git", *identity, *args], cwd=cwd, check=True, capture_output=True,
                   env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"})


def clone_of(checkout, folder):
    """Clones the files as they are now, committed or not, through a URL that is then gone.

    Compiling everything takes too long, so all objects but one are brought along. They and the
    sources keep their times, so make still rebuilds whatever is stale.
    """
    origin = folder.with_name("origin")
    shutil.copytree(checkout, origin, symlinks=True, ignore=lambda parent, _: (
        [".git", "build"] if parent == str(checkout) else []))
    git("init", cwd=origin)
    git("add", ".", cwd=origin)
    git("commit", "-m", "Everything", cwd=origin)
    git("clone", origin.as_uri(), folder, cwd=origin)
    for source in (folder / "Makefile", *folder.glob("src/**/*.[ch]")):
        shutil.copystat(origin / source.relative_to(folder), source)
    shutil.rmtree(origin)
    shutil.copytree(checkout / "build/release", folder / "build/release",
                    ignore=shutil.ignore_patterns("main.o"))
    shutil.copytree(checkout / "build/inside", folder / "build/inside")
    return folder


def run(box, *argv, env=None, **options):
    """Runs a program on the host as the box's user, with temporary files kept in the box."""
    env = {"TMPDIR": box.root, **(env or {})}
    return box.launch(Process, argv, env=env, **options).finish()


def succeed(box, *argv, **options):
    result = run(box, *argv, **options)
    assert result.status == 0, result.err
    return result


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if path.is_symlink() or not path.is_dir()}


def assert_does_its_job(box, d):
    """Needs the Lua modules, the shipped tools, the Dockerfile, images/, exec.sh and sandbox/."""
    box.d = d
    box.write({"shell/tool.lua": 'assert(require "dbox")\nenv.WORD = "installed"\n'})
    box.sh('echo "$WORD $(whoami)" > made')
    assert (box.project / "made").read_text() == "installed devuser\n"
    assert box.output("--check") == "all tools: no errors\n"
