"""A real rootless engine, of the kind under test, for an account that exists only for it."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from harness.box import write
from harness.engine import BUSYBOX, Engine
from harness.network import PRIVATE, PUBLIC, sealed_gateway
from harness.proxy import EngineProxy
from harness.servers import WebServer, serving
from harness.waiting import eventually
from harness.work import listing

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
PROGRAMS = Path(os.environ.get("DBOX_TEST_ENGINE_DIR", "/none"), "programs/bin")
UID = 4242
AS_THE_ACCOUNT = f"""
echo 'ada:x:{UID}:{UID}::/:/bin/sh' | cat /etc/passwd - > passwd
echo 'ada:x:{UID}:' | cat /etc/group - > group
echo ada:200000:65536 | tee subuid > subgid
for file in passwd group subuid subgid; do mount --bind $file /etc/$file; done
exec setpriv --reuid {UID} --regid {UID} --clear-groups --pdeathsig keep "$@"
"""
DOCKER = ["rootlesskit", "--copy-up=/run", "--propagation=rslave", "unshare", "--net", "sh", "-c",
          "rm -f /run/docker /run/containerd; exec dockerd -l error --bridge=none --iptables=false"]
PODMAN = ["podman", "--runtime=runc", "--cgroup-manager=cgroupfs", "system", "service", "--time=0"]


def answers(engine):
    with contextlib.suppress(OSError):
        return engine.request("GET", "/_ping")[0] == 200


@pytest.fixture
def rootless(box, needs_root):
    may_nest = subprocess.run(["unshare", "--map-root-user", "true"], user=UID, cwd="/")
    if may_nest.returncode != 0:
        pytest.skip("this kernel gives ordinary users no user namespace")
    folder = box.root / "rootless"
    folder.mkdir()
    box.tool({"mappings": "d:{cwd}:{cwd}\nd:data:~/.config/t\n",
              "config": f"IMAGE={BUSYBOX}\nNETWORK=none\nMASK=secret\n"})
    # conda-forge's Podman would look in its own prefix, which is closed to this account.
    write(folder / ".config/containers/containers.conf",
          '[containers]\nseccomp_profile = "/usr/share/containers/seccomp.json"\n'
          f'[network]\nnetwork_config_dir = "{folder}/networks"\n'
          f'[engine]\nhooks_dir = ["{folder}"]\n'
          f'helper_binaries_dir = ["{PROGRAMS}", "/usr/lib/podman"]\n')
    box.become(UID, UID)
    engine = Engine(f"unix://{folder}/docker.sock")
    # The pid namespace takes the engine's every process along when it ends.
    daemon = subprocess.Popen(
        ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", AS_THE_ACCOUNT,
         "sh", "catatonit" if box.engine.is_podman else "docker-init", "--",
         *([*PODMAN, engine.host] if box.engine.is_podman else DOCKER)],
        cwd=folder, env={"PATH": f"{PROGRAMS}:/usr/bin:/usr/sbin", "HOME": folder,
                         "XDG_RUNTIME_DIR": folder})
    try:
        assert eventually(lambda: daemon.poll() is not None or answers(engine)) and answers(engine)
        subprocess.run([SCRIPTS / "stand-in", "load", "busybox"], check=True,
                       env={**os.environ, "DOCKER_HOST": engine.host})
        box.env["DOCKER_HOST"] = engine.host
        yield engine
        eventually(lambda: not box.has_leftovers())
    finally:
        daemon.kill()
        daemon.wait()
    assert eventually(lambda: not answers(engine))


def test_files_belong_to_the_caller(box, rootless):
    box.host("umask 077; echo mine > private; echo hidden > secret")
    output = box.sh("cat private secret; touch made ~/made ~/.config/t/kept; whoami; id -u", "t")
    assert output.split() == ["mine", "devuser", str(UID if box.engine.is_podman else 0)]
    for path in (box.project / "made", box.tree / "t/data/kept"):
        assert (path.stat().st_uid, path.stat().st_gid) == (UID, UID)

    # It has no cgroups of its own here, and a limit must not be dropped in silence.
    result = box.run("--set", "memory = '64m'", "t", "true")
    assert result.status == 125 and "cannot apply `memory`" in result.err


def test_docker_desktop_for_linux_gets_the_user_that_it_maps_to_the_caller(box, rootless):
    """It maps owners as a rootless engine does, but does not say that it is one."""
    def disguise(info):
        info.update(OperatingSystem="Docker Desktop", SecurityOptions=[], Rootless=False,
                    PidsLimit=False)

    box.host("umask 077; echo mine > private")
    with serving(EngineProxy(box.root / "proxy.sock", rootless)) as proxy:
        os.chmod(proxy.server_address, 0o666)
        proxy.edit_json("/info", disguise)
        assert box.sh("cat private; touch made", "t", env={"DOCKER_HOST": proxy.host}) == "mine\n"
        assert eventually(lambda: not box.has_leftovers())
    assert (box.project / "made").stat().st_uid == UID


def link_to_mocks(box):
    """These engines have no way out here, so the test gives the run a link to its own namespace."""
    [slot] = box.state.glob("runs/*")
    pid = subprocess.check_output(["pgrep", "-of", f"^/sandbox/dbox-inside run {slot.name}"],
                                  text=True).strip()
    subprocess.run(["sh", "-ec", f"""
        ip link add out{pid} type veth peer name out netns {pid}
        ip address add 10.79.0.1/24 dev out{pid}; ip link set out{pid} up
        nsenter --net --target {pid} sh -ec 'ip address add 10.79.0.2/24 dev out
            ip link set out up; ip route add default via 10.79.0.1'"""], check=True)
    return f"out{pid}"


def test_default_network_holds_and_the_tool_has_no_capability(box, rootless):
    sealed_gateway()
    with serving(WebServer({"/": ("text/plain", b"page\n")}, "0.0.0.0")) as server, \
            serving(EngineProxy(box.root / "proxy.sock", rootless)) as proxy:
        os.chmod(proxy.server_address, 0o666)
        proxy.alter_request = lambda data: data.replace(b':"bridge"', b':"none"  ')
        box.env["DOCKER_HOST"] = proxy.host
        near, far = (f"{address}:{server.server_port}" for address in (PRIVATE, PUBLIC))
        for network in ("bridge", "internet"):
            run = box.start("--set", f'network = "{network}"', "t", "sh", "-c", f"""
                echo up; read go; wget -qO- {far}; wget -qO- {near} || echo shut
                read go; wget -qO- {near}""")
            run.expect_line("up")
            link = link_to_mocks(box)
            run.stdin.write(b"\n")
            run.stdin.flush()
            run.expect_line("page")
            run.expect_line("page" if network == "bridge" else "shut")
            name = listing(box)[0]["name"]
            joined = box.output("--join", name, "grep", "^Cap", "/proc/self/status")
            assert set(joined.split()[1::2]) == {16 * "0"}
            if network == "internet":
                box.output("--allow-host", near)
            result = run.finish(b"\n")
            assert result.out == "page\n" and (f"refused {near}" in result.err) == (
                network == "internet")
            assert eventually(lambda: not box.has_leftovers() and not rootless.containers()
                              and link not in Path("/proc/net/dev").read_text())
