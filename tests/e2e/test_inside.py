"""dbox-inside and its channel: what the tool can do to them, and what they can do to the host."""

import os
import platform
import random
import struct

import pytest

from harness.box import MAP_PROJECT, write
from harness.engine import BUSYBOX
from harness.faults import assert_explained
from harness.guards import make_repository, succeeding

HELLO, DATA, WINDOW, END, CLOSE, SIGNAL = range(1, 7)
STARTED, REFUSED, EXIT = 9, 10, 12
OUT, ERR, REASON = 1, 2, 4
MEGABYTE = 1_000_000
OTHER_PROCESSOR = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def frame(kind, stream=0, value=0, data=b""):
    return struct.pack(">BxHI", kind, stream, value or len(data)) + data


BEGINNING = frame(HELLO, value=1) + frame(STARTED)
ENDING = frame(EXIT, value=3) + frame(END, OUT) + frame(END, ERR)


@pytest.fixture
def inside(plain_box):
    """The installed dbox-inside, for a test to replace."""
    plain_box.tool({"config": f"IMAGE={BUSYBOX}\n"})
    return plain_box.installed_d.parents[1] / f"share/dbox/inside/dbox-inside-{platform.machine()}"


def test_tool_that_prints_frames_is_only_printing(box):
    frames = write(box.project / "frames", BEGINNING + ENDING).read_bytes()
    marker = "printf '\\377%sx000' $(tr '\\0' . < /proc/1/cmdline | cut -d. -f4)"
    result = box.run("shell", "sh", "-c", f"cat frames; cat frames >&2; {marker}; sleep 1; exit 9")
    assert (result.status, result.stderr) == (9, frames)
    assert result.stdout.startswith(frames + b"\xff") and result.stdout.endswith(b"x000")


def test_tool_cannot_reach_the_channel_or_end_its_holder(box):
    attempts = ["echo >/proc/1/fd/1", ": </proc/1/fd/0", ": </proc/1/mem",
                "kill -KILL 1; kill -STOP 1; kill -TERM 1; sleep 0.2", "test $(ls /proc/$$/fd) = x"]
    assert succeeding(box, attempts)[0] == attempts[3:4]
    assert box.output("shell", "ls", "/proc/self/fd").split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("env_file", [{}, {"env": "A=1\n"}], ids=["plain", "with an env file"])
def test_variables_that_bash_would_rewrite_arrive_as_given(box, env_file):
    given = {"UID": "7", "GROUPS": "a b", "RANDOM": "4", "SECONDS": "x", "PPID": "0", "LINENO": ""}
    lua = "command = { 'env' }\n" + "".join(f'env.{k} = "{v}"\n' for k, v in given.items())
    box.write({f"v/{name}": text for name, text in {"tool.lua": lua, **env_file}.items()})
    assert {f"{k}={v}" for k, v in given.items()} <= set(box.output("v").splitlines())
    box.tool({"tool.lua": lua.partition("\n")[2], **env_file})
    assert box.output("t", "printenv", "UID", "GROUPS", "RANDOM") == "7\na b\n4\n"


def test_both_programs_stay_small_under_a_flood(plain_box):
    script = "head -c 200000000 /dev/zero; grep VmHWM /proc/1/status >&2; cat"
    running = plain_box.start("shell", "sh", "-c", script)
    assert len(running.read(200 * MEGABYTE)) == 200 * MEGABYTE
    assert running.peak_memory() < 20 * MEGABYTE
    assert 0 < int(running.finish().err.split()[1]) * 1024 < 4 * MEGABYTE


LIES = {
    "noise": (random.Random(1).randbytes(5000), "no frame"),
    "no greeting": (frame(STARTED), "out of its turn"),
    "a later version": (frame(HELLO, value=2), "another version"),
    "a status before the start": (frame(HELLO, value=1) + ENDING, "out of its turn"),
    "4 GiB of output": (BEGINNING + frame(DATA, OUT, 0xffffffff), "more of a stream"),
    "a long reason": (frame(HELLO, value=1) + frame(DATA, REASON, 1 << 20), "more of a stream"),
    "input for the host": (BEGINNING + frame(DATA, 0, data=b"x"), "out of its turn"),
    "endless windows": (BEGINNING + frame(WINDOW, 0, 0xffffffff) * 2, "4 GiB"),
    "noise after output": (BEGINNING + frame(DATA, ERR, data=b"x\n") + b"\xff" * 8, "no frame"),
    "escapes": (frame(HELLO, value=1) + frame(DATA, REASON, data=b"\033]0;no\a\n\033[2J")
                + frame(REFUSED), "]0;no"),
}


