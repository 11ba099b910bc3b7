"""Images that are pasted or dragged onto the terminal."""

import hashlib
import json
import os
import time
import urllib.parse

import pytest

from harness.box import write
from harness.bridge import Clipboard, pasted, place, png

# For all up to each Ctrl-A: its digest, and those of the files that its pastes name.
READER = r"""
import hashlib, json, os, re, tty
def digest(data): return hashlib.sha256(data).hexdigest()
tty.setraw(0)
print("up", flush=True)
got = bytearray()
while chunk := os.read(0, 65536):
    got += chunk
    if got == b"\x1b" or got.endswith(b"\x01"):
        paths = re.findall(rb"\x1b\[200~(/[^\x1b\0]{1,200})\x1b\[201~", got)
        files = [digest(open(path, "rb").read()) for path in paths if os.path.isfile(path)]
        print("got", json.dumps([digest(got), files]), flush=True)
        got.clear()
"""
MACOS_NAME = "Screenshot 2026-01-02 at 3.04.05\u202fPM.png"


def digest(data):
    return hashlib.sha256(data).hexdigest()


class Tool:
    def __init__(self, box, *flags, name="shell"):
        self.terminal = box.terminal(*flags, name, "python3", "-c", READER)
        self.terminal.expect_exact("up")

    def answer(self):
        self.terminal.expect(r"got (\[.*\]\])")
        return json.loads(self.terminal.match[1])

    def images(self, keys):
        self.terminal.send(keys + "\x01")
        return self.answer()[1]

    def gets_untouched(self, *pieces):
        for piece in pieces:
            time.sleep(0.1 * (len(pieces) > 1))  # so that each is a read of its own
            self.terminal.send(piece)
        self.terminal.send("\x01")
        return self.answer()[0] == digest("".join(pieces).encode() + b"\x01")


@pytest.fixture(autouse=True)
def granted(box):
    box.write({"config": "PASTE=true"})


@pytest.mark.parametrize("where", ["new", "service", "exec"])
def test_dragged_paths_arrive_as_images_however_the_terminal_quotes_them(box, where):
    tool = Tool(box, name=place(box, where))
    first = write(box.home / "my shots" / MACOS_NAME, png())
    second, inside = write(box.home / "b", png(900)), write(box.project / "a b.png", png())
    escaped, url = str(first).replace(" ", "\\ "), "file://" + urllib.parse.quote(str(first))
    for text in escaped + " ", f"'{first}'", f'"{first}"', url + "\r\n", str(first):
        assert tool.images(pasted(text)) == [digest(first.read_bytes())]
    assert tool.images(pasted(f"{escaped} {second} '{inside}'") + pasted("~/b")) == \
        [digest(path.read_bytes()) for path in (first, second, inside, second)]


def test_nothing_is_copied_unless_granted_or_without_a_terminal(box):
    clipboard, image = Clipboard(box), write(box.home / "a.png", png())
    clipboard.copy(png(), "image/png")
    keys = pasted(image) + "\x16"
    assert len(Tool(box).images(keys)) == 2
    assert Tool(box, "--set", "paste = false").gets_untouched(keys)
    assert box.output("shell", "cat", data=keys.encode()) == keys


def test_ctrl_v_pastes_an_image_of_the_clipboard_and_is_otherwise_a_key(box):
    clipboard, image = Clipboard(box), png(300)
    tool = Tool(box)
    assert tool.gets_untouched("a\x16b")
    clipboard.copy(b"text", "STRING")
    assert tool.gets_untouched("\x16\x1b[118;5u")
    clipboard.copy(image, "image/png")
    assert tool.images("a\x16b\x1b[118;5uc") == [digest(image)] * 2
    assert tool.gets_untouched("a\x1b", "[200~a\x16", "\x16\x1b[2", "01~")


def test_wayland_clipboard_is_read_by_wl_paste(box):
    image = write(box.home / "a.png", png())
    write(box.home / "bin/wl-paste", f'#!/bin/sh\n[ "$*" = "--type image" ] && cat {image}', 0o755)
    box.env.update(WAYLAND_DISPLAY="w", PATH=f"{box.home}/bin:{box.env['PATH']}")
    assert Tool(box).images("\x16") == [digest(image.read_bytes())]


def test_all_else_arrives_untouched(box):
    image, text = write(box.home / "a.png", png()), write(box.home / "text.png", "text")
    masked = write(box.project / "secret one.png", png())
    (box.project / "planted.png").symlink_to(image)
    os.mkfifo(box.home / "fifo.png")
    tool = Tool(box, "--set", 'mask = "secret*"')
    for paste in (text, masked, box.project / "planted.png", box.home / "fifo.png", f"see {image}",
                  f"{image} is it", f"{image} {text}", f"'{image}", "", "/" + "text\n" * 1000000):
        assert tool.gets_untouched(pasted(paste)), str(paste)[:100]
    assert tool.gets_untouched(str(image))
    assert tool.gets_untouched("\x1b[200~/usr", "/bin and\x1b[20", "1~")
    tool.terminal.send("\x1b")
    assert tool.answer()[0] == digest(b"\x1b")


def test_image_past_the_limit_is_not_copied_and_the_limit_is_named(box):
    image = write(box.home / "huge.png", png())
    os.truncate(image, 500_000_000)
    tool = Tool(box)
    assert tool.gets_untouched(pasted(image)) and "32 MiB" in tool.terminal.transcript
