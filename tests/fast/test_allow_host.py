"""--allow-host, as far as it needs no container, and what a project may do to the network."""

import json

import pytest

from harness.box import write

FILE = "projects.local.lua"


def allowed(box, **options):
    settings = json.loads(box.output("--show", "--json", "shell", **options))["settings"]
    return [host["key"] for host in settings.get("allow_hosts", [])]


def test_hosts_are_saved_once_and_for_this_project_alone(box):
    odd = box.home / 'it\'s "]] \\ end\n$(x)'
    odd.mkdir()
    hosts = ["nas.test", "10.0.0.0/8", "[fd00::1]:8080", "fd00::/8", "10.1.2.3:22"]
    box.output("--allow-host", "NAS.test", *hosts[1:], cwd=odd)
    saved = (box.tree / FILE).read_bytes()
    box.output("--allow-host", *hosts, cwd=odd)
    assert (box.tree / FILE).read_bytes() == saved
    assert allowed(box, cwd=odd) == hosts and allowed(box) == []


def test_file_keeps_its_bytes_its_mode_and_its_link(box):
    before = '\ufeffallow_hosts = "old.test"\r\n-- no newline after this'.encode()
    real = write(box.home / "dotfiles/projects.lua", before, 0o640)
    (box.tree / FILE).symlink_to(real)
    box.output("--allow-host", "new.test")
    assert real.read_bytes().startswith(before) and real.stat().st_mode & 0o777 == 0o640
    assert allowed(box) == ["old.test", "new.test"]


@pytest.mark.parametrize("text", [b"do end return", b"--[[ open", "x = 1\n".encode("utf-16")])
def test_file_that_another_line_would_break_is_left_alone(box, text):
    write(box.tree / FILE, text)
    box.refusal("--allow-host", "a.test")
    assert (box.tree / FILE).read_bytes() == text


def test_several_at_once_lose_no_line(box):
    hosts = [f"h{number}.test" for number in range(8)]
    for run in [box.start("--allow-host", host) for host in hosts]:
        assert run.finish().status == 0
    assert sorted(allowed(box)) == hosts


@pytest.mark.parametrize("host", ["10.0.0.0/33", "10.0.0/8", "a.test/8", "http://a.test", '"}', "*",
                                  "[fd00::1", "[a.test]:80", "10.0.0.1:0", "fd00::/129"])
def test_what_is_no_host_is_refused_and_nothing_is_saved(box, host):
    assert "is not a host" in box.refusal("--allow-host", "fine.test", host)
    assert not (box.tree / FILE).exists()


def test_it_needs_a_host(box):
    assert "needs a name, an address or a range" in box.refusal("--allow-host", status=2)


@pytest.mark.parametrize("line, is_allowed", [
    ('network = "bridge"', False), ('network = "other"', False), ('network = "host"', False),
    ('mounts["/etc/hosts"] = file ".dbox.lua"', False), ('mounts["/etc"] = dir "."', False),
    ('network = "restricted"', True), ('network = "none"', True), ("network = nil", True)])
def test_project_can_close_the_default_network_but_not_loosen_it(box, line, is_allowed):
    write(box.project / ".dbox.lua", line)
    box.run("--allow")
    result = box.run("--show", "shell")
    assert (result.status == 0, "cannot" in result.err) == (is_allowed, not is_allowed)


def test_projects_addresses_are_left_out_with_the_line_that_allows_them(box):
    write(box.project / ".dbox.lua", 'allow_hosts = { "10.0.0.0/8", "a.test" }')
    box.output("--allow")
    assert allowed(box) == ["a.test"]
    assert "d --allow-host 10.0.0.0/8" in box.run("--show", "shell").err
