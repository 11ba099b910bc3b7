"""network = "restricted": allow_hosts by name, and no other way out."""

import contextlib
import json
import os
import signal
import socket

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.guards import assert_guarded, make_repository, succeeding
from harness.network import PRIVATE, CompanyProxy, MockNetwork, sealed_gateway
from harness.process import Process
from harness.servers import serving
from harness.services import SERVE, Service, fetch, free_port
from harness.spares import WarmBox, another_user
from harness.waiting import eventually

OPEN = ("--set", 'network = "bridge"')
TLS_NAMES = ["allowed.test", "refused.test", "a.wild.test"]


@pytest.fixture
def network(box):
    with MockNetwork(sealed_gateway(), box.root, TLS_NAMES) as network:
        yield network


def restrict(box, *hosts, more=""):
    listed = ", ".join(f'"{host}"' for host in hosts)
    box.tool({"tool.lua": f'network = "restricted"\nallow_hosts = {{ {listed} }}\n{more}'})


def fetching(*urls, options=""):
    return [f"curl -fsS -m 60 --cacert ca.pem {options} {url} | grep -qx page" for url in urls]


def volumes(box):
    labelled = json.dumps({"label": [f"dbox.home={box.tree}"]})
    return box.engine.call("GET", "/volumes", filters=labelled)["Volumes"] or []


def test_only_allowed_names_wildcards_and_ports_are_reached(box, network):
    port = network.other_port
    restrict(box, "Allowed.test", "*.wild.test", f"port.test:{port}")
    write(box.project / "ca.pem", network.certificate.read_bytes())
    assert_guarded(
        box, [*fetching("refused.test", "https://refused.test", "wild.test",
                        "notwild.test", "sub.allowed.test", "allowed.test.refused.test",
                        "allowedxtest", f"allowed.test:{port}", f"a.wild.test:{port}", "port.test",
                        "allowed.test@refused.test"),
              *fetching(f"allowed.test:{port}", "port.test", options="--proxytunnel"),
              *fetching("refused.test", options="-H 'Host: allowed.test'")],
        still=[*fetching("allowed.test", "https://allowed.test", "ALLOWED.test",
                         "https://a.wild.test", "a.b.wild.test", f"port.test:{port}"),
               *fetching(f"port.test:{port}", options="--proxytunnel")],
        off=OPEN, tool="t")


def test_there_is_no_direct_address_no_dns_and_no_host_service(box, network):
    restrict(box, "allowed.test")
    write(box.project / "ca.pem", network.certificate.read_bytes())
    addresses = (network.address, f"{network.address}:{network.other_port}")
    ways_out = [*fetching(*addresses, "refused.test"),
                *fetching(*addresses, "allowed.test", options="--noproxy '*'"),
                "getent hosts leak.test", "grep -q 00000000 /proc/net/route"]
    assert_guarded(box, ways_out, off=OPEN, tool="t")
    assert {"leak.test", "refused.test"} <= network.looked_up

    network.looked_up.clear()
    network.requests.clear()
    box.run("t", "sh", "-c", "\n".join(ways_out))
    assert not {"leak.test", "refused.test"} & network.looked_up and not network.requests


def test_refused_hosts_are_listed_with_a_line_that_allows_them(box, network):
    restrict(box, more=f'ca_certs = "{network.certificate}"')
    port = network.other_port
    script = f"curl -fs one.test; curl -fs one.test/; curl -fs https://refused.test two.test:{port}"
    refused = box.run("t", "sh", "-c", script)
    assert refused.out == "" and f"refused one.test, refused.test, two.test:{port}\n" in refused.err
    line = refused.err.splitlines()[-1].partition(": ")[2]
    assert line == f"d --allow-host one.test refused.test two.test:{port}"

    box.host(line)
    allowed = box.run("t", "sh", "-c", script)
    assert (allowed.out, allowed.err) == ("page\n" * 4, "")


def test_git_clones_through_it_unconfigured(box, network):
    origin = make_repository(box, box.home / "origin") / ".git"
    box.host("git update-server-info", cwd=origin)
    for path in filter(lambda path: path.is_file(), origin.rglob("*")):
        network.pages[f"/r/{path.relative_to(origin)}"] = ("text/plain", path.read_bytes())
    network.pages["/r/info/refs?service=git-upload-pack"] = network.pages["/r/info/refs"]
    restrict(box, "allowed.test", more=f'ca_certs = "{network.certificate}"')
    refused, allowed = (f"git clone https://{host}.test/r /tmp/{host}; test -s /tmp/{host}/file"
                        for host in ("refused", "allowed"))
    assert_guarded(box, [refused], still=[allowed], off=OPEN, tool="t")


def test_image_with_only_busybox_and_a_caller_who_is_not_root(box, network, needs_root):
    restrict(box, "allowed.test", more=f'image = "{BUSYBOX}"')
    box.become(1500, 1500)
    assert_guarded(box, ["wget -qO- http://refused.test/"],
                   still=["wget -qO- http://allowed.test/"], off=OPEN, tool="t")


