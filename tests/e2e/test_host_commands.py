"""host_commands, the browser, signing, and --link."""

import socket
import urllib.parse

import pytest

from harness.box import write
from harness.bridge import ECHO_SERVER, echoed, place, stand_in_browser
from harness.engine import BUSYBOX
from harness.guards import IDENTITY, make_repository
from harness.pages import blocks
from harness.process import Process
from harness.services import free_port
from harness.waiting import eventually

COMMANDS = """
host_commands.args = function(call) call.write(table.concat(call.args, "|")); return #call.args end
host_commands.shout = function(call) call.exec({ "tr", "a-z", "A-Z" }, call.stdin) end
host_commands.on_host = function(call) call.exec { "sh", "-c", call.args[1] } end
host_commands.endless = function() while true do end end
"""
OPEN = ("--set", 'open_hosts = { "allowed.example", "*.wild.example" }')
COMMIT = "git commit -q --allow-empty -m x; git tag -m t t; git cat-file commit HEAD"


@pytest.fixture
def commands(box):
    box.write({"global.lua": COMMANDS})


@pytest.mark.parametrize("where", ["new", "service", "exec"])
def test_command_exists_only_when_granted_and_has_arguments_input_and_status(box, where):
    tool = place(box, where)
    assert box.run(tool, "args").status == 127
    box.write({"global.lua": COMMANDS})
    result = box.run(tool, "sh", "-c", """env -i "$(command -v args)" '' '$(a) b' -é; echo " $?"
        args; printf 'a\\0b' | shout; on_host 'echo out; echo err >&2; exit 7'; echo $?; cat""",
                     data=b"unread")
    assert result.out == "|$(a) b|-é 3\nA\0Bout\n7\nunread" and result.err.startswith("err\n")


def test_commands_work_on_busybox_without_a_network_and_many_at_once(box, commands):
    box.write({"config": f"IMAGE={BUSYBOX}\nNETWORK=none"})
    out = box.sh('for i in $(seq 40); do on_host "echo $i" & done; wait')
    assert sorted(map(int, out.split())) == list(range(1, 41))


def test_limits_of_a_command_end_that_call_alone(box, commands):
    result = box.run("shell", "sh", "-c", """endless; head -c 1048577 /dev/zero | shout
                     head -c 1048576 /dev/zero | shout | wc -c""")
    assert result.out == "1048576\n" and "processor time" in result.err and "1 MiB" in result.err


def test_slow_command_holds_up_nothing_and_ends_with_its_caller(box, commands):
    run = box.start("shell", "sh", "-c", """
        on_host 'trap "touch ended; exit" TERM; echo begun; while :; do sleep 0.1; done' &
        read go; args other; echo; kill $!; read go""")
    run.expect_line("begun")
    run.stdin.write(b"\n")
    run.expect_line("other")
    assert eventually((box.project / "ended").exists)


def test_recipes_of_the_docs(box):
    write(box.home / "bin/code", '#!/bin/sh\necho "${0##*/} $*"\n', 0o755)
    box.env["PATH"] = f"{box.home}/bin:{box.env['PATH']}"
    box.write({"global.lua": "".join(b for b in blocks("host.md", "lua") if "host_commands" in b)})
    write(box.project / "file", "")
    (box.project / "link").symlink_to("/etc/passwd")
    assert box.sh('edit file; edit link || echo no; edit "$PWD/../x" || echo no') == \
        f"code -- {box.project}/file\nno\nno\n"


def test_link_is_opened_only_for_a_listed_host(box):
    opened = stand_in_browser(box)
    assert box.run("shell", "xdg-open", "https://allowed.example").status == 127
    links = ["https://allowed.example/a?b=$(c)&d", "HTTP://Deep.Wild.example:80"]
    box.output(*OPEN, "shell", "sh", "-ec", 'xdg-open "$0"; "$BROWSER" "$1"', *links)
    assert opened() == links


def test_other_links_fail_so_that_the_tool_prints_them(box):
    opened = stand_in_browser(box)
    links = ["file:///etc/passwd", "https://allowed.example@other.example", "allowed.example",
             "-https://allowed.example", "https://other.example\\@allowed.example", "https://",
             "https://allowed.example/\n", "https://allowed.example.other.example",
             "https://wild.example", "https://allowed.example:81",
             "https://other.example#.wild.example", "https://allowed.example/ --flag"]
    result = box.run(*OPEN, "shell", "sh", "-c", 'for l; do xdg-open "$l"; echo $?; done', "-",
                     *links)
    assert result.out == "1\n" * len(links) and opened() == []
    assert "other.example is not in open_hosts" in result.err


