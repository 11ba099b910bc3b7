"""secret { hosts = }: the tool has a placeholder, and only those hosts get the key."""

import http.client
import json

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.guards import make_repository
from harness.keys import AS_JAVA, KEY, SEARCH, KeyHandler
from harness.network import CompanyProxy, MockNetwork, sealed_gateway, tls_context
from harness.servers import serving
from harness.services import Service
from harness.spares import WarmBox, another_user
from harness.waiting import eventually

NAMES = ["api.test", "other.test", "github.com", "api.github.com"]
BEARER = 'curl -s -H "Authorization: Bearer $GH_TOKEN"'
EITHER_NETWORK = pytest.mark.parametrize("network", ["bridge", "restricted"])


@pytest.fixture
def hosts(box):
    with MockNetwork(sealed_gateway(), box.root, NAMES, KeyHandler) as hosts:
        hide(box, hosts)
        yield hosts


def hide(box, hosts, names='"api.test", "github.com", "api.github.com"'):
    write(box.home / "key", KEY + "\n")
    box.write({"global.lua": f"""ca_certs = "{hosts.certificate}"
        env.GH_TOKEN = secret {{ file = "~/key", hosts = {{ {names} }} }}
        allow_hosts = "other.test" """})


def has_leaked(hosts):
    return any("real" in request for request in hosts.requests)


@EITHER_NETWORK
def test_key_arrives_exactly_and_is_nowhere_in_the_container(box, hosts, network):
    box.write({"config": f"NETWORK={network}"})
    box.become(1500, 1500)
    assert box.sh(f"""{BEARER} https://api.test; curl -s -u "ada:$GH_TOKEN" https://API.test:443
        python3 -c 'import os, urllib.request as r; print(r.urlopen(r.Request("https://api.test",
            headers={{"X-Api-Key": os.environ["GH_TOKEN"]}})).read().decode(), end="")'
        gh api user; echo $GH_TOKEN | cut -c1-17""") == "granted\n" * 4 + "sk-ant-api03-dbox\n"
    script = f"{BEARER} -i https://api.test >/tmp/answer; {SEARCH % 'key-01234[5]'} || true"
    assert box.sh(script) == "0\n"
    plain = box.run("--set", 'env.GH_TOKEN = secret { file = "~/key" }', "shell", "sh", "-c",
                    SEARCH % "key-01234[5]")
    assert int(plain.out) > 0


def test_key_of_a_command_is_on_no_disk_and_not_known_to_the_engine(box, hosts):
    run = box.start("shell", "sh", "-c", f"{BEARER} https://api.test; cat")
    run.expect_line("granted")
    assert not any(b"key-0123" in path.read_bytes() for path in box.state.rglob("*")
                   if path.is_file())
    assert "key-0123" not in json.dumps([box.engine.inspect(each) for each in box.containers()])
    assert "key-0123" not in box.host("ps axeww")
    run.finish()
    assert eventually(lambda: not box.containers() and not box.volumes())


@EITHER_NETWORK
def test_placeholder_anywhere_else_stays_a_placeholder(box, hosts, network):
    box.write({"config": f"NETWORK={network}"})
    output = box.sh(f"""{BEARER} https://other.test; {BEARER} http://api.test
        curl -s "https://api.test/$GH_TOKEN?key=$GH_TOKEN" -d "$GH_TOKEN" -H "Origin: $GH_TOKEN"
        {BEARER} -o /dev/null -w '%{{http_code}}\\n' -H 'Host: other.test' https://api.test
        {BEARER} -o /dev/null -w '%{{http_code}}\\n' -H 'Host: api.github.com' https://api.test
        {BEARER} -o /dev/null -w '%{{http_code}}\\n' -X TRACE https://api.test""")
    assert output == "denied\n" * 3 + "421\n421\n405\n"
    assert len(hosts.requests) == 3 and not has_leaked(hosts)


def test_only_a_keys_hosts_have_their_tls_opened_and_the_authority_serves_no_other(box, hosts):
    assert box.sh("""for host in api other; do curl -sv https://$host.test 2>&1 | grep issuer:; done
        openssl x509 -in $SSL_CERT_FILE -noout -ext nameConstraints | xargs""").splitlines() == [
            "*  issuer: O=dbox; CN=dbox, for one run", "*  issuer: CN=dbox test",
            "X509v3 Name Constraints: critical Permitted: DNS:api.github.com DNS:api.test "
            "DNS:github.com"]


