"""Reaching the engine."""

import re
import socket

import pytest


@pytest.mark.parametrize("is_stale", [False, True], ids=["no socket", "nobody listening"])
def test_no_engine_names_the_endpoint_and_what_to_do(box, is_stale):
    path = box.root / "engine.sock"
    if is_stale:
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(path))
    message = box.refusal("shell", "true", env={"DOCKER_HOST": f"unix://{path}"})
    assert str(path) in message and "start" in message.lower()


@pytest.mark.parametrize("offered, chosen", [("1.41", "1.41"), ("1.53", "1.44")])
def test_api_version_is_negotiated(box, proxy, offered, chosen):
    real = box.engine.call("GET", "/version")["ApiVersion"]
    proxy.alter_answer = lambda data: re.sub(
        rb"(?m)^Api-Version: [\d.]+", f"Api-Version: {offered}".encode(), data)
    proxy.alter_request = lambda data: re.sub(rb"^(\w+ /v)[\d.]+", rf"\g<1>{real}".encode(), data)
    assert box.output("shell", "echo", "ran") == "ran\n"
    assert set(re.findall(r" /v([\d.]+)/", "\n".join(proxy.requests))) == {chosen}


def test_proxy_variables_do_not_divert_engine_calls(box):
    nowhere = dict.fromkeys(["http_proxy", "all_proxy"], "http://127.0.0.1:1")
    assert box.output("shell", "echo", "ran", env=nowhere) == "ran\n"
