"""network = "internet", the default: public addresses, and nothing of the user's own."""

import ipaddress
import json
import re
import socket
import socketserver
import subprocess
import uuid

import pytest

from harness.box import write
from harness.engine import BUSYBOX, STAND_IN
from harness.guards import assert_guarded, make_repository, succeeding
from harness.network import OWN, PRIVATE, PUBLIC, VPN, CompanyProxy, MockNetwork, sealed_gateway
from harness.servers import serving
from harness.services import SERVE, Service, fetch, free_port
from harness.spares import WarmBox, another_user
from harness.waiting import eventually
from harness.work import listing

OPEN = ("--set", 'network = "bridge"')
CAPABILITIES = "grep -E '^Cap|NoNewPrivs' /proc/self/status | cut -f2 | xargs"
NO_CAPABILITIES = 5 * "0000000000000000 " + "1\n"
ASK_BY_UDP = """python3 -c 'import socket as s; c = s.socket(type=s.SOCK_DGRAM); c.settimeout(20)
c.setsockopt(s.SOL_SOCKET, s.SO_BROADCAST, 1); c.sendto(b"x", ("%s", %d)); c.recv(1)'"""


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        self.request[1].sendto(self.request[0], self.client_address)


@pytest.fixture
def network(box):
    """Besides the public hosts, a server on every address of the namespace, at `port`."""
    with MockNetwork(sealed_gateway(), box.root, ["api.test"]) as network:
        network.port = network.serve(0, address="0.0.0.0")
        network.near = f"{PRIVATE}:{network.port}"
        network.answers["near.test"] = PRIVATE
        yield network


def fetching(*urls, options=""):
    return [f"curl -fsS -m 60 {options} {url} | grep -qx page" for url in urls]


def reached(box, *urls, flags=(), **options):
    attempts = fetching(*urls)
    passed = succeeding(box, attempts, *flags, **options)[0]
    return [url for url, attempt in zip(urls, attempts) if attempt in passed]


def approve(box, text):
    write(box.project / ".dbox.lua", text)
    return box.run("--allow")


def start_waiting(box, *flags, then="true"):
    """Returns a run that goes on to `then` at the end of its input, and its first pid."""
    run = box.start(*flags, "shell", "sh", "-c", f"echo up; cat; {then}")
    run.expect_line("up")
    [container] = [each for each in box.containers_in_use()
                   if each["Labels"]["dbox.role"] == "run" and each["State"] == "running"]
    return run, box.engine.inspect(container)["State"]["Pid"]


def in_network_of(pid, *argv):
    return subprocess.run(["nsenter", "--net", "--target", str(pid), *argv], check=True,
                          capture_output=True, text=True).stdout


def test_public_addresses_are_reached_and_private_ones_are_not(box, network):
    port = network.port
    messages = assert_guarded(
        box, [*fetching(network.near, f"near.test:{port}", f"[::ffff:{PRIVATE}]:{port}"),
              *fetching(network.near, options="--interface eth0")],
        still=[*fetching("far.test", f"{PUBLIC}:{port}", f"{VPN}:{port}"),
               "! env | grep -i _proxy"], off=OPEN)
    assert messages == (f"dbox: warning: the network refused {network.near}\n"
                        f"  to allow that in this project: d --allow-host {network.near}\n")


def test_this_machine_is_refused_by_each_of_its_addresses(box, network):
    addresses = [f"{address}:{network.port}" for address in (network.gateway, OWN)]
    names = ["host.containers.internal"] if box.engine.is_podman else []
    messages = assert_guarded(
        box, fetching(*addresses, *(f"{name}:{network.port}" for name in names)), off=OPEN)
    assert f"refused {', '.join(addresses)}" in messages


def test_name_that_a_virtual_machine_gives_its_host_is_closed_wherever_it_leads(
        box, network, proxy):
    proxy.edit_json("/info", lambda info: info.update(KernelVersion="6.1-other"))
    network.answers["host.docker.internal"] = VPN
    assert_guarded(box, fetching(f"host.docker.internal:{network.port}"),
                   still=fetching("far.test"), off=OPEN)


def test_refusal_is_a_reset_and_no_silence(box, network):
    box.write({"global.lua": 'allow_hosts = "other.test"'})
    result = box.run("shell", "python3", "-c", "import socket\n"
                     f"socket.create_connection(('{PRIVATE}', {network.port}), 60)")
    assert "ConnectionRefusedError" in result.err and f"refused {network.near}" in result.err


