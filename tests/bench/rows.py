"""The rows of `make bench`, printed as a Markdown table. docs/dev/performance.md has the method."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from firewall import network
from hidden import hidden_key
from measure import (D, Echo, await_quiet, in_turn, peak_memory, report, time_to_start, timed,
                     together)
from remote import kubernetes, ssh
from work import fleet, scale, snapshots, turns, workspaces

ROUNDS = 21
TOOL = """description = "Runs its arguments"
command = { "env" }
mounts[ctx.cwd] = dir(ctx.cwd)
mounts["/data"] = dir "data"
mounts["/cache"] = dir "cache"
"""
SERVICE = TOOL + 'service = { "sleep", "infinity" }\n'
GIGABYTE = ["sh", "-c", f"yes {'x' * 99} | head -c 1000000000"]
SENDER = """
import socket, threading
def serve(client, block=bytes(1 << 20)):
    with client:
        while client.recv(1) == b"k":
            client.sendall(b"k")
        for _ in range(1000):
            client.sendall(block)
server = socket.create_server(("", 8000))
while True:
    threading.Thread(target=serve, args=[server.accept()[0]], daemon=True).start()
"""
STANDBY = ["--set", 'standby = "10m"']


def add_tool(tree, name, text):
    (tree / name).mkdir(parents=True)
    (tree / name / "tool.lua").write_text(text)


def docker_run(*flags):
    folder = Path(os.environ["DBOX_HOME"], "t")
    return ["docker", "run", "--rm", "--init", *flags, "-v", f"{Path.cwd()}:{Path.cwd()}",
            "-v", f"{folder}/data:/data", "-v", f"{folder}/cache:/cache", "dbox-stand-in", "env"]


def start():
    ours, theirs = partial(timed, [D, "t", "true"]), partial(timed, [*docker_run(), "true"])
    report("No-op, cold", "`docker run`", *in_turn(ROUNDS, ours, theirs, between=await_quiet), 0.6)


def burst(run):
    """The first run follows a pause, so it does not count."""
    run()
    return in_turn(11, run)[0]


def standby():
    cold, warm = partial(timed, [D, "t", "true"]), partial(timed, [D, *STANDBY, "t", "true"])
    theirs = partial(timed, [*docker_run(), "true"])
    warm()
    apart = in_turn(ROUNDS, warm, theirs, between=partial(time.sleep, 1))
    report("No-op, `standby`, a second apart", "`docker run`", *apart, 0.04)
    started = [time_to_start([D, *STANDBY, "t"]) for _ in range(ROUNDS + 1)][1:]
    report("Start of a 1 s run, back to back, `standby`", "`docker run`",
           statistics.median(started), apart[1], 0.15)
    warm_in_a_row, cold_in_a_row = in_turn(7, partial(burst, warm), partial(burst, cold),
                                           between=partial(time.sleep, 1))
    report("No-op, `standby`, back to back", "cold, back to back", warm_in_a_row, cold_in_a_row, 1)
    report("The same", "`docker run`", warm_in_a_row, apart[1], 0.85)
    time.sleep(1)
    timed([D, "--prune"], stderr=subprocess.DEVNULL)


def service():
    timed([D, "-u", "s"], stderr=subprocess.DEVNULL)
    medians = in_turn(2 * ROUNDS, partial(timed, [D, "s", "true"]),
                      partial(timed, ["docker", "exec", "dbox-s-default", "env", "true"]),
                      between=partial(time.sleep, 0.2))
    report("No-op in a service", "`docker exec`", *medians, 0.1)
    timed([D, "-d", "s"], stderr=subprocess.DEVNULL)


def inside_memory():
    """The peak of dbox-inside, in MB."""
    argv = [D, "t", "sh", "-c", f"{GIGABYTE[2]}; grep VmHWM /proc/1/status >&2"]
    done = subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(done.stderr.split()[1]) * 1024 / 1e6


def stream():
    ours, logged, unlogged = in_turn(
        5, partial(timed, [D, "t", *GIGABYTE]), partial(timed, docker_run() + GIGABYTE),
        partial(timed, docker_run("--log-driver", "none") + GIGABYTE), between=await_quiet)
    resident = peak_memory([D, "t", *GIGABYTE]) / 1e6
    inside = inside_memory()
    report(f"1 GB to stdout ({resident:.1f} MB resident, and {inside:.1f} MB inside)",
           "`docker run`", ours, logged, 0.2)
    report("The same", "with `--log-driver none`", ours, unlogged, 0.7)


def keys():
    ours, theirs = Echo([D, "t"]), Echo(docker_run("-it"))
    medians = in_turn(3000, ours.type, theirs.type, between=partial(time.sleep, 0.002))
    report("Keystroke echo, median", "`docker run -it`", *medians, 1.1)
    report("Keystroke echo, p99", "`docker run -it`", ours.p99(), theirs.p99(), 1.1)
    ours.close()
    theirs.close()


def rate(port):
    """Seconds to take a gigabyte from SENDER."""
    begun, space = time.perf_counter(), bytearray(1 << 20)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"g")
        assert sum(iter(partial(connection.recv_into, space), 0)) == 1000 << 20
    return time.perf_counter() - begun


def round_trip(connection):
    begun = time.perf_counter()
    connection.sendall(b"k")
    assert connection.recv(1) == b"k"
    return time.perf_counter() - begun


def p99_during_downloads(echo, port):
    echo.samples = []
    with ProcessPoolExecutor(1) as pool:
        for _ in range(5):
            download = pool.submit(rate, port)
            while not download.done():
                echo.type()
                time.sleep(0.002)
    return echo.p99()


def ports():
    serving = ["sh", "-c", 'python3 -c "$0" & exec "$@"', SENDER]
    ours = Echo([D, "-p", "18001:8000", "t", *serving])
    theirs = Echo([*docker_run("-it", "-p", "127.0.0.1:18002:8000"), *serving])
    time.sleep(2)
    report("1 GB through `forward`", "a published port",
           *in_turn(7, partial(rate, 18001), partial(rate, 18002)), 2)
    ends = [socket.create_connection(("127.0.0.1", port)) for port in (18001, 18002)]
    through, direct = in_turn(2000, *(partial(round_trip, end) for end in ends),
                              between=partial(time.sleep, 0.001))
    report("A request on an open connection", "the same, plus 1 ms", through, direct + 0.001, 1)
    in_turn(2000, ours.type, between=partial(time.sleep, 0.002))
    idle = ours.p99()
    busy = p99_during_downloads(ours, 18001)
    report("Keystroke echo, p99, during that gigabyte", "idle", busy, idle, 2)
    report("The same", "`docker run -it`, during its own", busy,
           p99_during_downloads(theirs, 18002), 1.1)
    ours.close()
    theirs.close()


def secret():
    hidden_key(docker_run())


def queries():
    settings = {}
    for count in (100, 1000):
        tree = Path.cwd().parent / f"{count}-tools"
        for number in range(count):
            add_tool(tree, f"tool{number}", TOOL if number % 5 else SERVICE)
        settings[count] = {**os.environ, "DBOX_HOME": str(tree)}
    for work, words in [("Completion", ["--complete", "zsh", ""]),
                        ("Completion after `-u`", ["--complete", "zsh", "-u", ""]),
                        ("`--show`", ["--show", "tool1"])]:
        few, curl, many = in_turn(5 * ROUNDS, partial(timed, [D, *words], env=settings[100]),
                                  partial(timed, ["curl", "--version"]),
                                  partial(timed, [D, *words], env=settings[1000]))
        report(f"{work}, 100 tools", "`curl --version`", few, curl, 1.5)
        report("The same, 1,000 tools", "100 tools", many, few, 10)


def crowd():
    medians = in_turn(5, partial(together, 20, [D, "t"]), partial(together, 20, docker_run()),
                      between=await_quiet)
    report("20 runs at once", "20 `docker run`", *medians, 1)


def main(chosen):
    rows = {row.__name__: row
            for row in (start, standby, service, stream, keys, ports, network, secret, queries,
                        crowd, snapshots, turns, workspaces, scale, fleet)}
    if remote := {"ssh": ssh, "kubernetes": kubernetes}.get(os.environ["ENGINE"]):
        rows = {remote.__name__: remote}
    if not set(chosen) <= set(rows):
        sys.exit(f"the rows are: {' '.join(rows)}")
    with tempfile.TemporaryDirectory(prefix="dbox-bench-") as name:
        root = Path(name)
        os.environ.update(DBOX_HOME=f"{root}/tree", XDG_STATE_HOME=f"{root}/state")
        add_tool(root / "tree", "t", TOOL)
        add_tool(root / "tree", "s", SERVICE)
        subprocess.run(["git", "init", "-q", root / "project"], check=True)
        os.chdir(root / "project")
        if "start" in rows:
            timed([D, "t", "true"])
        print("| Work | dbox | Baseline | Its time | Ratio | Target |\n|---|--:|---|--:|--:|---|")
        for row in chosen or rows:
            await_quiet()
            rows[row]()
        await_quiet()


if __name__ == "__main__":
    main(sys.argv[1:])
