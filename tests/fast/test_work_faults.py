"""Work survives a kill, a full disk, a power cut or a save at any step of dbox's."""

import os
import random
import re
import shlex

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.process import Process
from harness.stored import restore_vault
from harness.waiting import eventually
from harness.work import LOG, files_of, in_workspace, saved_copy, state

EDITS = "echo more >>file; git commit -qam more; git rm -q gone; mkdir gone; echo in >gone/in"
# Each change to the disk ends in one of these calls, whichever of them this processor has.
CHANGES = ["?rename,?renameat", "renameat2", "?unlink,?unlinkat", "?mkdir,?mkdirat", "?rmdir",
           "?chmod,?fchmodat"]
FAULTS = {"killed": ("signal=KILL", CHANGES), "disk full": ("error=ENOSPC", ["write"]),
          "power cut": ("signal=KILL", ["fsync"])}
WRITES = "write,fsync,?rename,?renameat,renameat2"


@pytest.fixture
def box(box, plain_installation, request):
    """LeakSanitizer cannot run under strace."""
    box.use(plain_installation)
    if "migration" not in request.node.name:
        make_repository(box)
        box.host("echo gone >gone; git add gone; git commit -qm gone; rm .git/hooks/*")
    return box


def traced(box, *argv):
    """Starts a program under strace, whose options come first. Returns it and its log."""
    log = box.root / "strace"
    return box.launch(Process, ["strace", "-yqq", "-o", log, "-e", "signal=none", *argv]), log


def lose_unflushed(log):
    """Empties each file that was written and not flushed, as a power cut may."""
    unflushed = set()
    for line in log.splitlines():
        if found := re.search(r"\bwrite\(\d+<(/[^>]*)>", line):
            unflushed.add(found[1])
        elif found := re.search(r"\bfsync\(\d+<(/[^>]*)>\) += 0", line):
            unflushed.discard(found[1])
        elif found := re.search(r'\brename.*?"(/.*?)".*?"(/.*?)".*= 0', line):
            swap = {found[1]: found[2], found[2]: found[1] if "EXCHANGE" in line else ""}
            unflushed = {swap.get(path, path) for path in unflushed}
    for path in filter(os.path.isfile, unflushed):
        os.truncate(path, 0)


def interruptions(box, fault, *words):
    """Yields after each step at which `d` can be stopped, each time from the present state."""
    effect, steps = FAULTS[fault]
    restore = saved_copy(box, box.project, box.state)

    def trace(*options):
        restore()
        process, log = traced(box, *options, box.d, *words)
        process.finish()
        return log.read_text()

    for calls in steps:
        for number, line in enumerate(trace("-e", f"trace={calls}").splitlines(), 1):
            # What is wholly in the scratch folder is thrown away in any case.
            paths = re.findall(r'["<](/[^">]*)', line.replace(f"<{box.project}>", ""))
            if "= -1" in line or all(re.search("/scratch(?!/pack)|^/tmp/#", at) for at in paths):
                continue
            when = f"{number}+" if fault == "disk full" else number
            log = trace("-e", f"trace={calls},{WRITES}",
                        "-e", f"inject={calls}:{effect}:when={when}")
            if fault == "power cut":
                lose_unflushed(log)
            yield line


@pytest.mark.parametrize("fault", FAULTS)
def test_interrupted_undo_is_finished_by_the_same_command(box, fault):
    before = state(box)
    box.script(EDITS)
    steps = 0
    for steps, step in enumerate(interruptions(box, fault, "--undo"), 1):
        again = box.run("--undo")
        assert again.status == 0 or "no run to undo" in again.err, (step, again.err)
        assert state(box) == before, step
    assert steps > 5


@pytest.mark.parametrize("fault", FAULTS)
def test_interrupted_apply_is_finished_by_the_same_command(box, fault):
    in_workspace(box, EDITS)
    box.host("touch other; git add other; git commit -qm moved")
    steps = 0
    for steps, step in enumerate(interruptions(box, fault, "--apply", "w"), 1):
        again = box.run("--apply", "w")
        assert again.status == 0, (step, again.err)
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
    assert steps > 1


@pytest.mark.parametrize("fault", FAULTS)
def test_interrupted_migration_loses_nothing(box, fault):
    restore_vault(box)
    steps = 0
    for steps, step in enumerate(interruptions(box, fault, "--history"), 1):
        if steps % 3 == 1:
            assert box.host(f"d --undo; d --apply open; {LOG}; cat gone") == \
                "open applied first\n M notes\n?? untracked\ncontent\n", step
    assert steps > 5


def test_run_starts_only_once_its_snapshot_is_on_the_disk(box):
    write(box.project / "untracked", "only here")
    before = state(box)
    run, log = traced(box, "-f", "-e", f"trace={WRITES}", box.host_run, "shell",
                      "sh", "-c", "rm -rf * .git/objects; kill -9 $PPID")
    run.finish()
    lose_unflushed(log.read_text())
    box.output("--undo")
    assert state(box) == before


@pytest.mark.parametrize("save", [
    "sed -i s/^28$/saved/ list", "echo saved >>list", "echo saved >>gone", "echo saved >new",
    "echo saved >other; git add other"])
@pytest.mark.parametrize("words", ["--apply w", "--undo"])
def test_save_between_the_plan_and_the_write_survives(box, words, save):
    box.host("seq 30 >list; touch new; git add -A; git commit -qm list")
    edits = "sed -i s/^3$/three/ list; git rm -q gone; echo new >new; git commit -qam edits"
    in_workspace(box, edits) if "w" in words else box.script(edits)
    [vault] = box.state.glob("projects/*")
    command, _ = traced(box, "-e", "inject=renameat2:delay_enter=300ms:when=1",
                        box.d, *words.split())
    assert eventually(lambda: (vault / "writing").exists() and
                      '"is_unfinished":\ttrue' in box.host(f"cat {vault}/history.json || true"))
    box.host(save)
    result = command.finish()
    assert box.host("grep -l saved *").count("\n") == 1, result.err
    if "list" in save or "other" in save:
        assert result.status == 0 and ("three" in box.host("cat list")) == ("w" in words)
        assert "other" not in save or box.host("git status -s") == "A  other\n"
    else:
        assert result.status == 125 and "stay as they are" in result.err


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
