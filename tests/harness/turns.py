"""A shell in the box that plays an agent: it is told what to do, and sends its events."""

import json
import shlex


class Agent:
    def __init__(self, box, *flags):
        self.process = box.start(*flags, "shell", "sh")
        self.do("true")

    def do(self, script):
        """Returns what the script printed, once it has ended."""
        self.process.stdin.write(f"{script}\necho '<end>'\n".encode())
        said = b""
        while not said.endswith(b"<end>\n"):
            byte = self.process.read(1)
            assert byte, self.process.finish().err
            said += byte
        return said.decode().removesuffix("<end>\n")

    def turn(self, prompt, script="true"):
        """Returns what the agent was told with its prompt."""
        return self.do(f"dbox-event prompt {shlex.quote(prompt)}; {script}; dbox-event done")

    def finish(self):
        result = self.process.finish()
        assert result.status == 0, result.err
        return result.err


def turns_in(box, *words):
    """The history, oldest first: each turn's prompt, or else the entry's kind."""
    entries = json.loads(box.output("--history", *words, "--json"))["entries"]
    return [entry["prompt"] if entry["kind"] == "run" and entry["prompt"] else entry["kind"]
            for entry in reversed(entries)]


def only_run(box):
    [run] = json.loads(box.output("--ps", "--json"))["runs"]
    return run
