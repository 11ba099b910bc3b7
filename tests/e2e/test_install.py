"""`make install`, `make uninstall` and `make deb`."""

import os
import shlex
import shutil
import stat

import pytest

from harness.box import write
from harness.clone import assert_does_its_job, clone_of, files_under, run, succeed

EXPECTED = {
    "bin/d", "bin/dbox", "share/man/man1/dbox.1", "share/man/man1/d.1",
    "share/bash-completion/completions/dbox", "share/bash-completion/completions/d",
    "share/fish/vendor_completions.d/dbox.fish", "share/fish/vendor_completions.d/d.fish",
    "share/zsh/site-functions/_dbox",
    *(f"share/dbox/{name}" for name in (
        "exec.sh", "Dockerfile", "sandbox/shellrc", "images/add-user", "lua/dbox.lua",
        "inside/dbox-inside-x86_64", "inside/dbox-inside-aarch64",
        "tools/shell/tool.sh", "snippets.txt", "completion", "docs/install.md")),
}


@pytest.fixture
def prefix(box):
    return box.root / "a [prefix] 'x'"


@pytest.fixture
def installer(box, installation, prefix):
    def installer(action="install", checkout=installation.checkout, **settings):
        env = {"PREFIX": prefix, "BINARY": installation.d, **settings}
        return run(box, checkout / "scripts/install", action, env=env)
    return installer


def test_make_install_stages_under_destdir_and_uninstall_empties_it(box, installation, prefix):
    clone = clone_of(installation.checkout, box.root / "the clone")
    stage = box.root / "the stage"
    root = stage / prefix.relative_to("/")
    places = [f"PREFIX={prefix}", f"DESTDIR={stage}"]
    succeed(box, "chmod", "-R", "go=", clone)
    succeed(box, "make", "install", *places, cwd=clone, umask=0o077)
    assert EXPECTED <= files_under(root) and not prefix.exists()
    assert {stat.S_IMODE(path.stat().st_mode) for path in stage.rglob("*")} == {0o644, 0o755}
    assert all(path.resolve().is_relative_to(root) for path in root.rglob("*"))
    assert_does_its_job(box, root / "bin/d")

    succeed(box, "make", "uninstall", *places, cwd=clone)
    assert files_under(stage) == set() and not (root / "share/dbox").exists()


def test_upgrade_drops_what_is_no_longer_shipped(box, installation, installer, prefix):
    older = clone_of(installation.checkout, box.root / "older")
    write(older / "tools/retired/tool.sh", "")
    write(older / "exec.sh", "older")
    assert installer(checkout=older).status == 0
    box.d = prefix / "bin/d"
    assert "retired" in box.output("--tools")
    running = box.start("--repl")

    assert installer().status == 0
    assert running.finish(b"6 * 7\n").out == "42\n"
    assert not (prefix / "share/dbox/tools/retired").exists()
    assert files_under(prefix) == files_under(installation.prefix)
    assert (prefix / "share/dbox/exec.sh").read_text() != "older"


def test_files_of_others_outlive_upgrade_and_uninstall(box, installer, prefix):
    assert installer().status == 0
    others = {"bin/d", "bin/other", "share/dbox/tools/mine/tool.sh", "share/man/man1/d.1"}
    for name in others:
        (prefix / name).unlink(missing_ok=True)
        write(prefix / name, "theirs")
    upgrade = installer()
    assert upgrade.status == 0 and "bin/d is another program" in upgrade.err
    assert not os.path.lexists(prefix / "share/fish/vendor_completions.d/d.fish")
    assert (prefix / "share/zsh/site-functions/_dbox").read_text().startswith("#compdef dbox\n")

    succeed(box, prefix / "share/dbox/uninstall")
    assert {name: (prefix / name).read_text() for name in files_under(prefix)} == (
        dict.fromkeys(others, "theirs"))


