"""`with`: services beside a run, on its localhost."""

import pytest

from harness.box import write
from harness.images import POSTGRES
from harness.pages import blocks
from harness.services import Service
from harness.spares import WarmBox, another_user
from harness.waiting import eventually

WEB = """service = { "python3", "-m", "http.server", "-d", "/tmp", "8000" }
ready = { "curl", "-s", "localhost:8000" }
"""
MIGRATE = """psql -qc "create table runs (name text); insert into runs values ('$0')"
    echo migrated; read go; psql -Atc 'select * from runs'"""


@pytest.mark.parametrize("network", ["bridge", "restricted"])
def test_ten_runs_each_migrate_a_database_of_their_own(plain_box, network, needs_root):
    """The tool is the manual's, on an image that is set up as the official one is."""
    box = plain_box
    tool = next(block for block in blocks("toolchains.md", "lua") if "postgres/tool.lua" in block)
    box.write({"postgres/tool.lua": tool + "image = nil\nready_timeout = '5m'",
               "postgres/Dockerfile": POSTGRES, "config": f"NETWORK={network}"})
    write(box.project / ".dbox.lua", 'with = { "postgres" }; env.PGHOST = "localhost"\n'
                                     'env.PGUSER = "postgres"')
    box.become(1500, 1500)
    box.output("--allow")
    runs = [box.start("shell", "sh", "-ec", MIGRATE, f"run{number}") for number in range(10)]
    for run in runs:
        run.expect_line("migrated")
    assert [run.finish(b"\n").out for run in runs] == [f"run{number}\n" for number in range(10)]
    assert eventually(lambda: not box.containers() and not box.volumes())


def test_it_has_the_runs_network_and_none_of_its_files_or_variables(box):
    write(box.project / "private", "")
    box.write({"global.lua": 'env.EVERYWHERE = secret { env = "HOME" }; mounts["/all"] = dir "all"',
               "web/tool.lua": WEB + f"""mounts["/data"] = scratch(); pre_exec.look = [[
        {{ env | grep -e EVERYWHERE -e OWN; ls {box.project} /all; ls /data; touch /data/kept
          grep -c 00000000 /proc/net/route; }} >/tmp/seen 2>/dev/null || true ]]"""})
    for network, routes in ("none", "0"), ("bridge", "2"):
        assert box.output("--set", f'with = "web"; network = "{network}"', "-e", "OWN=1", "shell",
                          "curl", "-s", "localhost:8000/seen") == f"{routes}\n"


def test_it_ends_with_a_killed_d(box):
    box.write({"web/tool.lua": WEB})
    run = box.start("--set", 'with = "web"', "shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    assert sorted(each["Labels"]["dbox.role"] for each in box.containers()) == ["run", "with"]
    run.kill()
    assert eventually(lambda: not box.has_leftovers())


def test_interrupt_while_it_is_not_ready_leaves_nothing(box):
    box.write({"web/tool.lua": WEB + 'ready = { "false" }; ready_timeout = "10m"'})
    run = box.start("--set", 'with = "web"', "shell", "touch", "ran")
    assert eventually(lambda: [each["State"] for each in box.containers()] == ["running"] * 2)
    run.terminate()
    assert run.finish().returncode == -15 and not (box.project / "ran").exists()


def test_spare_and_kept_runs_get_one(box, installation):
    with another_user(WarmBox, box, installation) as user:
        user.write({"web/tool.lua": WEB})
        assert "listing" in user.output("--set", 'with = "web"', "shell", "curl", "-s",
                                        "localhost:8000")
    box.write({"web/tool.lua": WEB})
    name = box.output("-b", "--set", 'with = "web"', "shell", "curl", "-s",
                      "localhost:8000").strip()
    assert "listing" in box.output("-a", name)


@pytest.mark.parametrize("text, message", [
    ('service = { "sh", "-c", "echo broken; exit 3" }; ready = { "false" }', "| broken"),
    (WEB + 'ready = { "false" }; ready_timeout = 1', "was not ready after 1"),
    ('command = { "true" }', "web is not a service"), (WEB + "imgae = 1", "imgae")])
def test_one_that_does_not_come_up_stops_the_run(box, text, message):
    box.write({"web/tool.lua": text})
    assert message in box.refusal("--set", 'with = "web"', "shell", "echo", "ran")


@pytest.mark.parametrize("line", [
    'env.A = secret { env = "HOME" }', 'mounts["/a"] = dir "a"', 'cap_add = "CHOWN"',
    "host_pre.a = function() end"])
def test_project_can_start_only_one_that_has_nothing_of_the_host(box, line):
    box.write({"web/tool.lua": WEB + line})
    write(box.project / ".dbox.lua", 'with = "web"')
    box.output("--allow")
    assert "cannot start web, which has" in box.refusal("shell", "true")
    box.write({"global.lua": 'with = "web"'})
    box.output("shell", "true")


def test_it_is_refused_where_localhost_is_shared(box):
    box.write({"web/tool.lua": WEB})
    assert "host's network" in box.refusal("--set", 'with = "web"; network = "host"', "shell")
    service = Service(box)
    service.do("-u")
    assert "needs a run's own container" in box.refusal("--set", 'with = "web"', service.name,
                                                        "true")
    service.do("-d")
