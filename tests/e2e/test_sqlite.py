"""The SQLite files of Codex and OpenCode, which need a disk where locks work."""

import os
import shutil
import tempfile

import pytest

from harness.sqlite import READ, Agent, adding, query_file, say
from harness.waiting import eventually


@pytest.fixture
def apart(box):
    """Has the volume on another disk than the profile, as an engine in a virtual machine does."""
    if os.environ.get("ENGINE") == "vm":
        yield
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chmod(folder, 0o777)
        box.state.mkdir(parents=True)
        (box.state / "volumes").symlink_to(folder)
        yield


@pytest.fixture
def codex(box, apart):
    return Agent(box, "codex")


def kill_after(agent, sql):
    """Ends the container at once, as an engine that stops does."""
    run = agent.start()
    say(run, sql)
    agent.box.engine.remove(*agent.box.containers())
    run.finish()
    assert eventually(lambda: not agent.box.has_leftovers())


@pytest.mark.parametrize("name", ["codex", "opencode"])
def test_on_one_disk_the_profiles_own_file_is_used(box, name):
    agent = Agent(box, name)
    query_file(agent.own, adding("old"))
    run = agent.start()
    say(run, adding("new"))
    assert query_file(agent.own, READ) == "old new"
    assert run.finish().status == 0


@pytest.mark.parametrize("name", ["codex", "opencode"])
def test_two_runs_exclude_each_other_and_the_last_one_updates_the_profile(box, apart, name,
                                                                          needs_root):
    agent = Agent(box, name)
    query_file(agent.own, adding("old"))
    box.become(1500, 1500)
    first = agent.start()
    say(first, "begin immediate")
    second = agent.start()
    say(second, adding("early"), "database is locked")
    say(first, adding("first"))
    say(first, "commit")
    before = agent.own.read_bytes()
    assert first.finish().status == 0 and agent.own.read_bytes() == before
    say(second, adding("second"))
    assert second.finish().status == 0
    assert query_file(agent.own, READ) == "old first second"
    assert query_file(agent.own, "pragma integrity_check") == "ok"


def test_service_keeps_its_copy_until_it_stops(box, apart):
    agent = Agent(box, "opencode")
    serving = f'''(echo "{adding('served')}"; sleep 1000) | opencode >/tmp/said'''
    box.write({"opencode/profiles/default/profile.lua": f"""ports = nil
        service = {{ "sh", "-c", [[{serving}]] }}
        ready = {{ "grep", "-q", "done", "/tmp/said" }}"""})
    box.output("-u", "opencode")
    assert agent.query(READ) == "served" and not agent.own.exists()
    box.output("-d", "opencode")
    assert query_file(agent.own, READ) == "served"


def test_what_another_engine_wrote_is_seen_and_a_new_profile_starts_empty(box, codex):
    codex.query(adding("here"))
    query_file(codex.own, adding("there"))
    assert codex.query(READ) == "here there"
    shutil.rmtree(codex.data)
    assert codex.query(READ) == "done"


def test_what_a_killed_run_wrote_outlasts_a_prune_and_stays_in_its_profile(box, codex):
    kill_after(codex, adding("unsaved"))
    box.output("--prune")
    assert box.output("-y", "codex-other", data=f"{READ}\n".encode()) == "done\n"
    assert codex.query(READ) == query_file(codex.own, READ) == "unsaved"


@pytest.mark.parametrize("age, used, kept", [(-3600, "there", "here"), (3600, "here", "there")])
def test_after_changes_on_two_engines_the_later_is_used_and_the_other_kept(box, codex, age, used,
                                                                           kept):
    kill_after(codex, adding("here"))
    query_file(codex.own, adding("there"))
    os.utime(codex.own, (codex.own.stat().st_mtime - age,) * 2)
    result = box.run("codex", data=f"{READ}\n".encode())
    [aside] = codex.own.parent.glob("superseded.*")
    assert result.out == f"{used}\n" and aside.name in result.err
    assert query_file(codex.own, READ) == used
    assert query_file(aside / codex.own.name, READ) == kept


def test_a_workspaces_database_comes_back_to_the_profile(box, apart):
    agent = Agent(box, "opencode")
    query_file(agent.own, adding("old"))
    box.output("-w", "login", "opencode", data=f"{adding('new')}\n".encode())
    [own] = agent.own.parent.glob("place-login-*.db")
    assert (query_file(own, READ), query_file(agent.own, READ)) == ("new", "old")
