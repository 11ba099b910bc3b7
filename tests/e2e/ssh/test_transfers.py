"""What goes to the other machine, what stays there, and what comes back."""

import json
import os
import random
import shutil
import socket

import pytest

from harness.box import write
from harness.far import ENGINE, in_far_workspace, search_volumes
from harness.services import Service
from harness.twins import tree_of
from harness.waiting import eventually
from harness.work import LOG, USED, files_of, in_workspace, listing, state

ON = ("--on", ENGINE)


def test_project_needs_a_workspace_and_the_engine_cannot_see_it(box):
    assert "-w NAME" in box.refusal(*ON, "shell", "true")
    assert "a service there cannot" in box.refusal(*ON, "-u", Service(box).name)
    assert box.host(f"ssh far test -e {box.project} || echo blind") == "blind\n"


def test_work_comes_back_without_naming_the_engine_again(box):
    box.host(USED)
    twin = box.home / "twin"
    shutil.copytree(box.project, twin, symlinks=True)
    script = """echo one >new; git add new; git commit -qm third -- new; rm run; chmod 755 binary
        mv src moved; mkdir -p 'a b/c'; echo two >"a b/c/$(printf 'x\\ny')"; ln -sf moved link"""
    dated = ("-e", "GIT_COMMITTER_DATE=1700000000 +0000", "-e", "GIT_AUTHOR_DATE=1700000000 +0000")
    box.output(*ON, *dated, "-w", "w", "shell", "bash", "-ec", script)
    assert in_workspace(box, "cat new") == "one\n"
    assert [w["engine"] for w in listing(box, "workspaces")] == [ENGINE]
    assert "moved/list" in box.output("--diff", "w", "--name-only")
    box.output("--apply", "w")
    box.host(script, cwd=twin)
    assert state(box, git=False)[0] == {
        path: facts for path, facts in tree_of(twin).items()
        if not path.startswith("node_modules")}
    assert box.host("git log --format=%s") == "third\nsecond\nfirst\n"
    volume = json.loads((files_of(box).parent / "workspace.json").read_text())["volume"]
    assert box.engine.request("GET", f"/volumes/{volume}")[0] == 200
    box.output("--drop", "w")
    assert box.engine.request("GET", f"/volumes/{volume}")[0] == 404


def test_one_login_serves_a_run_with_its_build_transfers_and_sidecar(box):
    box.write({"global.lua": f'network = "restricted"; build.a = "echo {box.root} >/a"'})
    assert in_far_workspace(box, "cat /a; touch b") == f"{box.root}\n"
    assert eventually(lambda: not box.has_leftovers()) and box.link.logins == 1


def test_later_transfers_carry_only_what_changed(box):
    for number in range(2000):
        write(box.project / f"{number % 40}/{number}", os.urandom(1000))
    write(box.home / "data/large", os.urandom(2 << 20))
    mount = ("-m", f"{box.home}/data:ro")

    def traffic(name, script):
        before = box.link.sent + box.link.received
        box.output(*ON, *mount, "-w", name, "shell", "sh", "-ec", script)
        return box.link.sent + box.link.received - before

    assert traffic("a", "true") > 4_000_000
    assert traffic("a", "echo more >>7/7") < 100_000
    write(box.project / "3/3", "changed")
    assert traffic("b", "grep -q changed 3/3; test $(ls 5 | wc -l) = 50") < 100_000
    assert box.output("--diff", "a", "--name-only") == "7/7\n"


def test_large_ignored_files_stay_there_until_git_wants_them(box):
    write(box.project / ".gitignore", "build/\n*.big\n")
    in_far_workspace(box, "mkdir -p deep/build; truncate -s 5G a.big deep/build/x; touch deep/a")
    assert [(files_of(box) / path).exists() for path in ("deep/a", "deep/build/x", "a.big")] == \
        [True, False, False]
    message = box.refusal("--drop", "w")
    assert "a.big, which" in message and "deep/build/x, which" in message
    in_workspace(box, "test -e a.big; echo kept >deep/build/x; echo '*.big' >.gitignore")
    box.output("--apply", "w")
    assert (box.project / "deep/build/x").read_text() == "kept\n"
    in_workspace(box, "rm a.big")
    box.output("--drop", "w")


