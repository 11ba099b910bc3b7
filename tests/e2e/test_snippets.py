"""snippets.txt, pasted as it stands, against mock download sites."""

import io
import os
import re
import tarfile

import pytest

from harness.box import write
from harness.network import MockNetwork

SITES = ["dl.google.com", "nodejs.org", "github.com", "static.rust-lang.org"]
PYTHONS = "/astral-sh/python-build-standalone/releases/download/20250918"
RUST_INSTALLER = '#!/bin/sh\ncp -R "${0%/*}/rustc" "${1#--prefix=}"\n'
VERSIONS = "go; node; python3; cargo"


def archive(compression, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"top/{name}")
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    return "application/octet-stream", buffer.getvalue()


def downloads(cpu, go_cpu, node_cpu):
    def program(name, folder="bin"):
        return {f"{folder}/{name}": f"#!/bin/sh\necho {name} {cpu}\n"}
    return {
        f"/go/go1.25.1.linux-{go_cpu}.tar.gz": archive("gz", program("go")),
        f"/dist/v24.16.0/node-v24.16.0-linux-{node_cpu}.tar.xz": archive("xz", program("node")),
        f"{PYTHONS}/cpython-3.13.7%2B20250918-{cpu}-unknown-linux-gnu-install_only.tar.gz":
            archive("gz", program("python3")),
        f"/dist/rust-1.90.0-{cpu}-unknown-linux-gnu.tar.xz":
            archive("xz", {**program("cargo", "rustc/bin"), "install.sh": RUST_INSTALLER}),
    }


def expected(cpu):
    return "".join(f"{name} {cpu}\n" for name in VERSIONS.split("; "))


def pretend_cpu(box, cpu):
    write(box.tree / "t/data/local/bin/uname", f"#!/bin/sh\necho {cpu}\n", 0o755)


@pytest.fixture
def sites(box, installation):
    gateway = os.environ.get("DBOX_TEST_GATEWAY")
    if not gateway:
        pytest.skip("mock hosts need the sealed engine")
    files = {}
    _, *blocks = re.split(r"(?m)^#--- (\S+):", (installation.checkout / "snippets.txt").read_text())
    for name, block in zip(blocks[::2], blocks[1::2]):
        files[name] = files.get(name, "") + "#" + block
    # Not ca_certs, which would have the image built again.
    files["env"] = "CURL_CA_BUNDLE=$PWD/network.pem\n"
    box.tool(files)
    with MockNetwork(gateway, box.project, SITES) as network:
        network.pages.update(downloads("x86_64", "amd64", "x64"))
        network.pages.update(downloads("aarch64", "arm64", "arm64"))
        yield network


def test_toolchains_are_downloaded_once_for_each_architecture(box, sites):
    pretend_cpu(box, "x86_64")
    runs = [box.start("t", "sh", "-ec", VERSIONS) for _ in range(2)]
    assert [run.finish().out for run in runs] == [expected("x86_64")] * 2
    assert len(sites.requests) == 4
    pretend_cpu(box, "aarch64")
    assert box.sh(VERSIONS, "t") == expected("aarch64")
    pretend_cpu(box, "x86_64")
    again = box.run("t", "sh", "-ec", VERSIONS)
    assert (again.out, again.err, len(sites.requests)) == (expected("x86_64"), "", 8)


def test_a_broken_or_interrupted_installation_is_done_again(box, sites):
    pretend_cpu(box, "x86_64")
    whole = dict(sites.pages)
    go, *_, rust = downloads("x86_64", "amd64", "x64")
    sites.pages[go] = (whole[go][0], whole[go][1][:-20])
    failed = box.run("t", "echo", "ran")
    assert failed.status != 0 and failed.out == "" and "pre-exec.local failed" in failed.err

    stalling = RUST_INSTALLER + 'touch "${1#--prefix=}/half"; echo; exec sleep 600\n'
    sites.pages.update({**whole, rust: archive("xz", {"rustc/x": "", "install.sh": stalling})})
    terminal = box.terminal("t", "true")
    terminal.expect(r"installing rust\S+\r\n\r\n")
    terminal.sendintr()
    assert terminal.finish() == 130

    sites.pages.update(whole)
    assert box.sh(VERSIONS, "t") == expected("x86_64")
    assert not list((box.tree / "t/data/local").rglob("half"))