def test_a_flood_of_links_opens_a_few(box):
    opened = stand_in_browser(box)
    box.output(*OPEN, "shell", "sh", "-c",
               "for i in $(seq 100); do xdg-open https://allowed.example & done; wait")
    assert 1 <= len(opened()) <= 6


def test_callback_of_a_login_is_forwarded_and_a_taken_one_is_named(box):
    opened, port = stand_in_browser(box), free_port()
    link = "https://allowed.example/?" + urllib.parse.urlencode(
        {"state": "x", "redirect_uri": f"http://localhost:{port}/callback"})
    words = (*OPEN, "shell", "sh", "-c", f'xdg-open "$0" && exec python3 -c "$1" {port}', link,
             ECHO_SERVER)
    with socket.create_server(("127.0.0.1", port)):
        result = box.run(*words)
    assert result.status == 1 and f"port {port}" in result.err and opened() == []
    box.start(*words).expect_line("up")
    assert echoed(port) == b"hello=5" and opened() == [link]


@pytest.fixture
def signer(box):
    make_repository(box)
    agent = box.env["SSH_AUTH_SOCK"] = box.root / "agent"
    box.launch(Process, ["ssh-agent", "-D", "-a", agent])
    assert eventually(agent.exists)
    box.host("ssh-keygen -q -t ed25519 -N '' -f ~/key; ssh-add -q ~/key\n"
             "echo test@example.test $(cat ~/key.pub) >~/signers")

    def configure(key, kind="ssh"):
        write(box.home / ".gitconfig", f"""{IDENTITY}[user]\nsigningkey = {key}
            [commit]\ngpgsign = true\n[tag]\ngpgsign = true\n[gpg]\nformat = {kind}
            [gpg "ssh"]\nallowedSignersFile = ~/signers\n""")
    return configure


@pytest.mark.parametrize("key", ["~/key", "~/key.pub", "key::{}"])
def test_commits_are_signed_through_the_agent_with_no_mount_and_no_key(box, signer, key):
    signer(key.format((box.home / "key.pub").read_text().strip()))
    result = box.run("--set", "ssh_agent = true", "shell", "sh", "-ec", COMMIT + """
        git verify-commit HEAD
        ! grep -rs -e ssh-agent -e 'BEGIN OPENSSH PRIVATE' /proc/mounts ~ /sandbox""")
    assert result.status == 0 and "warning" not in result.err, result.err
    box.host("git verify-commit HEAD; git verify-tag t")


@pytest.mark.parametrize("key, kind, lua", [
    ("~/key", "ssh", ""), ("ABCD", "openpgp", "ssh_agent = true"),
    ("key::ssh-ed25519 AAAA", "ssh", "ssh_agent = true"), ("~/key", "ssh", "protect = nil")])
def test_where_signing_cannot_work_commits_succeed_and_dbox_says_so_once(box, signer, key, kind,
                                                                         lua):
    signer(key, kind)
    box.host("git config commit.gpgsign true")
    box.write({"global.lua": lua})
    result = box.run("shell", "sh", "-ec", COMMIT)
    assert result.status == 0 and "gpgsig" not in result.out and result.err.count("not signed") == 1
    assert box.run("shell", "true").err == ""


def test_link_runs_the_tool_with_all_its_arguments_and_replaces_nothing(plain_box):
    box = plain_box
    box.tool({"tool.sh": 'echo "$DBOX_PROFILE $*"'})
    box.env["PATH"] = f"{box.d.parent}:/usr/bin:/bin"
    assert box.host("d --link t; d --link t; d -y --link t-work; t -h -p 1; t-work --complete a") \
        == "default -h -p 1\nwork --complete a\n"
    own = write(box.d.with_name("shell"), "mine")
    assert "replaces no file" in box.refusal("--link", "shell") and own.read_text() == "mine"
    assert "no tool" in box.refusal("--link", "nonesuch")
    first = write(box.home / "bin/t", "", 0o755)
    assert "comes first" in box.run("--link", "t", env={"PATH": first.parent}).err