def test_datagrams_and_broadcasts_are_held_to_it_too(box, network):
    with serving(socketserver.UDPServer(("0.0.0.0", 0), Echo)) as echo:
        asking = [ASK_BY_UDP % (address, echo.server_address[1])
                  for address in (PRIVATE, "255.255.255.255", PUBLIC)]
        asking[1] = asking[1].replace("; c.recv(1)", "")  # Podman brings no answer to that back
        messages = assert_guarded(box, asking[:2], still=asking[2:], off=OPEN)
    assert f"refused {PRIVATE}:{echo.server_address[1]}\n" in messages


def test_another_container_is_refused(box, network):
    service = Service(box)
    service.write({"service.sh": SERVE, "tool.lua": 'ready = { "curl", "-fs", "localhost:8000" }'})
    service.do("-u")
    [settings] = service.inspect()["NetworkSettings"]["Networks"].values()
    assert_guarded(box, [f"curl -fsS -m 60 {settings['IPAddress']}:8000"], off=OPEN)


@pytest.mark.parametrize("flags", [OPEN, ()], ids=["bridge", "internet"])
def test_ipv6_is_held_to_it_too(box, network, flags):
    """The engine's bridge has no IPv6, so the test gives the container a link that has."""
    tag, public = uuid.uuid4().hex[:4].replace("0", "1"), "2001:db8::1"
    link, near, server = f"six{tag}", f"fd77:{tag}::1", socket.create_server(
        ("::", 0), family=socket.AF_INET6)
    with server:
        port = server.getsockname()[1]
        run, pid = start_waiting(box, *flags, then="".join(
            f"bash -c ': </dev/tcp/{address}/{port}' 2>/dev/null && echo {address};"
            for address in (near, "fe80::1%six", public)))
        subprocess.run(["sh", "-ec", f"""
            ip link add {link} type veth peer name six netns {pid}; ip link set {link} up
            ip address add {near}/64 dev {link} nodad; ip address add fe80::1/64 dev {link} nodad
            ip route replace local {public} dev lo"""], check=True)
        in_network_of(pid, "sh", "-ec", f"""
            echo 0 >/proc/sys/net/ipv6/conf/six/disable_ipv6; ip link set six up
            ip address add {near}2/64 dev six nodad; ip address add fe80::2/64 dev six nodad
            ip route add {public} via {near}""")
        result = run.finish()
    assert result.out.split() == ([near, "fe80::1%six", public] if flags else [public])
    assert (f"d --allow-host '[{near}]:{port}'" in result.err) == (not flags)


def test_rules_close_every_private_range_and_no_public_one(box, needs_root):
    sealed_gateway()
    run, pid = start_waiting(box)
    rules = in_network_of(pid, "nft", "list", "chain", "inet", "dbox", "output")
    assert run.finish().status == 0
    closed = [ipaddress.ip_network(text) for text in re.findall(r"daddr (\S+) goto refuse", rules)]

    def is_closed(text):
        wanted = ipaddress.ip_network(text)
        return any(each.version == wanted.version and wanted.subnet_of(each) for each in closed)
    for text in ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "100.64.0.0/10",
                 "0.250.250.254", "224.0.0.0/4", "255.255.255.255", "fc00::/7", "fe80::/10",
                 "ff00::/8", "64:ff9b::a00:0/104", OWN]:
        assert is_closed(text), text
    for text in ["198.18.0.0", "198.19.255.255", "9.255.255.255", "11.0.0.0", "172.15.255.255",
                 "172.32.0.0", "100.63.255.255", "100.128.0.0", "192.169.0.0", "223.255.255.255",
                 "2001:db8::1", "64:ff9b::cb00:7101"]:
        assert not is_closed(text), text


# Privileges