def test_key_is_not_sent_under_a_wrong_certificate(box, hosts):
    untrusted = hosts.serve(0, tls_context(box.root / "untrusted.pem", ["api.test"]))
    good = hosts.serve(0, hosts.context)
    hide(box, hosts, f'"api.test:{untrusted}", "unnamed.test", "api.test:{good}"')
    output = box.sh(f"{BEARER} https://api.test:{untrusted} https://unnamed.test")
    assert output.count("no valid certificate") == 2 and not hosts.requests
    assert box.sh(f"{BEARER} https://api.test:{good} https://api.test") == "granted\ndenied\n"


@EITHER_NETWORK
def test_git_clones_and_pushes_with_it(box, hosts, network):
    box.write({"config": f"NETWORK={network}"})
    hosts.pages["git"] = str(make_repository(box, box.home / "origin"))
    box.sh("""git clone -q https://github.com/git/.git /tmp/clone; cd /tmp/clone
        git commit -qm pushed --allow-empty; git push -q origin HEAD:new""")
    assert box.host("git log -1 --format=%s new", cwd=box.home / "origin") == "pushed\n"


SOCKET = """import http.client, os
client = http.client.HTTPSConnection("127.0.0.1", 31280)
client.set_tunnel("api.test")
client.request("GET", "/socket", headers={
    "X-Api-Key": os.environ["GH_TOKEN"], "Connection": "Upgrade", "Upgrade": "websocket",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Version": "13"})
print(client.sock.recv(999).split()[1].decode())
for frame in b"one", b"two":
    client.sock.sendall(frame)
    print(client.sock.recv(9).decode())"""


def test_streams_are_not_held_back_and_websockets_work(box, hosts):
    run = box.start("shell", "sh", "-c", f"{BEARER} -N https://api.test/stream")
    run.expect_line("first")
    KeyHandler.resume.set()
    assert run.finish().out == "last\n"
    assert box.output("shell", "python3", "-c", SOCKET) == "101\none\ntwo\n"


def test_only_the_size_of_a_head_is_limited(box, hosts, monkeypatch):
    monkeypatch.setattr(http.client, "_MAXHEADERS", 2000)
    for count, size in (1500, 1), (150, 300):
        write(box.project / "headers", "".join(f"X-{n}: {'v' * size}\n" for n in range(count)))
        assert box.sh(f"{BEARER} -H @headers https://api.test http://other.test") == (
            "granted\ndenied\n")
        assert [request.count("v\n") for request in hosts.requests[-2:]] == [count, count]


IDLE = """import http.client, os
def ask():
    client = http.client.HTTPSConnection("127.0.0.1", 31280, context=context)
    client.set_tunnel("api.test")
    client.request("GET", "/", headers={"X-Api-Key": os.environ["GH_TOKEN"]})
    return client, client.getresponse().read()
context = http.client.ssl.create_default_context()
held = [ask() for _ in range(300)]
print({answer for _, answer in held})"""


def test_idle_connections_hold_up_no_new_one(box, hosts):
    assert box.output("shell", "python3", "-c", IDLE) == "{b'granted\\n'}\n"


@EITHER_NETWORK
def test_java_is_told_of_the_proxy_and_the_authority(box, hosts, network):
    box.write({"config": f"NETWORK={network}"})
    assert box.output("shell", "python3", "-c", AS_JAVA, "api.test", "other.test") == (
        "granted\ndenied\n")


def test_java_trusts_ca_certs_and_keeps_the_users_options(box, hosts):
    def options(*flags):
        return box.output(*flags, "shell", "sh", "-c", 'echo "${JAVA_TOOL_OPTIONS-unset}"').split()
    box.write({"global.lua": f'ca_certs = "{hosts.certificate}"; env.GH_TOKEN = "none"'})
    assert box.output("shell", "python3", "-c", AS_JAVA, "other.test") == "denied\n"
    assert options("-e", "JAVA_TOOL_OPTIONS=-Xmx1g") == [*options(), "-Xmx1g"]
    assert options("--set", "env.JAVA_TOOL_OPTIONS = nil") == ["unset"]
    assert options("--set", "ca_certs = nil") == ["unset"]