def test_ignored_data_is_fetched_and_keeps_a_drop_from_losing_it(box):
    write(box.project / ".gitignore", "data/\nnode_modules/\n")
    in_far_workspace(box, "mkdir data node_modules; truncate -s 3M data/a node_modules/a")
    assert (files_of(box) / "data/a").stat().st_size == 3 << 20
    assert not (files_of(box) / "node_modules/a").exists()
    assert "data/, which git ignores" in box.refusal("--drop", "w")


def test_undo_in_a_workspace_reaches_the_other_machine(box):
    in_far_workspace(box, "echo one >new; git add new; git commit -qm one")
    in_workspace(box, "mkdir made; echo two >made/new; git rm -q file; git commit -qam two")
    box.output("-w", "w", "--undo")
    assert in_workspace(box, f"{LOG}; ls; cat file") == "one first\nfile\nnew\ncontent\n"
    box.output("-w", "w", "--redo")
    assert in_workspace(box, f"{LOG}; ls") == "two one first\n?? made/\nmade\nnew\n"


@pytest.mark.parametrize("seed", [1, 2])
def test_copy_here_follows_random_changes(box, seed):
    dice, twin = random.Random(seed), box.home / "twin"
    shutil.copytree(box.project, twin)

    def step():
        a, b = ("/".join(dice.choices("abc", k=dice.randint(1, 3))) for _ in range(2))
        return dice.choice([f"mkdir -p {a}", f"mkdir -p {a}; echo {b} >{a}/f", f"echo {b} >{a}",
                            f"rm -rf {a}", f"mv -T {a} {b}", f"ln -sT nowhere/{b} {a}",
                            f"chmod 750 {a}", f"mv -T a t && mv -T b a; mv -T t b # {a}\n:"])

    for _ in range(4):
        script = "".join(f"({step()}) 2>/dev/null || true\n" for _ in range(15))
        in_far_workspace(box, f"{script}sleep 2")  # after which sync trusts a file's time
        box.host(script, cwd=twin)
        assert tree_of(files_of(box)) == tree_of(twin)


def test_login_is_never_copied_and_one_made_there_stays_there(box):
    box.write({"t/tool.lua": """command = { "sh", "-ec" }
                   mounts["~/.a/b"] = dir("data/" .. ctx.profile)
                   mounts["~/.json"] = file("data/" .. ctx.profile .. ".json")""",
               "t/data/default/login": "here"})
    assert box.output(*ON, "t", "ls .a/b; echo there >.a/b/token; echo {} >.json") == ""
    assert box.output(*ON, "t", "cat .a/b/token .json") == "there\n{}\n"
    assert box.output(*ON, "-y", "t-work", "ls .a/b; cat .json") == ""
    assert os.listdir(box.tree / "t/data/default") == ["login"]
    notes = write(box.home / "notes/a", "").parent
    result = box.run(*ON, "-m", notes, "t", f"ls {notes}")
    assert result.out == "" and "~/notes is not copied" in result.err


def test_read_only_mounts_are_copied_anew_when_they_change(box):
    box.write({"t/tool.lua": 'command = { "sh", "-ec" }'})
    data = write(box.home / "data/a file", "one", 0o755).parent
    (data / "link").symlink_to("a file")
    look = (*ON, "-m", f"{data}:ro", "t", f"cd {data}; test -x link; cat link; ! touch link b")
    assert box.output(*look) == "one"
    write(data / "large", os.urandom(1 << 20))  # from here on it goes through the store
    for text in "two", "six":
        write(data / "a file", text, 0o755)
        assert box.output(*look) == text
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.home / "socket"))
        assert "cannot go to another" in box.refusal(*ON, "-m", box.home / "socket", "t", "true")


def test_masked_files_never_travel_and_secrets_do_not_stay(box):
    masked, secret = f"masked {box.root}", f"secret-{box.root.parent.name}"
    write(box.project / "docs/.env", masked)
    box.write({"global.lua": 'mask = { "docs/.env" }; protect = { "file" }',
               "env": f"KEY={secret}", "t/tool.lua": 'command = { "sh", "-ec" }'})
    assert in_far_workspace(box, "echo $KEY; ! test -e docs/.env; ! touch file") == f"{secret}\n"
    box.output(*ON, "-m", f"{box.project}/docs:ro", "t", f"! test -s {box.project}/docs/.env")
    keys = write(box.home / "keys/key", secret).parent
    assert box.output(*ON, "-m", f"{keys}:ro", "t", f"cat {keys}/key") == secret
    box.write({"global.lua": ""})
    box.refusal("--on", box.engine.host, "-w", "older", "shell", "true")  # but it is made
    assert "docs/.env, which is masked" in box.refusal(
        *ON, "--set", 'mask = { "docs/.env" }', "-w", "older", "shell", "true")
    assert eventually(lambda: not box.has_leftovers())
    assert search_volumes(masked) == search_volumes(secret) == []


