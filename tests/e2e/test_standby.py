"""Spare containers: when a run may have one, and when it may not."""

import json

import pytest

from harness.box import MAP_PROJECT, write
from harness.engine import BUSYBOX
from harness.spares import StandbyBox, another_user
from harness.waiting import eventually

# An argument of dbox-inside names its slot.
SLOT = "tr '\\0' '\\n' < /proc/1/cmdline | grep '^t-default'"
SPARE_LIMIT = 8


@pytest.fixture
def box(box, installation):
    with another_user(StandbyBox, box, installation) as user:
        user.tool({"mappings": f"{MAP_PROJECT}f:note:/note\nd:data:/data\n", "note": "old\n",
                   "config": f'IMAGE={BUSYBOX}\nMASK="*.key"\n'})
        yield user


def warm_up(box, *flags):
    box.output(*flags, "t", "true")
    assert eventually(box.spares)
    [spare] = box.settle()
    return spare


def test_each_run_gets_the_untouched_spare_and_its_own_exec_request(box):
    box.write({"t/pre-exec": "echo pre >> log", "t/post-exec": "echo post >> log",
               "t/tool.lua": 'env.KEY = secret { env = "KEY" }', "t/env": "WORD=first"})
    box.env["KEY"] = "first-secret"
    spare = warm_up(box)
    assert (box.project / "log").read_text() == "pre\npost\n"
    waiting = json.dumps(box.engine.inspect(box.containers()[0])) + "".join(
        path.read_text(errors="replace") for path in box.state.glob("runs/**/*") if path.is_file())
    assert "first-secret" not in waiting

    for word in ("second", "third"):
        box.write({"t/env": f"WORD={word}", "t/pre-exec": f"echo {word}"})
        script = f'{SLOT}; mkdir /tmp/used && echo "$WORD $KEY $FLAG $1"'
        printed = box.output("-e", f"FLAG={word}", "t", "sh", "-c", script, "-", word,
                             env={"KEY": word})
        assert printed.split() == [word, spare, word, word, word, word]
        assert eventually(box.spares)
        [spare] = box.settle()


def replace_by_rename(path):
    write(path.with_name("draft"), "new\n").rename(path)


def replace_directory(path):
    path.rename(path.with_name("old"))
    write(path / "new", "")


CHANGES = {
    "config": (lambda box: box.write({"config": "NETWORK=none"}), "ls /sys/class/net", "lo"),
    "image": (lambda box: box.write({"t/tool.lua": 'build.x = "echo new > /x"'}), "cat /x", "new"),
    "file": (lambda box: replace_by_rename(box.tree / "t/note"), "cat /note", "new"),
    "folder": (lambda box: replace_directory(box.tree / "t/data"), "ls /data", "new"),
    "mask": (lambda box: write(box.project / "a.key", "key"), "wc -c < a.key", "0"),
}


@pytest.mark.parametrize("change, script, expected", CHANGES.values(), ids=CHANGES)
def test_change_means_a_cold_start(box, change, script, expected):
    spare = warm_up(box)
    change(box)
    slot, result = box.sh(f"{SLOT}; {script}", "t").split()
    assert slot != spare and result == expected


def test_spare_gets_the_git_config_as_it_is_when_claimed(box):
    spare = warm_up(box)
    write(box.home / ".gitconfig", "[user]\nname = New")
    assert box.sh(f"{SLOT}; grep -o New ~/.gitconfig", "t").split() == [spare, "New"]


def test_other_directory_means_a_cold_start_but_a_terminal_does_not(box):
    spare = warm_up(box)
    below = write(box.project / "below/file", "").parent
    assert box.output("t", "ls", cwd=below) == "file\n"
    assert spare in box.spares()
    terminal = box.terminal("t", "sh", "-c", f"test -t 1 && {SLOT}")
    assert (terminal.finish(), terminal.transcript.strip()) == (0, spare)


def test_next_spare_starts_while_the_tool_runs(box):
    running = box.start("t", "sh", "-c", "echo ready; cat")
    running.expect_line("ready")
    [spare] = eventually(box.spares)
    running.finish()
    assert box.sh(SLOT, "t").strip() == spare


def test_no_spare_starts_while_a_tool_could_swap_its_source(box):
    (box.project / "deep/source").mkdir(parents=True)
    box.write({"t/mappings": f"{MAP_PROJECT}d:{{cwd}}/deep/source:/other\n"})
    running = box.start("t", "sh", "-c", "sleep 2; echo ready; cat")
    running.expect_line("ready")
    assert not box.spares()
    running.finish()
    assert eventually(box.spares)


def test_spare_that_waited_through_a_long_run_is_renewed(box):
    running = box.start("--set", 'standby = "40s"', "t", "sh", "-c", "sleep 6; echo ready; cat")
    running.expect_line("ready")
    early = eventually(box.spares)
    running.finish()
    assert eventually(lambda: box.spares() - early) and len(box.settle()) == 1


def test_runs_at_once_never_share_a_container(box):
    spare = warm_up(box)
    runs = [box.start("t", "sh", "-c", SLOT) for _ in range(6)]
    slots = [run.finish().out.strip() for run in runs]
    assert len(set(slots)) == len(runs) and spare in slots
    assert len(box.settle()) == 1


@pytest.mark.parametrize("end", ["kill", "remove"])
def test_spare_that_has_died_means_a_cold_start(box, end):
    warm_up(box)
    [container] = box.containers()
    if end == "kill":
        box.engine.call("POST", f"/containers/{container['Id']}/kill")
    else:
        box.engine.remove(container)
    result = box.run("t", "cat", data=b"whole")
    assert (result.status, result.out, result.err) == (0, "whole", "")


def test_spare_ends_by_itself(box):
    box.output("--set", 'standby = "3s"', "t", "true")
    [spare] = eventually(box.spares)
    assert eventually(lambda: any(spare in c["Names"][0] for c in box.containers()))
    assert eventually(lambda: not box.containers())
    assert box.output("-l") == ""
    box.output("--set", "standby = nil", "t", "true")
    assert eventually(lambda: not list(box.state.glob("runs/*")))


def test_spares_are_capped_listed_and_pruned(box):
    for number in range(SPARE_LIMIT + 1):
        before = box.spares()
        box.output("t", "true", cwd=write(box.project / f"{number}/file", "").parent)
        assert eventually(lambda: box.spares() - before)
    assert len(box.settle()) == SPARE_LIMIT
    listing = box.output("-l")
    assert listing.count("spare") == SPARE_LIMIT and f"d t in ~/project/{SPARE_LIMIT}" in listing
    box.output("--prune")
    assert not box.containers() and not list(box.state.glob("runs/*"))


def test_nothing_of_a_run_can_write_once_d_returns(box):
    warm_up(box)
    scribble = "trap '' TERM HUP; while :; do echo more >> scribbles; done"
    box.output("t", "sh", "-c", 'setsid sh -c "$1" & until [ -s scribbles ]; do :; done',
               "-", scribble)
    size = (box.project / "scribbles").stat().st_size
    box.settle()
    assert (box.project / "scribbles").stat().st_size == size


def test_run_in_a_spare_does_not_load_libcurl(box):
    warm_up(box)
    running = box.start("t", "sh", "-c", "echo ready; cat")
    running.expect_line("ready")
    with open(f"/proc/{running.pid}/maps") as maps:
        assert "libcurl" not in maps.read()
    assert running.finish().status == 0
