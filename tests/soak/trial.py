"""One run of the soak: what it does, what is done to it, and which outcomes are right."""

import os
import random
import signal
import subprocess
import time
from dataclasses import dataclass

import pexpect

SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGKILL]
TRAPPED = 99
LINES = 2000
OUTPUT = "".join(f"{n}\n" for n in range(1, LINES + 1))
WORK = f'echo "$RUN" > "$RUN.began"; seq {LINES}; '
# Left to itself, busybox's shell ignores QUIT, and goes on after a `seq` that died of it.
OBEY_QUIT = "trap 'exit 131' QUIT; "
SCRIPTS = {
    "brief": OBEY_QUIT + WORK + 'exit "$1"',
    "endless": OBEY_QUIT + WORK + "while :; do sleep 0.2; done",
    "trapping": f"trap 'exit {TRAPPED}' HUP INT QUIT TERM; " + WORK + "while :; do sleep 0.2; done",
}
POST_HOOK = 'echo "$DBOX_EXIT_CODE" > "$RUN.ended"\n'


@dataclass
class Trial:
    number: int
    tool: str
    script: str
    status: int
    on_terminal: bool
    signal: signal.Signals
    # From its start, or from the tool's: the signal comes that share of a usual launch later.
    waits_for_tool: bool
    delay: float

    @classmethod
    def draw(cls, number, seed, tools):
        dice = random.Random(f"{seed} {number}")
        script = dice.choice(["brief", *SCRIPTS])
        is_spared = script == "brief" and dice.random() < 0.4
        waits_for_tool = dice.random() < 0.5
        return cls(number, dice.choice(tools), script, dice.randrange(90), dice.random() < 0.3,
                   None if is_spared else dice.choice(SIGNALS), waits_for_tool,
                   dice.random() ** 2 * (0.1 if waits_for_tool else 1.5))

    def note(self, box, kind):
        path = box.project / f"{self.number}.{kind}"
        return path.read_text().strip() if path.exists() else None

    def run(self, box, launch_seconds, patience):
        """Returns the status and everything printed, or None for a run that hangs."""
        start = box.terminal if self.on_terminal else box.start
        options = {} if self.on_terminal else {"stderr": subprocess.STDOUT}
        program = start("-e", f"RUN={self.number}", self.tool, "sh", "-c", SCRIPTS[self.script],
                        "sh", str(self.status), **options)
        if self.signal:
            deadline = time.monotonic() + patience
            while self.waits_for_tool and not self.note(box, "began"):
                if time.monotonic() > deadline:
                    break
                time.sleep(0.005)
            time.sleep(self.delay * launch_seconds)
            # Nothing has reaped it yet, so the pid is still its own.
            os.kill(program.pid, self.signal)
        try:
            if self.on_terminal:
                return program.finish(), program.transcript.replace("\r\n", "\n")
            result = program.finish()
            return result.status, result.out
        except (subprocess.TimeoutExpired, pexpect.TIMEOUT):
            os.kill(program.pid, signal.SIGKILL)
            return None
        finally:
            self.program = program

    def right_statuses(self):
        own = {"brief": {self.status}, "endless": set(), "trapping": {TRAPPED}}[self.script]
        if self.signal == signal.SIGKILL:
            return own - {TRAPPED} | {128 + signal.SIGKILL}
        if not self.signal or (self.script == "trapping" and self.waits_for_tool):
            return own
        return own | {128 + self.signal}

    def faults(self, box, outcome):
        """Yields all that was wrong."""
        if not outcome:
            yield "it hung"
            return
        status, output = outcome
        began, ended = self.note(box, "began"), self.note(box, "ended")
        if status not in self.right_statuses():
            yield f"status {status}"
        if status == self.status and OUTPUT not in output:
            yield "output was lost"
        if self.signal == signal.SIGKILL:
            return
        if self.on_terminal and not self.program.is_cooked():
            yield "the terminal is raw"
        # A signal can also strike the hook itself, which dbox then reports.
        is_hook_struck = self.signal and "warning: the hook" in output
        if began and ended != str(status) and not is_hook_struck:
            yield f"status {status}, but the post hook saw {ended}"
        if "dbox:" in output and not is_hook_struck:
            yield "dbox complained"
