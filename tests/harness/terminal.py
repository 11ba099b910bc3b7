"""A program on a pseudo-terminal."""

import io
import re
import termios

import pexpect

from .waiting import PATIENCE

COOKED = termios.ICANON | termios.ECHO | termios.ISIG
LOCAL_MODES = 3
# Shown, and wiped again, only if another machine happens to be slow.
WAITING_FOR_FILES = re.compile(r"(\r. waiting for the files on \S+\x1b\[K)+\r\x1b\[K")


class Terminal(pexpect.spawn):
    def __init__(self, argv, size=(24, 80), **options):
        super().__init__(str(argv[0]), [str(word) for word in argv[1:]], dimensions=size,
                         timeout=PATIENCE, encoding="utf-8", codec_errors="replace", **options)
        self.delaybeforesend = None
        self.logfile_read = io.StringIO()

    @property
    def transcript(self):
        return WAITING_FOR_FILES.sub("", self.logfile_read.getvalue())

    def is_cooked(self):
        return termios.tcgetattr(self.child_fd)[LOCAL_MODES] & COOKED == COOKED

    def finish(self):
        """Reads to the end; returns the status as a shell shows it."""
        self.expect(pexpect.EOF)
        self.wait()
        return self.exitstatus if self.signalstatus is None else 128 + self.signalstatus
