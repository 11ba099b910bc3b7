"""What only an engine in a virtual machine shows. chosen.txt names the other tests that it runs."""

from harness.box import write
from harness.guards import git_files, make_repository
from harness.sqlite import Agent, adding, say


def test_limits_are_set_on_cgroup_v2(box):
    limits = 'memory = "64m"; cpus = 0.5; pids = 50'
    script = "cd /sys/fs/cgroup; cat memory.max memory.swap.max cpu.max pids.max"
    assert box.output("--set", limits, "shell", "sh", "-ec", script).splitlines() == [
        str(64 << 20), "0", "50000 100000", "50"]


def test_project_is_shared_by_virtiofs_and_ignores_case(box):
    make_repository(box)
    script = "findmnt -n -o FSTYPE -T .; cat FILE; echo new >>File; git commit -qam second"
    assert box.sh(script) == "virtiofs\ncontent\n"
    assert box.host("git status --short; git show main:file") == "content\nnew\n"


def test_what_another_spelling_changes_in_gits_config_is_restored(box):
    make_repository(box)
    box.host("git sparse-checkout set a")
    before = git_files(box.project)
    assert box.run("shell", "touch", ".git/HOOKS/pre-push").status == 1
    result = box.run("shell", "sh", "-c", r"printf '[core]\npager = planted\n' >>.git/CONFIG")
    assert result.status == 125 and "core.pager was set" in result.err
    assert git_files(box.project) == before


def test_folder_that_the_machine_does_not_share_is_refused(box, tmp_path):
    write(tmp_path / "file", "content\n")
    assert "cannot see this machine's files" in box.refusal("shell", "true", cwd=tmp_path)


def test_locks_on_a_shared_folder_exclude_nobody(box):
    """Without this, test_sqlite.py would prove nothing here."""
    agent = Agent(box, "codex")
    shared = ("-e", "ELSEWHERE=/home/devuser/.codex/shared.db")
    first = agent.start(*shared)
    say(first, "begin immediate")
    second = agent.start(*shared)
    say(second, adding("second"))
    assert first.finish().status == second.finish().status == 0
