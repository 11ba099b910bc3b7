"""Dockerfiles that the classic builder cannot build."""

import shutil
import signal
import uuid

import pytest

from harness.box import write
from harness.builds import PAGES, STAMP, add_buildx, dockerfile, on_base
from harness.engine import BUSYBOX
from harness.servers import Registry, WebServer, serving
from harness.waiting import eventually

HEREDOC = "RUN cat <<'END' > /out\nFROM x\nCOPY $a b\nEND"
# A step that makes /out, what that then holds, and the first Docker and Podman that build it.
FEATURES = {
    "heredoc": (HEREDOC, "FROM x\nCOPY $a b\n", (23, 0), (4, 8)),
    "script": ("RUN <<-END\n\techo ran > /out\n\tEND", "ran\n", (23, 0), (4, 8)),
    "inline file": ("COPY <<END /out\nwritten\nEND", "written\n", (23, 0), (4, 8)),
    "bind": ("RUN --mount=target=/in cp /in/note /out", "note\n", (20, 10), (4, 3)),
    "cache": ("RUN --mount=type=cache,target=/c grep -o ' /c ' /proc/mounts > /out", " /c \n",
              (20, 10), (4, 3)),
    "chmod": ("COPY --chmod=751 note /n\nRUN stat -c %a /n > /out", "751\n", (20, 10), (4, 3)),
    "link": ("COPY --link note /out", "note\n", (23, 0), (5, 6)),
    "architecture": ("ARG TARGETARCH\nRUN echo $TARGETARCH > /out", "{Arch}\n", (20, 10), (4, 3)),
}
BIND = FEATURES["bind"][0]


@pytest.fixture
def box(box):
    add_buildx(box)
    box.tool({"note": "note\n"})
    return box


def without_docker_client(box):
    folder = box.root / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    return {"PATH": folder}


@pytest.mark.parametrize("step, made, docker, podman", FEATURES.values(), ids=FEATURES)
def test_is_built_as_written_or_refused_with_its_line(box, step, made, docker, podman):
    box.write({"t/Dockerfile": dockerfile(step)})
    if box.engine.release >= (podman if box.engine.is_podman else docker):
        made = made.format(**box.engine.call("GET", "/version"))
        first, second = (box.run("t", "cat", "/out") for _ in range(2))
        assert (first.out, second.out, second.err) == (made, made, ""), first.err
    else:
        message = box.refusal("t", "true")
        assert "t/Dockerfile:3: " in message and "or later" in message


@pytest.mark.parametrize("step", [step for step, *_ in FEATURES.values()]
                         + ["ADD https://git.invalid/a.git /a", "RUN --network=none true"])
def test_without_buildx_docker_names_the_line_and_builds_nothing(box, proxy, step):
    proxy.hide_podman()
    box.write({"t/Dockerfile": dockerfile("# A comment", "", step)})
    message = box.refusal("t", "true", env=without_docker_client(box))
    assert "t/Dockerfile:5: " in message and "BuildKit" in message
    assert proxy.count("/build") == 0


def test_what_only_looks_new_needs_no_buildx(box):
    steps = ["RUN echo $((1<<4)) '<<END' --mount=x > /out", "HEALTHCHECK --retries=1 CMD true"]
    box.write({"t/Dockerfile": "# syntax=docker/dockerfile:1\n" + dockerfile(*steps)})
    output = box.output("t", "cat", "/out", env=without_docker_client(box))
    assert output == "16 <<END --mount=x\n"


def test_file_goes_to_the_frontend_that_it_names(box):
    with serving(Registry(box.engine.call("GET", "/version")["Arch"])) as registry:
        name = uuid.uuid4().hex
        registry.publish(name, "1", note=name, entrypoint=["/bin/sh", "-c", "exit 42"])
        box.write({"t/Dockerfile": f"# syntax={registry.address}/{name}:1\n{dockerfile()}"})
        assert "t/Dockerfile:1: " in box.refusal("t", "true", env=without_docker_client(box))
        message = box.refusal("t", "true")
    assert ("Podman would ignore it" if box.engine.is_podman else "exit code: 42") in message


def test_stands_on_the_base_and_under_build_steps(box):
    box.write({"t/Dockerfile": on_base(BIND, "COPY . /context"), "t/env": "KEY=private\n",
               "t/tool.lua": 'build.more = "git --version >> /out"'})
    assert box.sh("cat /out", "t").startswith("note\ngit version")
    assert box.sh("ls -A /context", "t").split() == ["Dockerfile", "mappings", "note", "tool.lua",
                                                     "tool.sh"]


def test_update_rebuilds_and_the_old_image_goes(box):
    label = f"test={uuid.uuid4()}"
    box.write({"t/Dockerfile": dockerfile(f"LABEL {label}", BIND, STAMP)})
    first = box.output("t", "cat", "/stamp")
    assert eventually(lambda: not box.has_leftovers())
    before = {image["Id"] for image in box.engine.images(label)}
    box.output("--update", "t")
    assert box.output("t", "cat", "/stamp") != first
    assert before and not before & {image["Id"] for image in box.engine.images(label)}


def test_failed_step_shows_its_output_and_its_line(box):
    certificate = WebServer(PAGES).use_tls(box.home)
    box.write({"t/Dockerfile": dockerfile(BIND, "RUN echo reason-$((6 * 7)); exit 3"),
               "t/config": f"CA_CERTS={certificate}\n"})
    message = box.refusal("t", "true")
    assert "| reason-42\n" in message and "t/Dockerfile" in message
    if not box.engine.is_podman and box.engine.release >= (23, 0):
        assert "t/Dockerfile:4: " in message


def test_proxy_and_certificates_reach_the_build_and_leave_a_heredoc_alone(box):
    url = "http://far.invalid/"
    secure = WebServer(PAGES)
    certificate = secure.use_tls(box.home)
    has_heredocs = box.engine.release >= ((4, 8) if box.engine.is_podman else (23, 0))
    step, made, *_ = FEATURES["heredoc" if has_heredocs else "bind"]
    with serving(secure), serving(WebServer({url: ("text/plain", b"proxied\n")})) as proxy:
        fetch = f"RUN curl -sS {url} https://{secure.address}/ >> /out"
        box.write({"t/Dockerfile": on_base(step, fetch),
                   "t/config": f"NETWORK=host\nCA_CERTS={certificate}\n"})
        output = box.output("t", "cat", "/out", env={"http_proxy": f"http://{proxy.address}"})
    assert output == made + "proxied\nserved\n"


def test_signal_ends_the_build_with_d(box):
    write(box.tree / "t/Dockerfile", dockerfile(BIND, "RUN echo step-$((6 * 7)); sleep 1000"))
    terminal = box.terminal("t", "true")
    terminal.expect_exact("step-42")
    terminal.kill(signal.SIGTERM)
    assert terminal.finish() == 143
    assert eventually(lambda: not box.host(f"grep -lszx HOME={box.home} /proc/*/environ || true",
                                           env={"HOME": "/"}))


def test_base_of_the_tree_may_use_it_too(box):
    box.write({"Dockerfile": f"FROM {BUSYBOX}\nARG TARGETOS\nRUN echo $TARGETOS {box.root} > /out"})
    assert box.output("shell", "cat", "/out") == f"linux {box.root}\n"
