"""Exact bytes through pipes and files."""

import hashlib
import os
import time

import pytest

from harness.box import write

MEGABYTE = 1_000_000
MEMORY_LIMIT = 20 * MEGABYTE
# Engines drop output that has waited about this long after its process ended.
READER_PAUSE = 15


def checksum(data):
    return len(data), hashlib.sha256(data).hexdigest()


def test_fifty_megabytes_pass_through_cat(box):
    data = os.urandom(50 * MEGABYTE)
    result = box.run("shell", "cat", data=data)
    assert (result.status, result.err) == (0, "")
    assert checksum(result.stdout) == checksum(data)


def test_stdout_and_stderr_stay_apart_and_exact(box):
    # 0xFF last, because it could be taken for the start of a control sequence.
    out = write(box.project / "out", os.urandom(MEGABYTE) + b"\r\n\n\xff").read_bytes()
    err = write(box.project / "err", os.urandom(MEGABYTE) + b"\r\n\n\xff").read_bytes()
    result = box.run("shell", "sh", "-c", "cat out & cat err >&2; wait")
    assert (checksum(result.stdout), checksum(result.stderr)) == (checksum(out), checksum(err))


@pytest.mark.parametrize("redirection, size", [("<&-", 0), ("</dev/null", 0), ("<file", 300_000)])
def test_stdin_ends_with_eof(box, redirection, size):
    data = write(box.project / "file", os.urandom(size)).read_bytes()
    output = box.host(f"d shell sha256sum {redirection}")
    assert output.split()[0] == checksum(data)[1]


def test_tool_that_ignores_endless_input_still_ends(box):
    assert box.host("yes | d shell echo done") == "done\n"


def test_output_arrives_while_the_tool_runs(box):
    running = box.start("shell", "cat")
    for line in ("one", "two"):
        running.stdin.write(f"{line}\n".encode())
        running.expect_line(line)
    assert running.finish().status == 0


def test_middle_of_a_pipeline(box):
    assert box.host("printf 'fix a\\nadd b\\nfix c\\n' | d shell grep fix | wc -l").strip() == "2"


def test_endless_output_into_head_ends_quietly(box):
    output = box.host('d shell yes 2>error | head -1; echo "${PIPESTATUS[0]}"; cat error')
    assert output == "y\n141\n"


def test_background_process_does_not_keep_the_run_open(box):
    assert box.sh("sleep 1000 & echo done") == "done\n"


def test_paused_reader_loses_nothing_and_memory_stays_bounded(plain_box):
    # Sizes on both sides of what the buffers between tool and reader hold.
    sizes = [200_000, 1_300_000, 1_400_000, 1_450_000, 3 * MEGABYTE, 60 * MEGABYTE]
    runs = [plain_box.start("shell", "head", "-c", str(size), "/dev/zero") for size in sizes]
    first_bytes = [run.read(1) for run in runs]
    time.sleep(READER_PAUSE)
    assert max(run.peak_memory() for run in runs) < MEMORY_LIMIT
    results = [run.finish() for run in runs]
    assert [len(first + result.stdout) for first, result in zip(first_bytes, results)] == sizes
    assert {result.status for result in results} == {0}


def test_memory_stays_bounded_while_input_waits_and_flows(plain_box):
    size = 100 * MEGABYTE
    source = plain_box.project / "source"
    with open(source, "wb") as sparse:
        sparse.truncate(size)
    with open(source, "rb") as stdin:
        running = plain_box.start("shell", "sh", "-c", "sleep 1; cat; sleep 1000", stdin=stdin)
    assert len(running.read(size)) == size
    assert running.peak_memory() < MEMORY_LIMIT