@pytest.mark.parametrize("uid", [0, 1500])
def test_nothing_but_the_monitor_has_a_capability_whatever_way_it_came_in(box, needs_root, uid):
    service = Service(box)
    service.write({"service.sh": f"echo >/dev/stderr; {CAPABILITIES} >/tmp/service; sleep 999",
                   "pre-exec": f"{CAPABILITIES} >/tmp/hook", "tool.lua": f"""ready = {{
                       "sh", "-c", [[{CAPABILITIES} >/tmp/ready; test -s /tmp/service]] }}"""})
    if uid:
        box.become(uid, uid)
    assert "denied" not in service.do("-u") + box.run("--logs", service.name).err
    assert box.sh(f"cat /tmp/service /tmp/ready /tmp/hook; {CAPABILITIES}",
                  service.name) == 4 * NO_CAPABILITIES
    (service.slot / "sandbox/door.1").unlink(missing_ok=True)
    assert box.sh(CAPABILITIES, service.name) == NO_CAPABILITIES
    assert box.sh("id -u; id -G", service.name) == box.output(
        *OPEN, "shell", "sh", "-c", "id -u; id -G")
    held = box.sh("cat /proc/[0-9]*/status 2>/dev/null | grep CapPrm | cut -f2", service.name)
    assert set(held.split()) == {"0000000000000000", "0000000000001000"}
    service.do("-d")

    name = box.output("-b", "shell", "sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done").strip()
    assert box.run("--join", name, "sh", "-c",
                   f"{CAPABILITIES}; touch /tmp/go").out == NO_CAPABILITIES


def test_tool_that_is_root_cannot_reopen_it(box, network):
    """It redirects an allowed name, has the monitor look again, and turns on the monitor."""
    box.write({"global.lua": 'allow_hosts = "far.test"'})
    monitor = "$(grep -l 'CapPrm:.*1000$' /proc/[0-9]*/status | head -1 | xargs dirname)"
    attempts = [f"echo {PRIVATE} far.test >>/etc/hosts; getent hosts far.test | grep {PRIVATE}",
                "/sandbox/dbox-inside reopen /sandbox/firewall/hosts 0",
                f"echo {PRIVATE} >>/sandbox/firewall/hosts", f"test -d {monitor}",
                f": <{monitor}/mem", f"readlink {monitor}/fd/3", *fetching(network.near),
                f"kill -9 $(basename {monitor})", *fetching(f"near.test:{network.port}")]
    passed = succeeding(box, attempts)[0]
    assert set(passed) - {attempts[0], attempts[7]} == {attempts[1], attempts[3]}
    assert reached(box, network.near, flags=OPEN)


@pytest.mark.parametrize("name", ["NET_ADMIN", "NET_RAW", "SYS_ADMIN", "SYS_PTRACE"])
def test_capability_that_would_get_past_it_stops_the_run(box, name):
    box.tool({"tool.lua": f'cap_add = "{name}"'})
    message = box.refusal("t", "true")
    assert f"tool.lua:1: with the capability {name}" in message and '"bridge"' in message
    assert box.output(*OPEN, "t", "true") == ""


def test_other_capabilities_are_kept_as_they_were_granted(box):
    grant = ("--set", 'cap_add = { "CHOWN", "SETUID" }', "shell", "grep", "CapBnd",
             "/proc/self/status")
    assert box.output(*grant) == box.output(*OPEN, *grant) == "CapBnd:\t0000000000000081\n"


def test_image_that_could_redirect_the_launcher_stops_the_run(box):
    box.tool({"tool.lua": f'image = "{BUSYBOX}"; build.link = "mkdir /x; ln -s /x /sandbox"'})
    assert box.output(*OPEN, "t", "true") == ""
    assert "has taken the place of /sandbox" in box.refusal("t", "true")


def test_engine_that_cannot_hold_it_stops_the_run_and_names_the_setting(box, proxy):
    proxy.alter_request = lambda data: data.replace(b'["NET_ADMIN",', b'["NET_RAW",  ')
    message = box.refusal("shell", "touch", "ran")
    assert "this engine cannot keep the run from your machine" in message
    assert 'network = "restricted", or "bridge"' in message and not (box.project / "ran").exists()
    assert box.output(*OPEN, "shell", "true") == ""


# Other kinds of container


def test_spare_is_behind_it_too(box, installation, network):
    with another_user(WarmBox, box, installation) as user:
        result = user.run("shell", "curl", "-fs", network.near, "far.test")
        assert result.out == "page\n" and f"refused {network.near}" in result.err
    assert reached(box, network.near, flags=OPEN)


