"""Damage to any path of the project is undone, and damage to any stored file is found."""

import os
import random

import pytest

from harness.work import history, saved_copy, state, used_project

DAMAGE = ["rm -rf {p}", "rm -rf {p}; echo junk >{p}", "rm -rf {p}; mkdir {p}; touch {p}/in",
          "rm -rf {p}; ln -s ~/outside {p}", "rm -rf {p}; mkfifo {p}",
          "if [ -f {p} ]; then printf junk | dd of={p} seek=1 bs=9 conv=notrunc;"
          "else chmod 500 {p}; fi"]


@pytest.fixture
def box(box, plain_installation):
    box.use(plain_installation)
    used_project(box)
    box.host("""rm -r .git/hooks/* node_modules; mkdir ~/outside
        head -c 1500000 /dev/urandom >a.big; git gc -q; git commit -qm loose""")
    return box


@pytest.mark.parametrize("half", [0, 1])
def test_damage_to_any_path_is_undone(box, half):
    chance = random.Random(os.environ.get("DBOX_TEST_SEEDS", 0))
    paths = sorted(path.relative_to(box.project) for path in box.project.rglob("*"))
    before = state(box)
    restore = saved_copy(box, box.project)
    for path in paths[half::2]:
        script = chance.choice(DAMAGE).format(p=path)
        last = history(box)[:1]
        box.script(script, "--set", "protect = nil")
        if history(box)[:1] != last:
            box.output("--undo")
        assert state(box) == before and not list((box.home / "outside").iterdir()), script
        restore()


def spoil(path, keeps_time):
    info = path.stat()
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    if keeps_time:
        os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


@pytest.mark.parametrize("harm", ["written to", "rotted", "deleted"])
def test_damaged_store_never_restores_a_wrong_byte(box, harm):
    before = state(box)
    box.script("rm -rf .git/objects * .env")
    wiped = state(box, git=False)
    restore = saved_copy(box, box.project, box.state)
    refusals = 0
    for path in sorted([*box.state.glob("projects/*/*"), *box.state.glob("stores/**/*")]):
        restore()
        if not path.is_file() or not path.stat().st_size:
            continue
        path.unlink() if harm == "deleted" else spoil(path, harm == "rotted")
        result = box.run("--undo")
        if result.status == 0:
            assert state(box) == before, path
        else:
            assert "damaged" in result.err or "no run to undo" in result.err, (path, result.err)
            assert state(box, git=False) == wiped, path
            refusals += 1
    assert refusals >= 3


@pytest.mark.parametrize("harm", ["written to", "deleted"])
def test_next_snapshot_heals_the_store(box, harm):
    before = state(box)
    box.script("true")
    for pack in box.state.glob("stores/**/*.pack"):
        pack.unlink() if harm == "deleted" else spoil(pack, False)
    box.script("rm -rf .git/objects * .env")
    box.output("--undo")
    assert state(box) == before


def test_rot_that_an_undo_has_found_is_healed_once_the_file_is_seen_again(box):
    content = (box.project / "a.big").read_bytes()
    box.script("rm a.big")
    spoil(max(box.state.glob("stores/*/blobs/*"), key=os.path.getsize), True)
    assert "damaged" in box.refusal("--undo") and not (box.project / "a.big").exists()
    (box.project / "copy.big").write_bytes(content)
    box.output("--undo")
    assert (box.project / "a.big").read_bytes() == content
