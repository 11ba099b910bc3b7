"""The rows of `make bench` for snapshots and workspaces."""

import itertools
import json
import os
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

from measure import D, await_quiet, in_turn, peak_memory, report, timed

SNAPSHOT = ["--set", "snapshot = true"]
QUIET = {"stderr": subprocess.DEVNULL}


def state():
    return Path(os.environ["XDG_STATE_HOME"], "dbox")


def enter_repository(files, is_recorded=True, has_ignored=False):
    """With `has_ignored`, every other file is an ignored one, beside its source."""
    folder = Path.cwd().parent / f"{files}-files{'-half-ignored' * has_ignored}"
    if not folder.exists():
        for number in range(files):
            kind = "o" if has_ignored and number % 2 else "c"
            path = folder / f"{number // 400}/{number // 20 % 20}/{number}.{kind}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"int f{number}(void);\n" * 60)
        (folder / ".gitignore").write_text("*.o\n")
        time.sleep(1)  # or git would take every file for just written, and read it again
        subprocess.run("git init -q; git add -A; git -c user.name=a -c user.email=a@b -c gc.auto=0 "
                       "commit -qm all; git repack -adq; sync", shell=True, check=True, cwd=folder)
    os.chdir(folder)
    if is_recorded:
        recorded_run()


def recorded_run():
    return timed([D, *SNAPSHOT, "t", "true"])


def git_status():
    return timed(["git", "status"])


def settle():
    """Waits until nothing of the last sample is left to remove or to write."""
    await_quiet()
    while list(state().glob("trash/*")):
        time.sleep(0.05)
    os.sync()


def forget():
    settle()
    for name in "projects", "stores":
        shutil.rmtree(state() / name, ignore_errors=True)
    os.sync()


def first_snapshot():
    """A recorded run takes two snapshots, of which the second finds nothing changed."""
    forget()
    return recorded_run() - timed([D, "t", "true"])


def new_workspace(name):
    return timed([D, "-w", name, "t", "true"]) - timed([D, "-w", name, "t", "true"])


def kilobytes(*paths):
    return int(subprocess.check_output(["du", "-skc", *paths]).split()[-2])


def snapshots():
    """A workspace's --diff takes one snapshot, and needs no container."""
    enter_repository(10_000)
    report("A cold run with an unchanged snapshot, 10,000 files", "without one", *in_turn(
        21, recorded_run, partial(timed, [D, "t", "true"]), between=await_quiet), 1.1)
    enter_repository(100_000, is_recorded=False)
    report("The first snapshot, 100,000 files", "`git status`",
           *in_turn(5, first_snapshot, git_status), 10)
    held, own = kilobytes(state() / "projects", state() / "stores"), kilobytes(".git")
    print(f"| State after it | {held / 1024:.1f} MB | `.git` | {own / 1024:.1f} MB "
          f"| {held / own:.2f} | 1.2, {'met' if held <= 1.2 * own else '**missed**'} |")
    timed([D, "-w", "same", "t", "true"])
    settle()
    report("An unchanged snapshot, 100,000 files", "`git status`",
           *in_turn(11, partial(timed, [D, "--diff", "same"]), git_status), 1.2)


def turns():
    """Each prompt follows an edit by the user, so that it has an entry to write."""
    timer = """import subprocess, sys, time
for line in sys.stdin:
    began = time.perf_counter()
    subprocess.run(["dbox-event", *line.split()])
    print(time.perf_counter() - began, flush=True)"""

    def send(words):
        print(words, file=run.stdin, flush=True)
        return float(run.stdout.readline())

    def prompt():
        send("done")
        Path("0/0/0.c").write_text(f"{time.time()}\n")
        return send("prompt go")

    for files in 10_000, 100_000:
        enter_repository(files)
        with subprocess.Popen([D, *SNAPSHOT, "t", "python3", "-c", timer], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
            held, status = in_turn(21, prompt, git_status)
        report(f"A prompt is held up, {files:,} files", "1.5 times `git status`, plus 20 ms",
               held, 1.5 * status + 0.02, 1)
        subprocess.run(["git", "checkout", "-q", "."], check=True)


def workspaces():
    enter_repository(100_000)
    trees, made, changed = itertools.count(), [], []

    def new():
        made.append(f"w{next(trees)}")
        return new_workspace(made[-1])

    def worktree():
        return timed(["git", "worktree", "add", "-q", f"../tree{next(trees)}"])

    def apply():
        changed.append(made.pop())
        edit = f"for file in $(ls {len(changed)}/0/* | head); do echo more >>$file; done"
        timed([D, "-w", changed[-1], "t", "sh", "-c", edit])
        settle()
        return timed([D, "--apply", changed[-1]], **QUIET)

    report("A new workspace, 100,000 files", "`git worktree add`",
           *in_turn(5, new, worktree, between=settle), 1)
    report("`--apply` of ten files", "`git status`", *in_turn(5, apply, git_status), 4)
    report("`--drop` returns", "`git status`", *in_turn(
        5, lambda: timed([D, "--drop", changed.pop()], **QUIET), git_status, between=settle), 2)


def scale():
    """How time and memory grow with the files, half of which are ignored."""
    numbers, times = itertools.count(), []
    for files in 10_000, 100_000:
        enter_repository(files, is_recorded=False, has_ignored=True)
        times.append(in_turn(3, first_snapshot, recorded_run,
                             lambda: new_workspace(f"w{next(numbers)}"), between=settle))
    for work, few, many in zip(["The first snapshot", "A recorded run", "A new workspace"], *times):
        report(f"{work}, 100,000 files, half of them ignored", "10,000 files", many, few, 12)
    forget()
    peak = max(peak_memory([D, *words]) for words in (
        [*SNAPSHOT, "t", "true"], ["-w", "big", "t", "sh", "-c", "echo >>0/0/0.c"],
        ["--apply", "big"], [*SNAPSHOT, "t", "sh", "-c", "rm -r [0-9]*"], ["--undo"]))
    print(f"| The most memory there, up to an undo of all files | {peak / 1e6:.0f} MB | | | "
          f"| 150 MB, {'met' if peak < 150e6 else '**missed**'} |")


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
