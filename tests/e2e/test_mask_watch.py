"""A mask holds for the whole run, or the run is stopped: however the host saves the file."""

import signal

import pytest

from harness.box import write
from harness.guards import write_files
from harness.services import Service
from harness.spares import StandbyBox, another_user
from harness.waiting import eventually

MASKS = 'mask = { ".env", "config/keys", "absent", "new/deep/key", "*.pem", "**/token", "link" }'
LOST, NEW = "lost its mask", "is new and has no mask"
SAVES = {
    "sed": ("echo secret >t; mv t .env", ".env", LOST),
    "emacs": ("mv .env .env~; echo secret >.env", ".env", LOST),
    "git": ("rm .env; echo secret >.env", ".env", LOST),
    "folder removed": ("rm -r config/keys; mkdir config/keys; echo secret >config/keys/a",
                       "config/keys/a", LOST),
    "folder renamed": ("mv config/keys old; mkdir config/keys; echo secret >config/keys/a",
                       "config/keys/a", LOST),
    "parent renamed": ("mv config old; mkdir -p config/keys; echo secret >config/keys/a",
                       "config/keys/a", LOST),
    "new": ("echo secret >absent", "absent", NEW),
    "new folders": ("mkdir -p new/deep; echo secret >new/deep/key", "new/deep/key", NEW),
    "wildcard": ("echo secret >a.pem", "a.pem", NEW),
    "double star": ("echo secret >token", "token", NEW),
    "symlink": ("echo secret >other; ln -sf other link", "link", NEW),
}


@pytest.fixture(autouse=True)
def project(box):
    write_files(box.project, ".env", "config/keys/a")
    (box.project / "link").symlink_to(".env")


def start_waiting(box, *words, then="true"):
    run = box.start(*words, "sh", "-c", f"echo up; read go; {then}")
    run.expect_line("up")
    return run


@pytest.mark.parametrize("way", SAVES)
def test_run_is_ended_however_the_host_saves_a_masked_path(box, way):
    save, path, complaint = SAVES[way]
    run = start_waiting(box, "--set", MASKS, "shell", then=f"sleep 1000; cat {path}")
    box.host(save)
    result = run.finish(b"\n")
    assert (result.status, result.out) == (125, "") and complaint in result.err
    assert box.output("--set", MASKS, "shell", "sh", "-c", f"cat {path} || true") == ""


def test_without_a_mask_the_tool_reads_what_the_host_saves(box):
    run = start_waiting(box, "shell", then="cat " + " ".join(path for _, path, _ in SAVES.values()))
    box.host("; rm -rf old; ".join(save for save, _, _ in SAVES.values()))
    assert run.finish(b"\n").out == "secret\n" * len(SAVES)


def test_run_goes_on_while_its_masks_hold(box):
    box.tool({"tool.lua": MASKS + '; mask["*/key"] = true; mounts.node_modules = scratch()'})
    run = start_waiting(box, "t", then="""touch node_modules/key a.txt; mkdir b; mv b c
        ln -s /etc/passwd c/key; sleep 0.5; cat .env config/keys/* 2>/dev/null; echo done""")
    box.host("echo secret >.env; echo secret >config/keys/b; touch config/other")
    result = run.finish(b"\n")
    assert (result.status, result.out, result.err) == (0, "done\n", "")
    assert box.sh("ls node_modules", "t") == "key\n"


def test_reason_has_a_line_of_its_own_on_a_terminal(box):
    terminal = box.terminal("--set", MASKS, "shell", "sh", "-c", "printf prompt; sleep 1000")
    terminal.expect_exact("prompt")
    box.host(SAVES["sed"][0])
    assert terminal.finish() == 125 and terminal.transcript.startswith("prompt\r\ndbox: ")


def has_process(box, word):
    [container] = box.containers_in_use()
    listed = box.engine.call("GET", f"/containers/{container['Id']}/top")
    return any(word in row[-1] for row in listed["Processes"])


def test_tool_is_ended_while_d_is_stopped(box):
    run = box.start("--set", MASKS, "shell", "sh", "-c", "echo up; sleep 1000")
    run.expect_line("up")
    run.send_signal(signal.SIGSTOP)
    assert has_process(box, "sleep 1000")
    box.host(SAVES["emacs"][0])
    assert eventually(lambda: not has_process(box, "sleep 1000"))
    run.send_signal(signal.SIGCONT)
    assert run.finish().status == 125


def test_filter_that_outlives_the_tool_is_ended_too(box):
    run = box.start("--set", MASKS, "shell", "sh", "-c", """
        true | (while kill -0 $$ 2>/dev/null; do :; done
                sleep 0.2; echo up; while :; do :; done) &""")
    run.expect_line("up")
    box.host(SAVES["sed"][0])
    result = run.finish()
    assert result.status == 125 and LOST in result.err


def test_service_and_its_command_are_ended_and_it_comes_back_masked(box):
    service = Service(box)
    service.write({"tool.local.lua": MASKS})
    service.do("-u")
    run = start_waiting(box, service.name, then="sleep 1000")
    box.host(SAVES["emacs"][0])
    assert run.finish(b"\n").status in (125, 137)
    assert eventually(lambda: service.inspect()["RestartCount"] == 1)
    assert eventually(lambda: box.run(service.name, "cat", ".env").status == 0)
    assert box.output(service.name, "cat", ".env") == ""


def test_service_stays_down_until_a_new_file_has_its_mask(box):
    service = Service(box)
    service.write({"tool.local.lua": MASKS, "pre-exec": "cat absent || true"})
    service.do("-u")
    box.host(SAVES["new"][0])
    assert eventually(lambda: service.inspect()["RestartCount"] >= 2)
    logs = box.run("--logs", service.name)
    assert NEW in logs.err and "secret" not in logs.out
    service.do("-r")
    assert box.output(service.name, "cat", "absent") == ""


@pytest.mark.parametrize("way", ["sed", "emacs", "new"])
def test_spare_from_before_a_save_is_not_used(box, installation, way):
    save, path, _ = SAVES[way]
    with another_user(StandbyBox, box, installation) as user:
        write(user.project / ".env", "content\n")
        user.output("--set", MASKS, "shell", "true")
        assert user.settle()
        user.host(save)
        assert user.output("--set", MASKS, "shell", "cat", path) == ""
