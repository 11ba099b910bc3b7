"""WSL2 with Docker Desktop, imitated by scripts for Windows' programs, and a proxy."""

import hashlib

import pytest

from harness.box import write
from harness.bridge import png
from harness.services import Service

# Prints the file that the first paste names, or else the first key.
READER = r"""
import os, tty
tty.setraw(0)
print("up", flush=True)
keys = os.read(0, 4096)
open("got", "wb").write(open(keys[6:-6], "rb").read() if len(keys) > 1 else keys)
"""


@pytest.fixture
def program(box):
    box.env.update(WSL_DISTRO_NAME="Ubuntu", WAYLAND_DISPLAY="wayland-0",
                   PATH=f"{box.home}/bin:{box.env['PATH']}")
    return lambda name, script: write(box.home / "bin" / name, f"#!/bin/sh\n{script}\n", 0o755)


@pytest.mark.parametrize("has_image", [True, False])
def test_ctrl_v_takes_a_png_from_windows_and_not_wslgs_bmp(box, program, has_image):
    image = write(box.home / "a.png", png())
    program("wl-paste", "printf BM")
    # PowerShell takes more than a second to start, and reads the clipboard only with -STA.
    program("powershell.exe", f"""case $* in *-STA\\ -Command*GetImage*Png*) ;; *) exit 2 ;; esac
                                  {f'sleep 1.5; cat {image}' if has_image else 'exit 1'}""")
    terminal = box.terminal("--set", "paste = true", "shell", "python3", "-c", READER)
    terminal.expect_exact("up")
    terminal.send("\x16")
    assert terminal.finish() == 0
    assert box.written("got").read_bytes() == (image.read_bytes() if has_image else b"\x16")


def test_link_opens_in_windows_browser_as_one_argument(box, program):
    program("rundll32.exe", f"printf '%s\\n' \"$@\" >{box.root}/opened")
    link = "https://allowed.example/?a=%s&b=$(c);d,e"
    box.output("--set", 'open_hosts = { "allowed.example" }', "shell", "xdg-open", link)
    assert (box.root / "opened").read_text() == f"url.dll,FileProtocolHandler\n{link}\n"


def test_command_in_a_service_finds_its_folder_though_the_mounts_are_reported_as_hashes(box, proxy):
    def translate(container):
        for mount in container["Mounts"]:
            mount["Source"] = ("/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/Ubuntu/" +
                               hashlib.sha256(mount["Source"].encode()).hexdigest())

    service = Service(box)
    service.write({"mappings": "d:{cwd}:/work\n", "config": "MASK=secret\n"})
    write(box.project / "secret", "key")
    service.do("-u")
    (box.project / "deep").mkdir()
    proxy.edit_json("/containers/.*/json", translate)
    result = box.run(service.name, "sh", "-c", "pwd; cat ../secret", cwd=box.project / "deep")
    assert (result.out, result.err) == ("/work/deep\n", "")
