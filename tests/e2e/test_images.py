"""Building images."""

import pytest

from harness.builds import PAGES, STAMP, dockerfile, on_base
from harness.servers import WebServer, serving


def test_tool_image_is_built_on_the_base_once_with_progress_on_stderr(box):
    box.tool({"Dockerfile": on_base("RUN echo step-$((6 * 7)) && git --version > /built")})
    first, second = (box.run("t", "cat", "/built") for _ in range(2))
    assert first.out == second.out and first.out.startswith("git version")
    assert "RUN echo step-" in first.err
    assert second.err == ""


def test_changed_inputs_rebuild_the_image(box):
    text = dockerfile("COPY note /note")
    box.tool({"Dockerfile": text, "note": "one\n"})
    assert box.output("t", "cat", "/note") == "one\n"
    box.write({"t/note": "two\n"})
    assert box.output("t", "cat", "/note") == "two\n"
    box.write({"t/Dockerfile": text + "RUN echo three > /note\n"})
    assert box.output("t", "cat", "/note") == "three\n"


def test_context_leaves_out_ignored_and_private_files(box, proxy):
    left_out = ["a.log", "deep/b.tmp", "cache/c", "data/d", "profiles/default/e", "env",
                "env.local"]
    box.tool({
        "Dockerfile": dockerfile("COPY . /context"),
        ".dockerignore": "# comment\n*.log\n!keep.log\n**/*.tmp\n/cache/\n",
        **dict.fromkeys([*left_out, "keep.log", "deep/f.log"], "X=1\n"),
    })
    copied = set(box.sh("cd /context; find * -type f", tool="t").split())
    assert copied >= {"keep.log", "deep/f.log"}
    assert not copied & set(left_out)

    builds = proxy.count("/build")
    box.write(dict.fromkeys([f"t/{name}" for name in left_out], "X=2\n"))
    box.output("t", "true")
    assert proxy.count("/build") == builds > 0


@pytest.mark.parametrize("name", ["Dockerfile.dockerignore", ".containerignore"])
def test_other_ignore_files_count_as_they_do_for_docker_and_podman(box, name):
    box.tool({"Dockerfile": dockerfile("COPY . /context"), name: "*.log\n",
              "a.log": "", "kept": ""})
    assert box.sh("cd /context; ls *.log kept 2>/dev/null || true", tool="t") == "kept\n"


def test_failed_step_shows_its_output(box):
    box.tool({"Dockerfile": dockerfile("RUN echo reason-$((6 * 7)) >&2; exit 3")})
    message = box.refusal("t", "true")
    assert "reason-42" in message and "t/Dockerfile" in message


def test_failed_step_shows_whole_lines_however_it_printed_them(box):
    """curl prints its errors a byte at a time, and a busy engine passes them on in pieces."""
    box.tool({"Dockerfile": dockerfile("RUN echo cached", "RUN printf rea >&2; sleep 0.5; "
                                       "echo son >&2; sleep 0.5; printf la; printf st; exit 3")})
    shown = [line for line in box.refusal("t", "true").splitlines() if line.startswith("  | ")]
    assert shown == ["  | reason", "  | last"]


def test_dockerfile_that_does_not_parse_is_named(box):
    box.tool({"Dockerfile": dockerfile("FROBNICATE now")})
    message = box.refusal("t", "true")
    assert "FROBNICATE" in message and "t/Dockerfile" in message


def test_build_flag_builds_without_running(box):
    box.tool({"Dockerfile": dockerfile(STAMP), "tool.sh": "echo ran"})
    assert box.output("--build", "t") == ""
    result = box.run("t")
    assert (result.out, result.err) == ("ran\n", "")


def test_update_rebuilds_without_the_cache_and_build_does_not(box):
    box.tool({"Dockerfile": dockerfile(STAMP), "tool.sh": "cat /stamp"})
    first = box.output("t")
    box.output("--build", "t")
    assert box.output("t") == first
    box.output("--update", "t")
    assert box.output("t") != first


def test_dockerfile_in_the_tree_is_the_base(box):
    box.write({"Dockerfile": dockerfile("RUN echo base > /layers")})
    box.tool({"Dockerfile": on_base("RUN echo tool >> /layers")})
    assert box.output("shell", "cat", "/layers") == "base\n"
    assert box.output("t", "cat", "/layers") == "base\ntool\n"


def test_images_own_entrypoint_is_replaced_and_its_env_kept(box):
    box.tool({"Dockerfile": dockerfile('ENTRYPOINT ["false"]', 'CMD ["x"]', "ENV PATH=/own:/bin")})
    assert box.sh('echo "$PATH"', tool="t") == "/home/devuser/.local/bin:/sandbox/host:/own:/bin\n"


def test_progress_is_shown_while_a_step_runs_and_ctrl_c_stops_it(box):
    box.tool({"Dockerfile": dockerfile("RUN echo step-$((6 * 7)); sleep 1000")})
    terminal = box.terminal("t", "true")
    terminal.expect_exact("step-42")
    terminal.sendintr()
    assert terminal.finish() in (130, -2)
    assert terminal.is_cooked()


@pytest.mark.parametrize("network, status", [("host", 0), ("bridge", 125)])
def test_build_reaches_the_hosts_loopback_only_on_network_host(box, network, status):
    with serving(WebServer(PAGES)) as server:
        box.tool({"Dockerfile": dockerfile(f"RUN wget -O /page http://{server.address}/"),
                  "config": f"NETWORK={network}\n"})
        assert box.run("--build", "t").status == status
    assert bool(server.requests) == (network == "host")


def test_ca_certs_are_trusted_in_builds_and_runs(box):
    server = WebServer(PAGES)
    certificate = server.use_tls(box.home)
    fetch = f"curl -sS https://{server.address}/"
    box.tool({"Dockerfile": on_base(f"RUN {fetch} > /page"), "config": "NETWORK=host\n"})
    with serving(server):
        assert "certificate" in box.refusal("--build", "t")
        box.write({"t/config.local": f"CA_CERTS={certificate}\n"})
        assert box.sh(f"cat /page; {fetch}", tool="t") == "served\nserved\n"