def test_post_hooks_still_have_the_network_after_ctrl_c(box, network):
    restrict(box, "allowed.test", more='post_exec.tell = "curl -fsS allowed.test"')
    terminal = box.terminal("t", "tr", "a-z", "A-Z")
    terminal.sendline("up")
    terminal.expect("UP")
    terminal.sendintr()
    assert terminal.finish() == 130 and "page" in terminal.transcript


@pytest.mark.parametrize("ending", ["exit", "killed"])
def test_sidecar_has_no_privilege_and_goes_away_with_the_run(box, ending):
    restrict(box)
    run = box.start("t", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    found = {each["Labels"]["dbox.role"]: box.engine.inspect(each) for each in box.containers()}
    assert sorted(found) == ["egress", "run"] and len(volumes(box)) == 1
    assert found["run"]["HostConfig"]["NetworkMode"] == "none"
    for info in found.values():
        assert not info["HostConfig"]["CapAdd"] and not info["HostConfig"]["Privileged"]
        assert all(os.path.isdir(mount["Source"]) for mount in info["Mounts"]
                   if mount["Type"] == "bind")
    if ending == "killed":
        run.kill()
    run.finish()
    assert eventually(lambda: not box.containers() and not volumes(box))


def test_sidecar_ends_with_its_container_when_nobody_cleans_up(box):
    restrict(box)
    run = box.start("t", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    run.send_signal(signal.SIGSTOP)
    found = {each["Labels"]["dbox.role"]: each for each in box.containers()}
    assert found["egress"]["State"] == "running"
    box.engine.remove(found["run"])
    assert eventually(lambda: not box.containers())


def test_spare_container_is_restricted_too(box, installation, network):
    with another_user(WarmBox, box, installation) as user:
        restrict(user, "allowed.test")
        result = user.run("t", "sh", "-c", "curl -fs allowed.test; curl -fs refused.test")
        assert result.out == "page\n" and "refused refused.test" in result.err


ECHO_DATAGRAMS = """python3 -c 'import socket
s = socket.socket(type=socket.SOCK_DGRAM); s.bind(("", 5000))
while True: s.sendto(*s.recvfrom(99))' &
"""


def echoed(port):
    with socket.socket(type=socket.SOCK_DGRAM) as client, contextlib.suppress(OSError):
        client.settimeout(1)
        client.sendto(b"datagram", ("127.0.0.1", port))
        return client.recv(99)


def test_service_keeps_its_ports_and_takes_its_sidecar_with_it(box, network):
    service, port, datagrams = Service(box), free_port(), free_port(socket.SOCK_DGRAM)
    write(box.project / "page", "served")
    service.write({"service.sh": ECHO_DATAGRAMS + SERVE, "tool.lua": "",
                   "profiles/default/mappings":
                       f"service:p:{port}:8000\nservice:p:{datagrams}:5000/udp\n"})
    attempts = ["curl -fs allowed.test", "curl -fs refused.test",
                f"curl -fs --noproxy '*' {network.address}"]
    service.do("-u")
    assert succeeding(box, attempts, tool=service.name)[0] == attempts

    service.write({"config": "NETWORK=restricted\nALLOW_HOSTS=allowed.test\n"})
    assert "was started without network" in box.refusal(service.name, "true")
    for _ in range(2):
        assert f"127.0.0.1:{port} -> 8000/tcp" in service.do("-r")
        assert eventually(lambda: fetch(port, "/page")) == "served"
    assert eventually(lambda: echoed(datagrams)) == b"datagram"
    passed, messages = succeeding(box, attempts, tool=service.name)
    assert passed == attempts[:1] and "refused refused.test" in messages
    assert len(box.containers()) == 2 and len(volumes(box)) == 1
    assert "refused refused.test" in service.do("-d")
    assert service.is_gone() and not volumes(box)


def test_run_that_loses_its_sidecar_has_no_network(box, network):
    restrict(box, "allowed.test")
    run = box.start("t", "sh", "-c", "curl -fs allowed.test; cat; curl -fs -m 2 allowed.test")
    run.expect_line("page")
    for container in box.containers():
        if container["Labels"]["dbox.role"] == "egress":
            box.engine.remove(container)
    result = run.finish()
    assert result.status != 0 and result.out == ""


@pytest.mark.parametrize("host", ["*", "a.*", "https://a.test", "a.test/x", "a.test:0", "a|.*"])
def test_entry_that_is_not_a_host_is_an_error(box, host):
    restrict(box, host)
    assert f"tool.lua:2: allow_hosts: '{host}' is not a host" in box.refusal("t", "true")


@pytest.mark.parametrize("address", ["127.0.0.1", "169.254.7.7", "10.1.2.3", "192.168.0.9",
                                     "100.64.0.1", "0.0.0.0"])
def test_name_at_an_address_of_the_inside_is_refused(box, network, address):
    restrict(box, "*.wild.test")
    network.answers["a.wild.test"] = address
    result = box.run("t", "curl", "-s", "a.wild.test")
    assert f"is at the private address {address}" in result.out
    assert f"d --allow-host {address}\n" in result.err


def test_private_address_is_reached_by_name_once_it_is_listed_too(box, network):
    port = network.serve(0, address=network.gateway)
    network.answers["near.test"] = network.gateway
    restrict(box, f"near.test:{port}")
    line = box.run("t", "curl", "-fs", f"near.test:{port}").err.splitlines()[-1]
    assert not network.requests and f"{network.gateway}:{port}" in line
    box.host(line.partition(": ")[2])
    assert box.output("t", "curl", "-fs", f"near.test:{port}") == "page\n"


@pytest.mark.parametrize("place", ["gateway", "loopback"])
def test_it_goes_through_the_companys_proxy_whose_login_the_tool_never_sees(box, network, place):
    restrict(box, "allowed.test", "*.wild.test",
             more=f'proxy_env = true; ca_certs = "{network.certificate}"')
    with serving(CompanyProxy(network.gateway if place == "gateway" else "127.0.0.1")) as company:
        url = f"http://ada:hunter%402@{company.address}/"
        box.env.update(http_proxy=url, HTTPS_PROXY=url, no_proxy=".wild.test")
        result = box.run("t", "bash", "-c", rf"""
            curl -fs allowed.test https://allowed.test a.wild.test refused.test
            curl -fs --noproxy '' -x {company.address} -m 2 refused.test; env | grep hunter
            exec 3<>/dev/tcp/127.0.0.1/31280
            printf 'GET http://%s.test/ HTTP/1.1\r\n\r\n' allowed refused >&3
            timeout 1 cat <&3 >&2""")
    assert result.out == "proxied\npage\npage\n"
    assert [head.split()[1] for head in company.heads] == [
        "http://allowed.test/", "allowed.test:443", "http://allowed.test/"]
    assert all("Basic YWRhOmh1bnRlckAy" in head for head in company.heads)


def test_proxy_of_another_kind_stops_the_run(box):
    restrict(box, more="proxy_env = true")
    assert "socks5://" in box.refusal("t", "true", env={"https_proxy": "socks5://far.test:1080"})


SSH_SERVER = """mkdir ~/.ssh; cp client.pub ~/.ssh/authorized_keys
    exec /usr/sbin/sshd -D -f /dev/null -h $PWD/server -o ListenAddress=203.0.113.1:{port} \\
        -o StrictModes=no -o PidFile=none"""


def test_git_works_over_ssh_to_an_allowed_port(box, network, needs_root):
    origin = make_repository(box, box.project / "origin")
    box.host("for key in client server; do ssh-keygen -qt ed25519 -N '' -f $key; done")
    write(box.home / ".ssh/known_hosts", "".join(
        f"{name} {(box.project / 'server.pub').read_text()}" for name in ("allowed.test", "other")))
    restrict(box, "allowed.test:22", "plain.test")
    box.become(65534, 65534)  # ssh-keygen needs an account
    port = free_port()
    box.start("--set", 'network = "host"', "shell", "sh", "-c", SSH_SERVER.format(port=port))
    box.launch(Process, ["/bin/busybox", "nc", "-ll", "-p", "22", "-e",
                         "/bin/busybox", "nc", network.address, str(port)])
    assert eventually(lambda: f":{port:04X} " in open("/proc/net/tcp").read())
    result = box.run("-e", f"GIT_SSH_COMMAND=ssh -i {box.project}/client", "t", "sh", "-c", f"""
        git clone -q allowed.test:{origin} /tmp/clone && cat /tmp/clone/file
        git clone -q plain.test:{origin} /tmp/other; grep -c other ~/.ssh/known_hosts""")
    assert result.out == "content\n0\n", result.err
    assert "plain.test:22 is not in allow_hosts" in result.err


def test_presets_add_what_package_managers_need(box):
    box.tool(
        {"tool.lua": 'require("dbox").allow { "npm", "pypi", "cargo", "go", "github", "apt" }'})
    hosts = json.loads(box.output("--show", "--json", "t"))["settings"]["allow_hosts"]
    keys = {host["key"] for host in hosts}
    assert {"github.com:22", "@npm", "@pypi", "@cargo", "@go", "@apt"} <= keys and len(keys) == 11
    assert "it knows apt, cargo" in box.refusal("--set", 'require("dbox").allow { "nmp" }', "t")


def test_range_allows_its_addresses_and_listed_names_that_lead_there(box, network):
    port = network.serve(0, address=PRIVATE)
    network.answers.update({"near.test": PRIVATE, "other.test": PRIVATE})
    restrict(box, f"10.77.0.0/16:{port}", f"near.test:{port}")
    write(box.project / "ca.pem", network.certificate.read_bytes())
    assert_guarded(box, fetching(f"other.test:{port}", network.address),
                   still=fetching(f"near.test:{port}", f"{PRIVATE}:{port}"), off=OPEN, tool="t")
