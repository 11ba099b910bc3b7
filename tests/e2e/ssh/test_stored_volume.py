"""A workspace that 0.4 left on another machine opens whole."""

import json
import shutil
import subprocess

import pytest

from harness.far import volumes_folder
from harness.stored import restore_vault
from harness.work import LOG


@pytest.fixture
def project(box):
    shutil.rmtree(box.project)
    restore_vault(box, "0.4-ssh")
    [record] = box.state.glob("projects/*/workspaces/far/workspace.json")
    volume = json.loads(record.read_text())["volume"]
    box.engine.call("POST", "/volumes/create", {"Name": volume})
    data = volumes_folder() / volume / "_data"
    subprocess.run(["cp", "-aT", box.home / "volume", data], check=True)
    subprocess.run(["chown", "-hR", "1000:1000", data], check=True)
    return box.project


def test_workspace_of_0_4_takes_more_work_there_and_gives_all_of_it(box, project):
    assert box.output("--diff", "far", "--name-only") == "committed\nnotes\n"
    assert box.output("-w", "far", "t", "sh", "-ec", """git fsck --no-dangling 2>&1; cat build/out
        echo more >>committed; git commit -qm more committed""") == "only there\n"
    box.output("--apply", "far")
    assert box.host(f"{LOG}; cat committed notes") == \
        "more far first\n M notes\ncommitted\nmore\ncontent\nuncommitted\n"
    assert "build/" in box.refusal("--drop", "far")
    box.output("--drop", "far", "--force")
