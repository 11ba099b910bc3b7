"""The rows of `make bench` for another machine. Each needs the engine of its name."""

import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from measure import D, Echo, await_quiet, in_turn, report, time_to_start, timed
from work import QUIET, enter_repository

sys.path.append(str(Path(__file__).resolve().parents[1]))

from harness.far import ENGINE, Link, write_ssh  # noqa: E402

ROUND_TRIP = 0.04


def put_on_path():
    folder = Path(os.environ["DBOX_HOME"]).parent / "bin"
    folder.mkdir()
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    return folder


def ssh():
    link = Link(ROUND_TRIP)
    write_ssh(put_on_path(), "-p", str(link.port))
    enter_repository(10_000, is_recorded=False)
    ours = [D, "--on", ENGINE, "-w", "first", "t"]
    theirs = ["docker", "--host", ENGINE, "run", "--rm", "--init", "dbox-stand-in", "env"]
    timed([*ours, "true"], **QUIET)
    report("Start of a second run over ssh, 10,000 files", "`docker -H ssh://… run`", *in_turn(
        11, partial(time_to_start, ours), partial(time_to_start, theirs), between=await_quiet), 1)
    echo = Echo(ours)
    report("Keystroke echo over ssh", "a round trip",
           statistics.median(echo.type() for _ in range(200)), ROUND_TRIP, 1.1)
    echo.close()
    for work, name in ("A second run", "first"), ("A new workspace of the same project", "second"):
        await_quiet()
        before = link.sent
        timed([D, "--on", ENGINE, "-w", name, "t", "true"])
        await_quiet()
        sent = (link.sent - before) / 1000
        verdict = "met" if sent < 100 else "**missed**"
        print(f"| {work} sends | {sent:.0f} KB | | | | 100 KB, {verdict} |")


def kubernetes():
    (put_on_path() / "kubectl").symlink_to(os.environ["DBOX_TEST_KUBECTL"])
    os.environ.update(KUBECONFIG=os.environ["DBOX_TEST_KUBECONFIG"], DBOX_ENGINE_TIMEOUT="300")
    settings = f"image = 'dbox-busybox'; registry = '{os.environ['DBOX_TEST_REGISTRY']}'"
    names = [f"run{number}" for number in range(10)]
    begun = time.perf_counter()
    starts = [subprocess.Popen([D, "--on", "kubernetes://test", "--set", settings, "-b", "-w", name,
                                "t", "sh", "-c", "echo $DBOX_WORKSPACE | tee $DBOX_WORKSPACE"],
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
              for name in names]
    assert [start.wait() for start in starts] == [0] * 10
    for name in names:
        assert subprocess.check_output([D, "-a", name], text=True) == f"{name}\n"
        timed([D, "--apply", name], **QUIET)
        assert Path(name).read_text() == f"{name}\n"
    print(f"| 10 runs of `-b -w` on the cluster, emulated | {time.perf_counter() - begun:.0f} s "
          "| | | | 10 right results, met |")