def test_uninstall_takes_the_links_and_says_what_is_left(box, installer, prefix):
    assert installer().status == 0
    box.d = prefix / "bin/d"
    box.output("--link", "claude")
    (prefix / "bin/theirs").symlink_to("/bin/sh")
    assert installer().status == 0 and (prefix / "bin/claude").exists()
    box.state.mkdir(parents=True, exist_ok=True)
    said = box.host(shlex.quote(str(prefix / "share/dbox/uninstall")))
    assert files_under(prefix) == {"bin/theirs"}
    assert all(str(path) in said for path in (prefix / "bin/claude", box.tree, box.state))
    assert (box.tree / "claude/profiles/default").exists()


def test_uninstall_spares_a_d_that_was_replaced_since(installer, prefix):
    assert installer().status == 0
    (prefix / "bin/d").unlink()
    (prefix / "bin/d").symlink_to("other")
    assert installer("uninstall").status == 0
    assert files_under(prefix) == {"bin/d"}


@pytest.mark.parametrize("name", ["bin/dbox", "share/dbox/Dockerfile"])
def test_a_file_in_the_way_stops_both_before_any_change(installer, prefix, name):
    theirs = write(prefix / name, "theirs")
    result = installer()
    assert result.status == 1 and str(theirs) in result.err
    assert installer("uninstall").status == 1
    assert files_under(prefix) == {name} and theirs.read_text() == "theirs"


@pytest.mark.parametrize("path", ["~/.local", "local", ""])
def test_prefix_must_be_absolute(box, installer, path):
    before = box.snapshot()
    result = installer(PREFIX=path, DESTDIR=box.home)
    assert result.status == 1 and "absolute" in result.err
    assert box.snapshot() == before


def test_bin_may_be_a_link_into_a_dotfiles_folder(box, installer, prefix):
    dotfiles = box.home / "dotfiles/bin"
    dotfiles.mkdir(parents=True)
    prefix.mkdir()
    (prefix / "bin").symlink_to(dotfiles)
    assert installer().status == 0
    box.d = prefix / "bin/d"
    assert "shell" in box.output("--tools")
    assert installer("uninstall").status == 0
    assert files_under(dotfiles) == set() and files_under(prefix) == {"bin"}


def test_program_without_its_files_does_not_adopt_a_strangers(box):
    write(box.home / "exec.sh", "")
    box.d = write(box.home / "bin/dbox", box.d.read_bytes(), 0o755)
    assert "install it again" in box.refusal("--tools")


def test_deb_installs_runs_and_leaves_nothing(box, installation):
    clone = clone_of(installation.checkout, box.root / "clone")
    succeed(box, "make", "deb", cwd=clone)
    [built] = clone.glob("build/dbox_*.deb")
    package = shutil.move(built, box.root)
    shutil.rmtree(clone)

    def field(name):
        return succeed(box, "dpkg-deb", "--field", package, name).out

    for library in ("libc6", "liblua5.4", "libcurl", "libcjson", "libarchive", "libedit", "nettle"):
        assert library in field("Depends")

    root = box.root / "root"
    write(root / "var/lib/dpkg/status", "")
    # The libraries are the host's, which this root's database does not know.
    dpkg = ["dpkg", f"--root={root}", f"--log={box.root}/dpkg.log", "--path-include=*",
            "--force-depends,not-root,bad-path"]
    succeed(box, *dpkg, "--install", package)
    assert succeed(box, *dpkg, "--verify", "dbox").out == ""
    assert all(path.exists() for path in root.rglob("*")), "a link leads nowhere"
    for processor, kind in ("x86_64", "X86-64"), ("aarch64", "AArch64"):
        inside = root / f"usr/share/dbox/inside/dbox-inside-{processor}"
        assert kind in succeed(box, "readelf", "--file-header", inside).out
    assert (root / "usr/share/zsh/vendor-completions/_dbox").exists()
    assert "throwaway" in succeed(box, "man", "-M", root / "usr/share/man", "d").out
    assert_does_its_job(box, root / "usr/bin/d")
    assert box.output("--version") == f"dbox {field('Version')}"

    succeed(box, *dpkg, "--purge", "dbox")
    assert not (root / "usr").exists()