def test_symlink_in_a_workspace_leads_neither_engine_nor_host_anywhere(box):
    outside = write(box.home / "outside/file", "mine").parent
    write(box.project / "sub/file", "theirs")
    in_far_workspace(box, f"rm -r sub; ln -s {outside} sub")
    in_workspace(box, "rm sub; mkdir sub; echo planted >sub/file")
    assert (outside / "file").read_text() == "mine"
    run = box.start("-w", "w", "shell", "sh", "-c", "rm -r sub; ln -s /etc sub; echo up; cat")
    run.expect_line("up")
    error = box.refusal("-w", "w", "shell", "cat", "passwd", cwd=box.project / "sub")
    assert "symbolic links" in error and run.finish().status == 0


def test_workspace_lives_where_it_first_went(box):
    local = ("--on", box.engine.host)
    in_far_workspace(box, "touch a")
    assert f"lives on {ENGINE}" in box.refusal(*local, "-w", "w", "shell", "true")
    box.write({"config": f"ENGINE={box.engine.host}"})
    assert in_workspace(box, "ls") == "a\nfile\n"


def test_workspace_that_never_arrived_is_still_here(box):
    in_far_workspace(box, "true", name="images")
    write(box.project / "large", os.urandom(9 << 20))
    limit = box.link.sent + 1_000_000
    box.link.cut_when = lambda: box.link.sent > limit
    assert "broke off" in box.refusal(*ON, "-w", "w", "shell", "true")
    write(files_of(box) / "new", "")
    assert box.output("--diff", "w", "--name-only") == "new\n"
    # Without ssh, the same engine gets as far as the mounts.
    assert "cannot see" in box.refusal("--on", box.engine.host, "-w", "w", "shell", "true")


def test_prune_leaves_the_runs_of_another_client_with_the_same_paths(box):
    run = box.start(*ON, "-w", "w", "shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    [slot] = [slot for slot in box.state.glob("runs/*") if slot.name.startswith("shell")]
    slot.rename(box.home / "aside")
    other = write(box.home / "other/dbox/client", "other").parents[1]
    for engine in ENGINE, box.engine.host:
        box.output("--on", engine, "--prune", env={"XDG_STATE_HOME": other})
    (box.home / "aside").rename(slot)
    assert run.finish(b"alive").out.endswith("alive")


def test_service_and_its_commands_are_found_without_on(box):
    service = Service(box)
    service.write({"mappings": "d:data:/data\n", "pre-exec": "echo hook"})
    service.do(*ON, "-u")
    assert box.output(service.name, "ls", "/tmp/up") == "hook\n/tmp/up\n"
    assert service.container_name in box.output(*ON, "-l")
    service.do("-r")
    assert box.output("--logs", service.name) == "hook\n"
    service.do("-d")
    assert eventually(service.is_gone)


@pytest.mark.parametrize("name, cause", [
    ("ssh://-oProxyCommand=x", "write ssh://"), ("ssh://far;x", "write ssh://"),
    ("ssh://far/path", "write ssh://"), ("ssh://stranger@far", "Permission denied"),
    ("far", "ssh://HOST"), ("http://far", "not an engine"), ("kubernetes://a", "kubectl")])
def test_engine_that_cannot_be_used_says_why(box, name, cause):
    assert cause in box.refusal("--on", name, "-w", "w", "shell", "true")


def test_machine_without_docker_says_so(box):
    ssh = box.root / "bin/ssh"
    fault = 'case "$*" in *dial-stdio) echo "sh: docker: not found" >&2; exit 127; esac\n'
    ssh.write_text(ssh.read_text().replace("exec ", f"{fault}exec "))
    assert "docker: not found" in box.refusal(*ON, "-w", "w", "shell", "true")
