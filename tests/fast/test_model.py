"""Random runs, edits, undos and applies lose nothing, on each kind of repository.

DBOX_TEST_SEEDS=N tries N seeds for each kind instead of one.
"""

import os
import random
import re
import sys

import pytest

from harness.process import Process
from harness.work import KINDS, files_of, history, in_workspace, listing, project_of_kind, state

SEEDS = range(int(os.environ.get("DBOX_TEST_SEEDS", 1)))
TOKEN = re.compile(r"token\d+x")
PATHS = ["file", "a/list", "a/new", "a/d/e", "n1", "local"]
EDITS = ["echo {t} >>{p}", "echo {t} >>{p}", "sed -i '{n}i {t}' a/list", "rm -rf {p}",
         "rm -rf {p}; mkdir -p {p}; echo {t} >{p}/in", "mv {p} {q}", "chmod +x {p}",
         "git add -A", "git add -A; git commit -qm {t}", "git add -A; git commit -qm {t}",
         "git stash -q", "git stash pop -q", "git branch b{n}", "git switch -qc s{n}",
         "git reset -q --hard HEAD~", "git clean -qfdx", "git gc -q --prune=now"]

# Saves in both ways that editors do, and commits. It prints each token once that is saved.
# An apply fits only in the longer pauses, so some go through and some do not.
SAVER = """
import itertools, os, subprocess, sys, time
pauses = itertools.cycle([0.01] * 40 + [0.1] * 4 + [0.4, 1.5])
for number in itertools.count(1000):
    if os.path.exists(sys.argv[1]):
        break
    line = f"token{number}x\\n"
    if number % 2:
        with open("a/list", "a") as file:
            file.write(line)
    else:
        with open("file") as file:
            text = file.read()
        with open(sys.argv[1] + ".new", "w") as file:
            file.write(text + line)
        os.rename(sys.argv[1] + ".new", "file")
    print(line, end="", flush=True)
    if number % 8 == 0:
        subprocess.run(["git", "commit", "-qam", "saved"], capture_output=True)
    time.sleep(next(pauses))
"""


def tokens_in(folder):
    return {token for path in folder.rglob("*") if ".git" not in path.parts and path.is_file()
            for token in TOKEN.findall(path.read_text(errors="replace"))}


class Model:
    """After each command, what has left the project must be in the history, and must come back."""

    def __init__(self, box, seed):
        self.box, self.chance = box, random.Random(seed)
        self.numbers = iter(range(1000))
        self.log = []
        self.ever_in_project = set()

    def edits(self):
        chance = self.chance
        lines = [chance.choice(EDITS).format(t=f"token{next(self.numbers)}x",
                                             n=chance.randrange(1, 30), p=chance.choice(PATHS),
                                             q=chance.choice(PATHS)) for _ in range(4)]
        self.log.append(lines)
        return "\n".join(f"({line}) >/dev/null 2>&1 || true" for line in lines)

    def check_change(self, act):
        """`act` returns whether it went through. A refusal must change nothing."""
        box = self.box
        before, tokens, last = state(box), tokens_in(box.project), history(box)[:1]
        is_done, after = act(), state(box)
        assert not re.search("^(error|missing|broken|fatal)", after[1], re.M), self.log
        self.ever_in_project |= tokens | tokens_in(box.project)
        if not is_done or after == before:
            assert after == before, self.log
            return
        entry = history(box)[0]
        assert [entry["number"]] != [old["number"] for old in last], self.log
        shown = set(TOKEN.findall(box.output("--diff", f"@{entry['number']}")))
        assert tokens - tokens_in(box.project) <= shown, self.log
        if self.chance.random() < 0.6:
            box.output("--undo", f"@{entry['number']}")
            assert state(box) == before, self.log
            box.output("--undo", f"@{entry['number'] + 1}")
            assert state(box) == after, self.log

    def command(self, *words):
        self.log.append(words)
        result = self.box.run(*words)
        assert result.status == 0 or re.search(
            "nothing was|no run to|no workspace|undone already|has no @|not applied|in progress",
            result.err), (result.err, self.log)
        return result.status == 0

    def drop(self):
        if listing(self.box, "workspaces"):
            tokens = tokens_in(files_of(self.box))
            if self.command("--drop", "w"):
                assert tokens <= self.ever_in_project | tokens_in(self.box.project), self.log

    def step(self):
        box, chance = self.box, self.chance
        what = chance.choice(["run"] * 3 + ["user"] * 2 + ["work"] * 3 + ["--apply"] * 2 +
                             ["--undo"] * 2 + ["--redo", "entry", "drop"])
        self.log.append(what)
        if what == "run":
            self.check_change(lambda: box.script(self.edits()) == "")
        elif what == "user":
            self.ever_in_project |= tokens_in(box.project)
            box.host(self.edits())
        elif what == "work":
            self.ever_in_project |= tokens_in(box.project)
            in_workspace(box, self.edits())
        elif what == "drop":
            self.drop()
        else:
            words = {"--apply": ["--apply", "w"], "entry": ["--undo", f"@{chance.randrange(1, 6)}"]}
            force = ["--force"] * (what != "--apply" and chance.random() < 0.4)
            self.check_change(lambda: self.command(*words.get(what, [what]), *force))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_history_loses_nothing(plain_box, kind, seed):
    project_of_kind(plain_box, kind)
    plain_box.host("echo local >>$(git rev-parse --git-path info/exclude)")
    model = Model(plain_box, f"{kind} {seed}")
    for _ in range(12):
        model.step()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["plain", "reftable"])
def test_nothing_is_lost_while_the_user_saves_and_commits(plain_box, kind, seed):
    box, chance = plain_box, random.Random(seed)
    project_of_kind(box, kind)
    stop = box.root / "stop"
    saver = box.launch(Process, [sys.executable, "-c", SAVER, stop])
    done = 0
    for number in range(30):
        if number >= 6 and done:
            break
        edit = f"sed -i '{chance.randrange(1, 25)}i edit' a/list; echo {number} >a/{number}"
        in_workspace(box, f"git fsck --no-dangling 2>&1; {edit}; git add a/{number}; "
                     f"git commit -qm w a/{number}",
                     f"w{number}")
        for words in ["--apply", f"w{number}"], ["--undo"], ["--redo"]:
            result = box.run(*words)
            assert re.search("applied|undid|redid|nothing was|not finished|no run to", result.err)
            done += result.status == 0
    stop.touch()
    saved = set(saver.finish().out.split())
    assert done > 0 and len(saved) > 20 and saved - tokens_in(box.project) == set()
    assert box.host("git fsck --no-dangling 2>&1") == ""
