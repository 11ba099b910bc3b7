"""Timing commands side by side."""

import os
import pty
import re
import statistics
import subprocess
import time
import tty
from pathlib import Path

D = Path(__file__).resolve().parents[2] / "build/dbox"


def report(work, baseline, ours, theirs, target):
    verdict = "met" if ours / theirs <= target else "**missed**"
    print(f"| {work} | {ours * 1000:.{2 if ours < 0.01 else 0}f} ms | {baseline} "
          f"| {theirs * 1000:.{2 if theirs < 0.01 else 0}f} ms | {ours / theirs:.2f} "
          f"| {target:g}, {verdict} |", flush=True)


def await_quiet():
    """dbox tidies up after it returns, which must not slow the next sample."""
    while list(Path(os.environ["XDG_STATE_HOME"]).glob("dbox/runs/*")):
        time.sleep(0.02)


def timed(argv, **options):
    """Seconds from starting a command that must succeed until it has ended."""
    begun = time.perf_counter()
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, **options)
    return time.perf_counter() - begun


def time_to_start(argv):
    """Seconds until the first line of a run that then takes a second."""
    begun = time.perf_counter()
    with subprocess.Popen([*argv, "sh", "-c", "echo; sleep 1"], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        seconds = time.perf_counter() - begun
    assert process.returncode == 0
    return seconds


def in_turn(rounds, *measures, between=lambda: None):
    """The median of each measure. They take turns, so that a slow spell is slow for all."""
    samples = [[] for _ in measures]
    for _ in range(rounds):
        for measure, taken in zip(measures, samples):
            between()
            taken.append(measure())
    return [statistics.median(taken) for taken in samples]


def peak_memory(argv):
    """In bytes. getrusage would count the Python that the process was forked from."""
    peak = 0
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) * 1024 if found else peak
            time.sleep(0.02)
    assert process.returncode == 0
    return peak


def together(count, argv):
    """Seconds for that many runs at once, each of which must echo its own number."""
    begun = time.perf_counter()
    runs = [subprocess.Popen([*argv, "echo", str(number)], stdin=subprocess.DEVNULL,
                             stdout=subprocess.PIPE) for number in range(count)]
    results = [(run.communicate()[0], run.returncode) for run in runs]
    assert results == [(b"%d\n" % number, 0) for number in range(count)]
    return time.perf_counter() - begun


class Echo:
    """A terminal on which a program in a container sends back each key."""

    def __init__(self, argv):
        self.terminal, other_end = pty.openpty()
        tty.setraw(other_end)
        script = "stty raw -echo; printf @; exec cat"
        self.process = subprocess.Popen([*argv, "sh", "-c", script], start_new_session=True,
                                        stdin=other_end, stdout=other_end, stderr=other_end)
        os.close(other_end)
        while os.read(self.terminal, 1) != b"@":
            pass
        self.samples = []

    def type(self):
        begun = time.perf_counter()
        os.write(self.terminal, b"k")
        assert os.read(self.terminal, 1) == b"k"
        self.samples.append(time.perf_counter() - begun)
        return self.samples[-1]

    def p99(self):
        return statistics.quantiles(self.samples, n=100)[-1]

    def close(self):
        self.process.terminate()
        self.process.wait()
        os.close(self.terminal)
