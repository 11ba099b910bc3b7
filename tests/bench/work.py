"""The rows of `make bench` for snapshots and workspaces."""

import itertools
import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path

from measure import D, await_quiet, in_turn, report, timed

SNAPSHOT = ["--set", "snapshot = true"]
QUIET = {"stderr": subprocess.DEVNULL}


def enter_repository(files, is_recorded=True):
    folder = Path.cwd().parent / f"{files}-files"
    if not folder.exists():
        for number in range(files):
            path = folder / f"{number // 400}/{number // 20 % 20}/{number}.c"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"int f{number}(void);\n" * 60)
        time.sleep(1)  # or git would take every file for just written, and read it again
        subprocess.run("git init -q; git add -A; git -c user.name=a -c user.email=a@b -c gc.auto=0 "
                       "commit -qm all; git repack -adq; sync", shell=True, check=True, cwd=folder)
    os.chdir(folder)
    if is_recorded:
        timed([D, *SNAPSHOT, "t", "true"])


def snapshots():
    """A workspace's --diff takes one snapshot, and needs no container."""
    times = {}
    for files in 10_000, 100_000:
        enter_repository(files)
        if files == 10_000:
            report("A cold run with an unchanged snapshot, 10,000 files", "without one", *in_turn(
                21, partial(timed, [D, *SNAPSHOT, "t", "true"]), partial(timed, [D, "t", "true"]),
                between=await_quiet), 1.1)
        timed([D, "-w", "same", "t", "true"])
        times[files], status = in_turn(7, partial(timed, [D, "--diff", "same"]),
                                       partial(timed, ["git", "status"]))
    report("An unchanged snapshot, 100,000 files", "`git status`", times[100_000], status, 2)
    report("The same", "10,000 files", times[100_000], times[10_000], 12)


def workspaces():
    enter_repository(10_000)
    numbers = itertools.count()

    def new():
        name = f"w{next(numbers)}"
        return timed([D, "-w", name, "t", "true"]) - timed([D, "-w", name, "t", "true"])

    def worktree():
        return timed(["git", "worktree", "add", "-q", f"../tree{next(numbers)}"])

    report("A new workspace, 10,000 files", "`git worktree add`",
           *in_turn(5, new, worktree, between=os.sync), 1.5)
    edit = "for file in 0/0/?.c; do echo more >>$file; done"
    timed([D, "-w", "w0", "t", "sh", "-c", edit])
    timed(["sh", "-c", edit])
    ours, git, cold = in_turn(11, partial(timed, [D, "--diff", "w0"]),
                              partial(timed, ["git", "diff"]),
                              partial(timed, [D, "t", "true"]), between=await_quiet)
    report("`--diff` of ten files", "3 `git diff` and a cold run", ours, 3 * git + cold, 1)


def fleet():
    enter_repository(1000)
    script = 'until [ -e /data/go ]; do sleep 1; done; echo $DBOX_WORKSPACE | tee $DBOX_WORKSPACE'
    names = [f"run{number}" for number in range(30)]
    starts = [subprocess.Popen([D, "-b", "-w", name, "t", "sh", "-c", script],
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
              for name in names]
    assert [start.wait() for start in starts] == [0] * 30
    assert len(json.loads(subprocess.check_output([D, "--ps", "--json"]))["runs"]) == 30
    medians = in_turn(11, partial(timed, [D, "--ps"]), partial(timed, ["docker", "ps"]))
    Path(os.environ["DBOX_HOME"], "t/data/go").touch()
    for name in names:
        assert subprocess.check_output([D, "-a", name], text=True) == f"{name}\n"
        timed([D, "--apply", name], **QUIET)
        assert Path(name).read_text() == f"{name}\n"
    report("`--ps` with 30 runs of `-b -w`, all with right results", "`docker ps`", *medians, 5)
