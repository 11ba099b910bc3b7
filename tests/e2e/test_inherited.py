"""What a process gets from the user's shell, and what the base image can build."""

import os
import stat

import pytest

from harness.box import write
from harness.engine import BUSYBOX, STAND_IN
from harness.guards import make_repository

TOKYO = "/usr/share/zoneinfo/Asia/Tokyo"
EXTENSION = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", "built"};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""


def test_folder_of_a_second_group_is_writable(box, needs_root):
    box.become(4321, 4321)
    shared = box.project / "shared"
    shared.mkdir()
    os.chown(shared, 0, 4400)
    shared.chmod(0o2770)
    assert box.run("shell", "touch", "shared/new").status == 1
    box.identity["extra_groups"].append(4400)
    assert box.sh("touch shared/new; id -Gn >/dev/null; stat -c %g shared/new") == "4400\n"


@pytest.mark.parametrize("shell", ["bash -lc", "sh -c", "sh -lc", "bash -ic"])
def test_every_kind_of_shell_has_the_path(box, shell):
    box.write({"shell/Dockerfile": "ARG BASE\nFROM $BASE\nENV PATH=/opt/toolchain:$PATH\n"})
    path = box.output("shell", *shell.split(), "echo $PATH").strip().split(":")
    assert path.index("/home/devuser/.local/bin") < path.index("/opt/toolchain") \
        < path.index("/usr/bin")


@pytest.mark.parametrize("image", [STAND_IN, BUSYBOX])
def test_zone_of_the_hosts_localtime_holds_with_and_without_tzdata(box, needs_root, image):
    make_repository(box)
    localtime = os.path.realpath("/etc/localtime")
    script = f"""mount --bind {TOKYO} {localtime}; date -d @0 +%z
                 d --set 'image = "{image}"' shell date -d @0 +%z
                 d shell sh -c 'git commit -qm x --allow-empty; git log -1 --format=%ai' |
                     cut -c21-"""
    write(box.root / "script", script)
    assert box.host(f"unshare --mount sh -e {box.root}/script") == "+0900\n" * 3


@pytest.mark.parametrize("locale", [None, "xx_YY.UTF-8"])
def test_image_without_that_locale_still_counts_characters(box, locale):
    result = box.run("--set", f'image = "{STAND_IN}"', "shell", "bash", "-c", "printf é | wc -m",
                     env={"LANG": locale, "LC_ALL": locale})
    assert result.out == "1\n" and "locale" not in result.err


def test_umask_and_soft_limits_are_the_callers_unless_set(box):
    script = "umask 077; ulimit -Sn 777; d {} shell sh -c 'touch made; ulimit -n'"
    assert box.host(script.format("")) == "777\n"
    assert stat.S_IMODE(box.written("made").stat().st_mode) == 0o600
    assert box.host(script.format("--set ulimits.nofile=900")) == "900\n"


@pytest.mark.parametrize("value", ["postgres://h/db?a=1&b=2", "two words", "a;b", "a|b"])
def test_value_that_the_shell_would_cut_is_an_error_until_it_is_quoted(box, value):
    box.tool({"env": f"A=1\nURL={value}\n"})
    for result in box.run("--check", "t"), box.run("t", "true"):
        assert result.status == 125 and "t/env:2" in result.err
    box.tool({"env": f"URL='{value}'\n"})
    result = box.run("t", "printenv", "URL")
    assert (result.out, result.err) == (f"{value}\n", "")


def test_base_builds_a_c_extension_and_installs_without_root(box, needs_root):
    write(box.project / "native.c", EXTENSION)
    box.become(4321, 4321)
    assert box.sh("""
        cc -shared -fPIC $(pkgconf --cflags python3) -o native.so native.c
        python -c 'import native; print(native.__doc__)'
        python -m venv venv; venv/bin/pip -V >&2; patch -v >&2
        gh --version >&2; git lfs version >&2
        pip install -q --no-index --ignore-installed /usr/share/python-wheels/pip-*.whl
        hash -r; command -v pip""") == "built\n/home/devuser/.local/bin/pip\n"


def test_caches_and_history_are_kept_for_each_project(box):
    files = '~/.npm/a ~/.cache/pip/a "$HISTFILE"'
    box.sh(f"echo kept | tee {files}")
    assert box.sh(f"cat {files}") == "kept\n" * 3
    (box.home / "other").mkdir()
    assert box.run("shell", "sh", "-c", f"cat {files}", cwd=box.home / "other").out == ""


def test_note_tells_of_mounts_guards_and_network_and_holds_no_value(box):
    make_repository(box)
    for number in range(40):
        write(box.project / f"a long name {number}.key", "")
        box.write({f"shell/data/{number}/file": ""})
    write(box.project / "Makefile", "")
    box.write({"shell/tool.lua": """
        mask = "*.key"; protect = "Makefile"; network = "restricted"; env.TOKEN = "its-value"
        for i = 0, 39 do
            mounts["/a b/" .. i] = dir { "data/" .. i, readonly = i % 2 == 0 }
            mounts["/kept " .. i] = scratch()
            allow_hosts = "host" .. i .. ".test"
        end"""})
    note = box.output("shell", "cat", "/sandbox/NOTE.md")
    for text in box.project, "0.key", "Makefile", "host0.test", "profile.lua", "--allow-host":
        assert str(text) in note
    assert len(note.split()) < 300 and "its-value" not in note
