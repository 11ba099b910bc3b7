"""Many runs at once under random signals; then a search for anything that they left."""

import argparse
import collections
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.box import Box
from harness.engine import BUSYBOX, Engine
from harness.install import Installation
from harness.process import forget_inherited_settings
from harness.services import Service
from harness.waiting import PATIENCE, eventually
from trial import OUTPUT, POST_HOOK, Trial

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = {
    "plain": "",
    "busybox": f"IMAGE={BUSYBOX}\n",
    "restricted": "NETWORK=restricted\n",
    "standby": "STANDBY=10m\n",
}
REBUILDS = 10


def write_tools(box):
    box.write({"post-exec": POST_HOOK})
    for name, config in TOOLS.items():
        box.tool({"config": config}, name)
        box.output("-e", "RUN=first", name, "true")
    service = Service(box)
    service.write({"env": ": ${RUN:=service}\n"})
    service.do("-u")
    return service


def time_a_launch(box, jobs):
    """Under the soak's own load, so that its signals cover the whole of one."""
    def launch(_):
        began = time.monotonic()
        box.output("-e", "RUN=timed", "plain", "true")
        return time.monotonic() - began

    with ThreadPoolExecutor(jobs) as pool:
        return statistics.median(pool.map(launch, range(jobs)))


def end_if_engine_hangs(engine):
    """A deadlocked dockerd still answers /_ping, but not /info. On SIGUSR1 it logs its stacks."""
    try:
        engine.call("GET", "/info")
    except TimeoutError:
        folder = Path(os.environ["DBOX_TEST_ENGINE_DIR"])
        os.kill(int((folder / "dockerd.pid").read_text()), signal.SIGUSR1)
        time.sleep(2)
        for stacks in folder.glob("*/goroutine-stacks-*.log"):
            print(stacks.read_text())
        sys.exit("the engine hangs; its stacks are above")


def run_trials(box, trials, jobs):
    """Returns how many went wrong."""
    launch_seconds, endings = time_a_launch(box, jobs), collections.Counter()

    def attempt(trial):
        outcome = trial.run(box, launch_seconds, PATIENCE)
        if not outcome:
            end_if_engine_hangs(box.engine)
        faults = list(trial.faults(box, outcome))
        if trial.on_terminal:
            trial.program.close()
        if faults:
            said = outcome[1].replace(OUTPUT, "")[-400:] if outcome else ""
            print(f"FAILED {trial}: {'; '.join(faults)}\n  {said!r}", flush=True)
        return bool(faults), ("no signal" if not trial.signal else
                              "signalled, the tool ran" if trial.note(box, "began") else
                              "signalled before the tool began")

    failed = 0
    with ThreadPoolExecutor(jobs) as pool:
        for done, (is_wrong, ending) in enumerate(pool.map(attempt, trials), 1):
            failed += is_wrong
            endings[ending] += 1
            if done % 50 == 0:
                print(f"{done} runs, {failed} wrong", flush=True)
    print(", ".join(f"{ending}: {count}" for ending, count in endings.most_common()))
    return failed


def images_gained_by_rebuilding(box):
    def rebuild(version):
        box.tool({"Dockerfile": f"FROM {BUSYBOX}\nRUN echo {version} > /version\n",
                  "tool.lua": f'build.more = "echo {version} > /more"\n'}, "changing")
        assert box.output("-e", "RUN=rebuilt", "changing", "cat", "/version") == f"{version}\n"
        assert eventually(lambda: not box.engine.containers("dbox.tool=changing"))
        return len(box.engine.call("GET", "/images/json", all=1))

    counts = [rebuild(version) for version in range(1 + REBUILDS)]
    return counts[-1] - counts[0]


def processes_of(box):
    """dbox's own, and the engine's shim of any container."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            command = path.read_bytes().replace(b"\0", b" ").decode(errors="replace")
        except OSError:
            continue
        if command.startswith(f"{box.d} ") or (
                "containerd-shim" in command and os.environ["DBOX_TEST_ENGINE_DIR"] in command):
            found.append(f"{path.parent.name} {command[:100]}")
    return found


def leftovers(box):
    """The engine is the soak's alone, so whatever it holds counts."""
    found = {
        "containers": [c["Names"][0] for c in box.engine.containers()],
        "volumes": [v["Name"] for v in box.engine.volumes()],
        "staged folders": [p.name for kind in ("runs", "services")
                           for p in box.state.glob(f"{kind}/*")],
        "processes": processes_of(box),
    }
    return {kind: names for kind, names in found.items() if names}


def end_what_may_stay(box, service):
    """Returns what commands had left in the service."""
    def commands():
        staged = [path.name for path in box.state.glob("services/*/sandbox/runs/*")]
        return staged + [line for line in service.processes().splitlines() if "RUN" in line]

    eventually(lambda: not commands())
    left = commands()
    service.do("-d")
    # --prune would hide real leftovers too. A spare without its note goes with the next run.
    for note in box.state.glob("runs/*/spare.json"):
        note.unlink()
    return left


def soak(box, options):
    service = write_tools(box)
    tools = [*TOOLS, "plain", service.name]
    trials = [Trial.draw(number, options.seed, tools) for number in range(options.runs)]
    began = time.monotonic()
    wrong = run_trials(box, trials, options.jobs)
    print(f"{options.runs} runs, {options.jobs} at a time, in {time.monotonic() - began:.0f} s")
    in_service = end_what_may_stay(box, service)
    gained = images_gained_by_rebuilding(box)
    eventually(lambda: not leftovers(box))
    left = leftovers(box) | ({"in the service": in_service} if in_service else {})
    print(f"wrong runs: {wrong}\nleft over: {left or 'nothing'}")
    print(f"images gained in {REBUILDS} rebuilds: {gained}")
    return not wrong and not left and gained <= 0


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=10, help="how many at a time")
    parser.add_argument("--seed", type=int, default=random.randrange(10 ** 6))
    options = parser.parse_args()
    forget_inherited_settings()
    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory(prefix="dbox-") as name:
        root = Path(name).resolve()
        installation = Installation(root / "usr", CHECKOUT / "build/dbox")
        return 0 if soak(Box(root, Engine(os.environ["DOCKER_HOST"]), installation), options) else 1


if __name__ == "__main__":
    sys.exit(main())
