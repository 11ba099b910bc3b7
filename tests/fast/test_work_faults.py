"""Work survives a kill or a full disk at any step, and random edits come through whole."""

import random
import shlex
import shutil

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.process import Process
from harness.work import files_of, in_workspace, state

EDITS = "echo more >>file; git commit -qam more; git rm -q gone; mkdir gone; echo in >gone/in"
# Each change to the disk ends in one of these calls, whichever of them this processor has.
STEPS = ["?rename,?renameat,?renameat2", "?unlink,?unlinkat", "?mkdir,?mkdirat", "?rmdir", "write",
         "?chmod,?fchmodat"]
FAULTS = {"killed": ("signal=KILL", STEPS[:4] + STEPS[5:]),
          "disk full": ("error=ENOSPC", STEPS[4:5])}


@pytest.fixture
def box(plain_box):
    """LeakSanitizer cannot run under strace."""
    make_repository(plain_box)
    plain_box.write({"global.lua": "snapshot = true"})
    plain_box.host("echo gone >gone; git add gone; git commit -qm gone; rm .git/hooks/*")
    return plain_box


def interruptions(box, fault, *words):
    """Yields after each step at which `d` can be stopped, each time from the present state."""
    effect, steps = FAULTS[fault]
    saved = {folder: shutil.copytree(folder, box.root / f"saved-{folder.name}", symlinks=True)
             for folder in (box.project, box.state)}

    def trace(*options):
        box.host("find . -mindepth 1 -delete")  # the folder itself stands for the project
        shutil.rmtree(box.state)
        for folder, copy in saved.items():
            shutil.copytree(copy, folder, symlinks=True, dirs_exist_ok=True)
        log = box.root / "strace"
        box.launch(Process, ["strace", "-yqq", "-o", log, "-e", "signal=none", *options, box.d,
                             *words]).finish()
        return log.read_text().splitlines()

    for calls in steps:
        for number, line in enumerate(trace("-e", f"trace={calls}"), 1):
            # What is wholly in the scratch folder is thrown away in any case.
            if "/scratch" in line and "/scratch/blob" not in line or "= -1" in line:
                continue
            when = f"{number}+" if fault == "disk full" else number
            trace("-e", f"trace={calls}", "-e", f"inject={calls}:{effect}:when={when}")
            yield line


@pytest.mark.parametrize("fault", FAULTS)
def test_interrupted_undo_is_finished_by_the_same_command(box, fault):
    before = state(box)
    box.script(EDITS)
    steps = 0
    for steps, step in enumerate(interruptions(box, fault, "--undo"), 1):
        again = box.run("--undo")
        assert (again.status == 0 or "no run to undo" in again.err) and state(box) == before, step
    assert steps > 5


@pytest.mark.parametrize("fault", FAULTS)
def test_interrupted_apply_is_finished_by_the_same_command(box, fault):
    in_workspace(box, EDITS)
    box.host("touch other; git add other; git commit -qm moved")
    steps = 0
    for steps, step in enumerate(interruptions(box, fault, "--apply", "w"), 1):
        box.output("--apply", "w")
        assert box.host("git log --format=%s | xargs; git status -s -uall; cat file gone/in") == \
            "more moved gone first\n D gone\n?? gone/in\ncontent\nmore\nin\n", step
    assert steps > 5


@pytest.mark.parametrize("fault", FAULTS)
def test_interrupted_snapshot_leaves_nothing_wrong(box, fault):
    """--diff takes one just as a run does, and needs no container."""
    in_workspace(box, "true")
    files = files_of(box)
    for name in "a", "b/c", "file":
        write(files / name, name)
    steps = 0
    for steps, step in enumerate(interruptions(box, fault, "--diff", "w", "--quiet", "none"), 1):
        assert box.output("--diff", "w", "--name-only") == "a\nb/c\nfile\n", step
    assert steps > 5


def random_edits(seed):
    chance = random.Random(seed)
    paths = ["file", "gone", "a", "a/b", "a/b/c", "a/d e", "é", "x\ny", "-f"]
    kinds = ["seq {n} >>{p}", "rm -rf {p}; mkdir -p {p}; echo {n} >{p}/{n}", "mv {p} {q}",
             "rm -rf {p}", "rm -rf {p}; echo {n} >{p}", "[ -f {p} -a ! -L {p} ] && chmod {m} {p}",
             "rm -rf {p}; ln -s /none/{n} {p}", "git add -A; git commit -qm {n}",
             "git add {p}; git commit -qm {n}"]
    return "\n".join(
        "(%s) >/dev/null 2>&1 || true" % chance.choice(kinds).format(
            n=number, m=chance.choice([600, 644, 755]),
            p=shlex.quote("./" + chance.choice(paths)), q=shlex.quote("./" + chance.choice(paths)))
        for number in range(40))


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_apply_as_if_made_in_place_and_undo_to_what_was(box, seed):
    box.env.update(dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-02T03:04:05"))
    before, script = state(box), random_edits(seed)
    box.script(script)
    in_place = state(box)
    box.output("--undo")
    assert state(box) == before != in_place
    in_workspace(box, script)
    box.output("--apply", "w")
    assert state(box) == in_place