def test_host_survives_what_the_other_end_sends(plain_box, inside):
    write(inside, "#!/bin/sh\ncat lie; exec sleep 1000\n", 0o755)
    for name, (lie, complaint) in LIES.items():
        write(plain_box.project / "lie", lie)
        result = plain_box.run("t", "true")
        assert_explained(result, complaint)
        assert "\033" not in result.err and result.out == "", name


def test_flood_of_frames_and_remarks_costs_the_host_no_memory(plain_box, inside):
    box = plain_box
    write(box.project / "begin", BEGINNING)
    write(box.project / "flood", (frame(SIGNAL, value=15) + frame(CLOSE)) * 200_000)
    write(box.project / "done", frame(DATA, OUT, data=b"done\n"))
    write(inside, "#!/bin/sh\ncat begin; for n in $(seq 20); do cat flood; cat flood >&2; done; "
          "cat done; exec sleep 1000\n", 0o755)
    running = box.start("t", "true")
    running.expect_line("done")
    assert running.peak_memory() < 20 * MEGABYTE


def test_missing_program_says_how_to_build_it(plain_box, inside):
    inside.unlink()
    advice = f"make build/inside/{inside.name}"
    assert advice in plain_box.refusal("t", "true")
    assert advice in plain_box.run("--doctor").out


def test_program_for_the_other_processor_works_under_qemu(plain_box, inside):
    box, qemu = plain_box, f"{os.environ['DBOX_TEST_QEMU']}/bin/qemu-{OTHER_PROCESSOR}-static"
    write(inside, '#!/bin/sh\nexec /qemu -0 "$0" /other "$@"\n', 0o755)
    other = inside.with_name(f"dbox-inside-{OTHER_PROCESSOR}")
    make_repository(box)
    write(box.project / ".env", "secret")
    box.tool({"mappings": f"{MAP_PROJECT}f:{qemu}:/qemu:ro\nf:{other}:/other:ro\n",
              "env": "A=file\n", "config": f"IMAGE={BUSYBOX}\nMASK=.env\n",
              "config.local": "NETWORK=bridge\n",  # qemu-user passes no netfilter messages on
              "post-exec": 'echo "$DBOX_EXIT_CODE" >&2'})
    data = os.urandom(3 * MEGABYTE)
    result = box.run("t", "sh", "-c", 'cat .env -; echo "$A" $(cut -c-5 /proc/1/comm) >&2; exit 3',
                     data=data)
    assert (result.status, result.err, result.stdout == data) == (3, "file qemu\n3\n", True)
    terminal = box.terminal("t", "sh", "-c", "stty size; sleep 1000", size=(31, 97))
    terminal.expect_exact("31 97")
    terminal.sendintr()
    assert terminal.finish() == 130


@pytest.mark.parametrize("path, complaint", [(".env", "not masked"), ("keys", "not masked"),
                                             (".git/config", "not read-only"),
                                             (".git/hooks", "not read-only")])
def test_guard_that_the_engine_loses_stops_the_run(box, proxy, path, complaint):
    def misplace(data):
        target = f"{box.project}/{path}".encode()
        elsewhere = b"/" + b"x" * (len(target) - 1)
        return (data.replace(b'"Target":"%s"' % target, b'"Target":"%s"' % elsewhere)
                .replace(b":%s:ro" % target, b":%s:ro" % elsewhere))

    make_repository(box)
    for secret in ".env", "keys/a":
        write(box.project / secret, "secret")
    box.tool({"config": 'MASK=".env keys"\n', "env": "touch ran\n", "pre-exec": "touch ran"})
    proxy.alter_request = misplace
    assert_explained(box.run("t", "touch", "ran"), f"{box.project}/{path} is {complaint}")
    assert not (box.project / "ran").exists()
