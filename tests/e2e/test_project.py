"""A project's .dbox.lua: nothing of it runs unapproved, and approval has limits."""

import os

import pytest

from harness.box import write
from harness.guards import make_repository, write_files

SHOW = ("--show", "--json", "t")


@pytest.fixture(autouse=True)
def tool(box):
    box.tool()


def allow(box, text):
    write(box.project / ".dbox.lua", text)
    return box.output("--allow")


def test_file_stops_the_run_until_it_is_allowed_and_again_when_it_changes(box):
    make_repository(box)
    below = box.project / "a/b"
    below.mkdir(parents=True)
    file = write(box.project / ".dbox.lua", 'print("evaluated")\nenv.A = "one"\n')
    for args in (("t", "true"), SHOW):
        message = box.refusal(*args, cwd=below)
        assert "is not allowed yet" in message and "d --allow" in message
        assert "evaluated" not in message
    for args in (("--check",), ("--tools",), ("--repl", "t")):
        result = box.run(*args, data=b"")
        assert "evaluated" not in result.out + result.err
    assert box.output("--allow", cwd=below) == file.read_text()
    result = box.run("t", "printenv", "A", cwd=below)
    assert result.out == "one\n" and "evaluated" in result.err

    file.write_text(file.read_text().replace("one", "two"))
    assert "has changed since you allowed it" in box.refusal("t", "true")
    assert box.output("--allow").splitlines()[-2:] == ['-env.A = "one"', '+env.A = "two"']
    assert "two" in box.output(*SHOW)


def test_approvals_and_other_runs_stay_hidden_even_with_the_home_mounted(box):
    allow(box, "env.A = 1")
    assert list(box.state.glob("approvals/*"))
    write_files(box.state, "visible")
    output = box.output("-m", "d:~:/host", "t", "sh", "-c", """cd /host/.local/state/dbox
        cat visible; find approvals runs -mindepth 1; touch approvals/made || echo read-only
        mv /host/.local /host/moved || echo pinned""")
    assert output == "content\nread-only\npinned\n"


def test_approved_file_can_tighten_and_set_up_the_run(box):
    write_files(box.project, ".env", "own", "docker/file", "sub/file")
    write(box.project / "docker/Dockerfile", "ARG BASE\nFROM $BASE\n")
    box.write({"t/tool.lua": 'mask = ".env"'})
    settings = """require "dbox"
        mask = "own"; network = "none"; env.A = ctx.read "sub/file"
        mounts["/sub"] = dir "sub"; mounts["/env"] = file ".env"; mounts.cache = scratch()\n"""
    allow(box, settings + 'dockerfile = "docker/Dockerfile"')
    box.output(*SHOW)
    allow(box, settings)
    assert box.sh("cat .env own /env /sub/file; echo $A; ls /sys/class/net | grep -c eth || :",
                  "t") == "content\ncontent\n0\n"


def test_symlink_made_after_approval_cannot_lead_a_mount_out(box):
    (box.project / "data").mkdir()
    allow(box, 'mounts["/data"] = dir "data"')
    box.sh(f"rmdir data; ln -s {box.home} data", "t")
    assert "outside the project" in box.refusal("t", "true")


def test_search_for_masks_in_a_large_project_is_not_taken_for_an_endless_loop(box):
    for folder in range(1500):
        path = box.project / f"{folder // 40}/{folder}"
        path.mkdir(parents=True)
        for file in range(100):
            os.close(os.open(path / str(file), os.O_CREAT))
    write(box.project / "7/280/.env", "secret")
    write(box.project / "version", "4")
    write(box.project / ".dbox.lua", 'for _ = 1, 20 do env.VERSION = ctx.read "version" end')
    box.write({"config": 'MASK="**/.env"\n'})
    box.output("--allow")
    assert box.sh('cat 7/280/.env; echo "$VERSION"') == "4\n"