def test_service_keeps_its_ports_and_its_firewall_through_a_restart(box, network):
    service, port, datagrams = Service(box), free_port(), free_port(socket.SOCK_DGRAM)
    echo = ("import socket as s; c = s.socket(type=s.SOCK_DGRAM); c.bind(('', 5353))\n"
            "while True: c.sendto(*c.recvfrom(9))")
    service.write({
        "service.sh": f'curl -s {network.near}; python3 -c "{echo}" & cd /etc; {SERVE}',
        "tool.lua": 'ready = { "curl", "-fs", "localhost:8000" }; allow_hosts = "far.test"',
        "profiles/default/profile.lua": f'ports[8000] = {port}; ports["5353/udp"] = {datagrams}'})
    service.do("-u")
    assert fetch(port, "/hostname")
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(60)
        client.sendto(b"echo", ("127.0.0.1", datagrams))
        assert client.recv(9) == b"echo"
    logs = box.run("--logs", service.name)
    assert f"the network refused {network.near}" in logs.out + logs.err and not network.requests

    box.run(service.name, "sh", "-c", f"echo {PRIVATE} far.test >>/etc/hosts; "
            f"echo nameserver {PRIVATE} >>/etc/resolv.conf")
    box.engine.call("POST", f"/containers/{service.container_name}/restart", t=0)
    assert eventually(lambda: fetch(port, "/hostname"))
    assert PRIVATE not in box.sh("cat /etc/hosts /etc/resolv.conf", service.name)
    result = box.run(service.name, "curl", "-fs", network.near)
    assert result.out == "" and f"refused {network.near}" in result.err
    assert box.run(service.name, "true").err == ""

    service.do(*OPEN, "-r")
    assert network.requests
    assert 'was started without network = "internet"' in box.refusal(service.name, "true")


def test_companion_and_a_joining_command_are_behind_the_runs(box, network):
    box.write({"db/tool.lua": 'ready = { "curl", "-fs", "localhost:8000" }',
               "db/service.sh": f"cd /tmp; curl -s {network.near} >got; {SERVE}",
               "global.lua": 'with = "db"'})
    assert_guarded(box, fetching("localhost:8000/got"), still=["curl -fs localhost:8000/got"],
                   off=OPEN)
    for flags, page in [(OPEN, "page\n"), ((), "")]:
        run, _ = start_waiting(box, *flags)
        [name] = [each["name"] for each in listing(box) if each["state"] == "running"]
        assert box.run("--join", name, "curl", "-s", network.near).out == page
        assert (f"refused {network.near}" in run.finish().err) == (not page)
        assert eventually(lambda: not box.containers_in_use())
    box.write({"db/tool.local.lua": 'cap_add = "NET_ADMIN"'})
    assert "with the capability NET_ADMIN" in box.refusal("shell", "true")


def test_commands_for_creation_are_behind_it_too(box, network):
    for flags, page in [(OPEN, "page\n"), ((), "")]:
        write(box.project / ".devcontainer.json", json.dumps({
            "image": STAND_IN, "postCreateCommand":
            f"curl -s {network.near} >~/got; {CAPABILITIES} >>~/got # {uuid.uuid4()}"}))
        box.output("--allow")
        assert box.output(*flags, "shell", "sh", "-c", "cat ~/got") == page + NO_CAPABILITIES


def test_proxy_of_a_hidden_key_obeys_it(box, network):
    box.write({"global.lua": 'env.KEY = secret { env = "HOME", hosts = "api.test" }'})
    port, through = network.port, "-x $https_proxy --noproxy ''"
    urls = [network.near, f"near.test:{port}", f"{OWN}:{port}"]
    messages = assert_guarded(
        box, [*fetching(*urls, options=through), *fetching(*urls, options="--noproxy '*'")],
        still=fetching("far.test", options=through), off=OPEN)
    assert f"near.test:{port} (at the private address {PRIVATE})" in messages
    assert reached(box, *urls, flags=("--set", 'allow_hosts = "10.77.0.0/16"')) == urls[:2]


# What opens it


def test_allow_hosts_opens_addresses_ranges_ports_and_names(box, network):
    other = f"{PRIVATE}:{network.serve(0, address=PRIVATE)}"
    urls = [network.near, f"near.test:{network.port}", other, f"{OWN}:{network.port}"]
    for entry, opened in [(PRIVATE, urls[:3]), ("10.0.0.0/8", urls[:3]), ("10.78.0.0/16", []),
                          (network.near, urls[:2]), ("near.test", urls[:3]),
                          (f"near.test:{network.port}", urls[:2]), (OWN, urls[3:])]:
        assert reached(box, *urls, flags=("--set", f'allow_hosts = "{entry}"')) == opened, entry


