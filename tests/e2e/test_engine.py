"""Reaching the engine."""

import re
import shutil

import pytest

# The oldest and newest minor version of the API that each release of Docker serves.
DOCKER_APIS = {"20.10": (12, 41), "23": (12, 42), "24": (12, 43), "25": (24, 44), "26": (24, 45),
               "27": (24, 47), "28": (24, 51), "29.0": (44, 52), "29.3": (40, 54)}


def impersonate(proxy, oldest, newest):
    """Makes the engine one that serves API 1.oldest to 1.newest, and refuses any other."""
    real = proxy.engine.call("GET", "/version")["ApiVersion"].encode()
    refused = []

    def translate(found):
        if not oldest <= int(found[2]) <= newest:
            refused.append(found[2])
            return found[1] + b"/v1.41/refused/"
        return found[1] + b"/v" + real + b"/"

    def answer(data):
        if not refused:
            return re.sub(rb"(?m)^Api-Version: [\d.]+", b"Api-Version: 1.%d" % newest, data)
        body = b'{"message": "client version 1.%s is too old"}' % refused.pop()
        return b"HTTP/1.1 400 Bad Request\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    proxy.alter_request = lambda data: re.sub(rb"^(\w+ )/v1\.(\d+)/", translate, data)
    proxy.alter_answer = answer


@pytest.mark.parametrize("oldest, newest", DOCKER_APIS.values(), ids=DOCKER_APIS)
def test_api_version_is_negotiated(box, proxy, oldest, newest):
    impersonate(proxy, oldest, newest)
    assert box.output("shell", "cat", data=b"ran") == "ran"
    assert set(re.findall(r" /v1\.(\d+)/", "\n".join(proxy.requests))) == {str(min(newest, 44))}


@pytest.mark.parametrize("oldest, newest, advice", [(12, 40, "Docker 20.10"),
                                                    (50, 60, "update dbox")])
def test_engine_outside_the_range_is_refused(box, proxy, oldest, newest, advice):
    impersonate(proxy, oldest, newest)
    assert advice in box.refusal("shell", "true")


def test_selinux_host_gets_no_labels_and_no_relabelled_files(box, proxy):
    sent = []
    # Of one length, so that the reply's framing holds.
    proxy.alter_answer = lambda data: data.replace(b"name=seccomp", b"name=selinux")
    proxy.alter_request = lambda data: sent.append(data) or data
    box.tool({"mappings": "d:{cwd}:{cwd}:z\n"})
    box.output("t", "touch", "made")
    assert (box.project / "made").exists()
    assert b'"label=disable"' in b"".join(sent)
    assert not re.search(rb'[:,][zZ]"', b"".join(sent))


def test_windows_engine_is_refused(box, proxy):
    proxy.alter_answer = lambda data: data.replace(b'"OSType":"linux"', b'"OSType":"win32"')
    assert "Linux containers" in box.refusal("shell", "true")


@pytest.mark.parametrize("unseen", [".", "project", ".local"], ids=["all", "project", "state"])
def test_engine_that_cannot_see_our_files_is_told_apart(box, needs_root, unseen):
    """`d` gets a folder in a mount namespace of its own, so the engine might as well be remote."""
    (box.home / unseen).mkdir(exist_ok=True)
    message = box.host(f"""unshare --mount sh -ec '
        mount -t tmpfs tmpfs ~/{unseen}; mkdir -p ~/project/deep; cd ~/project/deep; touch file
        d shell true 2>&1 || echo "status $?"'""")
    assert "cannot see this machine's files" in message and "status 125" in message
    if box.engine.is_podman and unseen != "project":
        shutil.rmtree(box.state / "runs")  # which it made, on its own side


def test_proxy_variables_do_not_divert_engine_calls(box):
    nowhere = dict.fromkeys(["http_proxy", "all_proxy"], "http://127.0.0.1:1")
    assert box.output("shell", "echo", "ran", env=nowhere) == "ran\n"