def test_key_goes_through_the_companys_proxy_unopened(box, hosts):
    with serving(CompanyProxy(hosts.gateway)) as company:
        box.write({"config": "PROXY_ENV=true"})
        box.env["https_proxy"] = company.address
        assert box.sh(f"{BEARER} https://api.test") == "granted\n"
    assert [head.split()[1] for head in company.heads] == ["api.test:443"]


def test_spare_gets_the_key_only_with_its_run(box, installation, hosts):
    with another_user(WarmBox, box, installation) as user:
        hide(user, hosts)
        assert user.sh(f"{BEARER} https://api.test") == "granted\n"


def test_service_and_its_commands_use_it_through_a_restart(box, hosts):
    service = Service(box)
    service.do("--set", "env.GH_TOKEN = nil", "-u")
    assert "was started without env.GH_TOKEN, hidden" in box.refusal(service.name, "true")
    service.do("-r")
    script = f"{BEARER} https://api.test; {SEARCH % 'key-01234[5]'} || true"
    assert box.sh(script, service.name) == "granted\n0\n"
    sidecar = next(each for each in box.containers() if each["Labels"]["dbox.role"] == "egress")
    box.engine.call("POST", f"/containers/{sidecar['Id']}/restart", t=0)
    assert box.sh(script, service.name) == "granted\n0\n"
    service.do("-d")
    assert service.is_gone() and not box.volumes()


def test_without_a_network_or_a_libc_there_is_still_only_the_placeholder(box, hosts):
    for setting in 'network = "none"', f'image = "{BUSYBOX}"':
        assert "dboxplaceholder" in box.output("--set", setting, "shell", "sh", "-c",
                                               "echo $GH_TOKEN")


@pytest.mark.parametrize("text, message", [
    ('env.K = secret { file = "~/key", hosts = {} }', "one name or more"),
    ('env.K = secret { file = "~/key", host = "a.test" }', "hosts"),
    ('env.K = secret { hosts = "a.test" }', "where it comes from"),
    ('env.K = secret { file = "~/key", hosts = "*.a.test" }', "cannot be sent a key"),
    ('env.K = secret { file = "~/key", hosts = "https://a.test" }', "cannot be sent a key"),
    ('env.K = secret { file = "~/key", hosts = "10.0.0.1" }', "cannot be sent a key"),
    ('env.K = secret { file = "~/lines", hosts = "a.test" }', "several lines"),
    ('env.K = secret { file = "key", hosts = "a.test" }', "the tool could read"),
    ('env.K = secret { file = "~/key", hosts = "a.test" }; network = "host"', "host's network")])
def test_key_that_could_not_be_hidden_stops_the_run(box, text, message):
    for path, content in (box.home / "key", KEY), (box.project / "key", KEY), (box.home / "lines",
                                                                               "a\nb"):
        write(path, content)
    assert message in box.refusal("--set", text, "shell", "true")


def test_file_of_a_key_must_be_out_of_a_workspace_too(box):
    write(box.project / "key", KEY)
    hiding = 'env.K = secret { file = "key", hosts = "a.test" }'
    assert "the tool could read" in box.refusal("--set", hiding, "-w", "a", "shell", "true")
    box.output("--set", hiding + '; mask = "key"', "-w", "b", "shell", "true")


def test_own_servers_and_a_low_limit_of_files_are_no_obstacle(box, hosts):
    assert box.output("--set", "ulimits.nofile = 1024", "shell", "sh", "-ec", f"""
        python3 -m http.server 8000 >/dev/null 2>&1 & {BEARER} https://api.test
        for name in 0.0.0.0 $(hostname); do
            curl -fso /dev/null --retry 20 --retry-connrefused --retry-delay 1 $name:8000
        done""") == "granted\n"


def test_hosts_are_shown_and_a_masked_file_can_hold_the_key(box):
    write(box.project / "key", KEY)
    flags = "--set", 'env.K = secret { file = "key", hosts = "A.test" }; mask = "key"'
    shown = json.loads(box.output(*flags, "--show", "--json", "shell"))["settings"]["env"]
    assert shown[-1]["value"]["secret"]["hosts"] == ["a.test"]
    assert "dboxplaceholder" in box.output(*flags, "shell", "printenv", "K")