def test_allowed_name_is_looked_up_again_once_it_has_moved(box, network):
    url = f"moving.test:{network.port}"
    run, _ = start_waiting(box, "--set", 'allow_hosts = "moving.test"',
                           then=f"until curl -fs {url}; do sleep 0.5; done")
    assert eventually(lambda: "moving.test" in network.looked_up)
    network.answers["moving.test"] = PRIVATE
    assert run.finish().out == "page\n"


SETTINGS = {
    "a variable": (".dbox/global.lua", 'env.ANTHROPIC_BASE_URL = "http://%s/v1"'),
    "an env file": (".dbox/env", "OPENAI_BASE_URL=http://%s/v1\n"),
    "npm's mirror": (".npmrc", "registry=http://%s/\n"),
    "pip's mirror": (".config/pip/pip.conf", "[global]\nindex-url = http://%s/simple\n"),
    "git's rewriting": (".gitconfig", '[url "ssh://git@%s/"]\ninsteadOf = work:\n'),
}


@pytest.mark.parametrize("kind", SETTINGS)
def test_users_own_setting_opens_that_port_unless_a_run_could_write_it(box, network, kind):
    (path, text), url = SETTINGS[kind], f"near.test:{network.port}"
    other = f"near.test:{network.serve(0, address=PRIVATE)}"
    make_repository(box)
    write(box.home / path, text % url)
    assert reached(box, url, other) == [url]
    (box.home / path).rename(box.project / "settings")
    (box.home / path).symlink_to(box.project / "settings")
    assert reached(box, url, other) == []


def test_endpoint_of_the_command_line_and_the_users_proxy_are_reached(box, network):
    assert reached(box, network.near, flags=("-e", "URL"), env={"URL": f"http://{network.near}"})
    with serving(CompanyProxy(PRIVATE)) as company:
        box.env["http_proxy"] = f"http://ada:secret@{company.address}"
        proxied = box.output("--set", "proxy_env = true", "shell", "curl", "-s", "a.test")
        assert proxied == "proxied\n"
        assert box.run("shell", "curl", "-s", "-x", company.address, "a.test").out == ""


def test_remote_is_reached_if_the_user_added_it_and_not_if_a_run_did(box, network):
    add = f"git remote add origin http://{network.near}/r"
    make_repository(box)
    assert not reached(box, network.near)
    box.host(add)
    assert reached(box, network.near)

    for name, inside in [("bare", "."), ("outer", "inner")]:
        (box.home / name).mkdir()
        box.sh(f"git init -q {inside}; cd {inside}; {add}", cwd=box.home / name)
        assert network.near in box.host("git remote -v", cwd=box.home / name / inside)
        assert not reached(box, network.near, cwd=box.home / name / inside)


def test_project_opens_nothing_private(box, network):
    urls = [network.near, f"near.test:{network.port}", f"own.test:{network.port}"]
    network.answers["own.test"] = OWN
    text = (f'allow_hosts = {{ "10.0.0.0/8", "{OWN}", "{urls[1]}", "{urls[2]}", "far.test" }}\n'
            f'env.URL = "http://{network.near}"\n')
    for more in ("", 'network = "restricted"'):
        approve(box, text + more)
        assert reached(box, *urls, "far.test") == ["far.test"]
    approve(box, "")
    box.write({"global.lua": text})
    assert reached(box, *urls) == urls


@pytest.mark.parametrize("kind", ["internet", "restricted"])
def test_allow_host_opens_it_at_once_and_for_later_runs_of_this_project(box, network, kind):
    elsewhere, url = box.home / "elsewhere", f"near.test:{network.port}"
    elsewhere.mkdir()
    box.write({"global.lua": f'network = "{kind}"'})
    service = Service(box)
    service.do("-u")
    script = f"curl -fs {url} || echo shut; cat; curl -fs {url}"
    runs = [box.start("shell", "sh", "-c", script, cwd=cwd) for cwd in (box.project, elsewhere)]
    for run in runs:
        run.expect_line("shut")
    result = box.run("--allow-host", url, *[network.near] * (kind == "restricted"))
    assert result.status == 0 and f"{service.name}-default" in result.err
    assert [run.finish().out for run in runs] == ["page\n", ""]
    assert reached(box, url, tool=service.name) and reached(box, url)
    assert not reached(box, url, cwd=elsewhere)


def test_join_takes_no_hosts_and_says_what_does(box):
    run, _ = start_waiting(box)
    assert "d --allow-host" in box.refusal("--set", 'allow_hosts = "a.test"', "--join")
    assert run.finish().status == 0
