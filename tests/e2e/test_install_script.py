"""./install.sh."""

import shutil

import pytest

from harness.box import write
from harness.clone import assert_does_its_job, clone_of, files_under, run, succeed
from harness.terminal import Terminal

SYSTEM_PATH = "/usr/bin:/bin"
PATH_LINE = 'export PATH="$HOME/.local/bin:$PATH"'
COMPLETION_LINE = "source ~/.local/share/dbox/completion"


@pytest.fixture
def script(box, installation):
    box.env.update(PATH=SYSTEM_PATH, SHELL="/bin/bash", TMPDIR=box.root)
    return clone_of(installation.checkout, box.root / "a clone") / "install.sh"


def lines_to_add(box, script, **env):
    output = succeed(box, script, env=env).out
    return [line.strip() for line in output.splitlines() if line.startswith("    ")]


def fake_programs(box, **programs):
    for name, text in programs.items():
        write(box.root / "fakes" / name, f"#!/bin/sh\n{text}\n", 0o755)
    box.env["PATH"] = f"{box.root}/fakes:{SYSTEM_PATH}"


def test_new_user_follows_the_printed_lines_and_deletes_the_clone(box, script):
    lines = lines_to_add(box, script)
    assert lines == [PATH_LINE, COMPLETION_LINE]
    assert all(name.startswith(".local/") for name in files_under(box.home))
    write(box.home / ".bashrc", "\n".join(lines))
    assert lines_to_add(box, script) == []

    shutil.rmtree(script.parent)
    found = box.host(". ~/.bashrc; command -v d dbox; complete -p d").splitlines()
    assert found[:2] == [f"{box.home}/.local/bin/{name}" for name in ("d", "dbox")]
    assert "_dbox" in found[2]
    assert_does_its_job(box, found[0])

    succeed(box, box.home / ".local/share/dbox/uninstall")
    assert files_under(box.home / ".local/bin") | files_under(box.home / ".local/share") == set()
    assert (box.tree / "shell/tool.lua").exists()


def test_only_the_missing_lines_are_printed_in_the_words_of_each_shell(box, script):
    on_path = f"{box.home}/.local/bin:{SYSTEM_PATH}"
    write(box.home / ".bashrc", f"# {COMPLETION_LINE}\n")
    assert lines_to_add(box, script, PATH=on_path) == [COMPLETION_LINE]
    assert lines_to_add(box, script, SHELL="/usr/bin/fish") == ["fish_add_path ~/.local/bin"]
    write(box.home / ".zshrc", f"source $ZSH/oh-my-zsh.sh\n{COMPLETION_LINE}\n")
    [alias] = lines_to_add(box, script, SHELL="/bin/zsh", PATH=on_path)
    assert alias.startswith("alias d=dbox")


def test_someone_elses_d_is_replaced_only_after_a_yes_and_is_kept(box, script):
    d = write(box.home / ".local/bin/d", "theirs", 0o755)

    def answer(text):
        terminal = box.launch(Terminal, ["bash", script])
        terminal.expect_exact("Replace it? [y/N]")
        terminal.sendline(text)
        assert terminal.finish() == 0

    assert "left alone" in succeed(box, script).err
    answer("")
    assert d.read_text() == "theirs" and d.with_name("dbox").exists()
    answer("y")
    assert d.samefile(d.with_name("dbox"))
    assert d.with_name("d.before-dbox").read_text() == "theirs"


def test_another_d_in_path_is_pointed_out(box, script):
    fake_programs(box, d="")
    assert f"d is {box.root}/fakes/d" in succeed(box, script).out


def test_missing_libraries_are_named_before_anything_is_built(box, script):
    result = run(box, script, env={"PKG_CONFIG_LIBDIR": box.root / "none"})
    assert result.status == 1
    assert "libcjson" in result.err and "scripts/deps build" in result.err
    assert files_under(box.home) == set()


def test_on_fedora_the_static_c_library_is_named_before_anything_is_built(box, script):
    """Debian, dressed up: there is no apt-get, and the linker finds no libc.a."""
    fake_programs(box, cc='case " $* " in *" -static "*) echo cannot find -lc >&2; exit 1; esac\n'
                          'exec /usr/bin/cc "$@"')
    for name in "bash basename dirname make pkg-config sed uname xargs echo".split():
        (box.root / "fakes" / name).symlink_to(shutil.which(name))
    result = run(box, script, env={"PATH": box.root / "fakes"})
    assert result.status == 1 and "missing here: glibc-static\n" in result.err
    assert "apt-get" not in result.err and "Building dbox..." not in result.out


def test_on_macos_homebrews_packages_are_named_and_keg_only_ones_found(box, script):
    """Linux, dressed up: pkg-config finds libarchive only where Homebrew would keep it."""
    brew, linked = box.root / "home brew", box.root / "linked"
    for folder in succeed(box, "pkg-config", "--variable=pc_path", "pkg-config").out.split(":"):
        run(box, "cp", "-RLT", folder.strip(), linked)
    keg_only = (linked / "libarchive.pc").rename(box.root / "libarchive.pc")
    box.env["PKG_CONFIG_LIBDIR"] = linked
    # The Makefile must still link for Linux.
    fake_programs(box, brew=f"echo '{brew}'", zig="exit 1",
                  uname='[ -n "$MAKELEVEL$MAKEFLAGS" ] && exec /bin/uname "$@" || echo Darwin',
                  make='MAKEFLAGS=-s exec /usr/bin/make "$@"')

    result = run(box, script)
    assert result.status == 1 and "missing here: libarchive\n" in result.err
    formulae = result.err.partition("brew install ")[2].split()
    assert {"lua@5.4", "cjson", "libarchive", "libedit", "nettle", "curl", "zig"} <= set(formulae)

    write(brew / "opt/libarchive/lib/pkgconfig/libarchive.pc", keg_only.read_text())
    assert f"{box.home}/.bash_profile" in succeed(box, script).out
