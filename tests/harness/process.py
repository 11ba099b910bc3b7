"""A program on pipes."""

import os
import re
import select
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .waiting import PATIENCE


def forget_inherited_settings():
    os.umask(0o022)
    # nohup and `&` ignore these, and every `d` would inherit that.
    # With Python's own handler, an interrupted pytest still cleans up and reports.
    defaults = {signal.SIGHUP: signal.SIG_DFL, signal.SIGQUIT: signal.SIG_DFL,
                signal.SIGINT: signal.default_int_handler}
    for number, default in defaults.items():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, default)


@dataclass
class Result:
    returncode: int
    stdout: bytes
    stderr: bytes

    @property
    def status(self):
        """As a shell shows it: 128+n for a program that signal n killed."""
        return self.returncode if self.returncode >= 0 else 128 - self.returncode

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return self.stderr.decode(errors="replace")


class Process(subprocess.Popen):
    def __init__(self, argv, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        # A new session has no terminal, whatever pytest itself runs on.
        super().__init__(argv, bufsize=0, start_new_session=True, **{**pipes, **options})
        self.transcript = ""

    def read(self, size):
        """Reads that many bytes of stdout, or fewer if it ends."""
        data = bytearray()
        while len(data) < size:
            assert select.select([self.stdout], [], [], PATIENCE)[0], "stdout stays silent"
            chunk = self.stdout.read(min(size - len(data), 1 << 16))
            if not chunk:
                break
            data += chunk
        return bytes(data)

    def expect_line(self, text):
        line = f"{text}\n".encode()
        assert self.read(len(line)) == line, self.finish().err

    def peak_memory(self):
        """In bytes. Unlike getrusage, this leaves out the Python that the process forked from."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024

    def finish(self, data=None):
        stdout, stderr = self.communicate(data, timeout=PATIENCE)
        result = Result(self.returncode, stdout or b"", stderr or b"")
        self.transcript = result.err
        return result
