"""The caller's uid, in any image."""

import pytest

from harness.box import write
from harness.engine import BUSYBOX

pytestmark = pytest.mark.usefixtures("needs_root")

# In the base image, 1000:1000 is an account already and gid 20 is dialout.
CALLERS = [(0, 0), (1000, 1000), (501, 20), (1500, 1500)]
ORDINARY = (1500, 1500)
INTRODUCE = "touch made ~/made; whoami; echo ~ ~devuser; id -u; id -g"


def owners(folder):
    return {(path.lstat().st_uid, path.lstat().st_gid) for path in folder.rglob("*")}


def introduction(uid, gid):
    return ["devuser", "/home/devuser", "/home/devuser", str(uid), str(gid)]


@pytest.mark.parametrize("caller", CALLERS, ids=str)
def test_files_and_commits_belong_to_the_caller(box, caller):
    write(box.home / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.test\n")
    box.become(*caller)
    output = box.sh(f"{INTRODUCE}; git init -q; git add made; git commit -qm inside")
    assert output.split() == introduction(*caller)
    assert box.host("git log --format='%an: %s'") == "Ada: inside\n"
    assert owners(box.project) == owners(box.tree) == {caller}


@pytest.mark.parametrize("caller", [(0, 0), (501, 20)], ids=str)
def test_image_without_accounts_gets_one(box, caller):
    box.tool({"config": f"IMAGE={BUSYBOX}\n"})
    box.become(*caller)
    assert box.sh(INTRODUCE, tool="t").split() == introduction(*caller)
    assert owners(box.project) == {caller}


def test_parents_of_a_mount_under_home_are_writable(box):
    box.tool({"mappings": "d:data:~/.config/x/y\nf:file:~/.cache/deep/file\n"})
    box.become(*ORDINARY)
    script = "cd ~; mkdir .config/z .config/x/w .cache/deep/v; echo .config/* .config/x/*"
    assert box.sh(script, tool="t") == ".config/x .config/z .config/x/w .config/x/y\n"


def test_target_inside_another_mount_leaves_nothing_owned_by_root(box):
    box.tool({"mappings": "d:{cwd}:/work\nd:cache:/work/a/b\nf:file:/work/c/d\n"
                          "d:data:~/.t\nd:cache:~/.t/e/f\n"})
    box.become(*ORDINARY)
    box.sh("touch a/b/x a/y c/z ~/.t/e/w", tool="t")
    assert owners(box.project) == owners(box.tree) == {ORDINARY}


def test_what_the_image_put_in_home_stays_visible(box):
    box.tool({"Dockerfile": f"FROM {BUSYBOX}\n"
                            "RUN mkdir -p /home/devuser/.app && echo kept > /home/devuser/.app/rc\n"
                            "USER 4321\n"})
    box.become(*ORDINARY)
    assert box.sh("touch ~/new; cat ~/.app/rc; id -u", tool="t") == "kept\n1500\n"
