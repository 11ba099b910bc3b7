"""One test's user: a home, a dbox tree, a state directory and a project."""

import contextlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from .engine import STAND_IN
from .process import Process
from .terminal import Terminal
from .waiting import eventually

MAP_PROJECT = "d:{cwd}:{cwd}\n"
RUN_ARGUMENTS = 'exec "$@"\n'
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]:\d+:\d+: runtime error")


def write(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(mode)
    return path


@contextlib.contextmanager
def public_folder():
    """Unlike pytest's own, it is open to other uids and short enough to hold a socket."""
    with tempfile.TemporaryDirectory(prefix="dbox-", dir=os.environ.get("DBOX_TEST_SHARE"),
                                     ignore_cleanup_errors=True) as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()


class BaseBox:
    """What a user has in both tiers. `engine_host` becomes their DOCKER_HOST."""

    service_mappings = MAP_PROJECT

    def __init__(self, root, engine_host, installation):
        self.root = root
        self.use(installation)
        self.home = root / "home"
        self.tree = self.home / ".dbox"
        self.state = self.home / ".local/state/dbox"
        self.project = self.home / "project"
        self.reports = root / "reports"
        for folder in (self.tree, self.project, self.reports):
            folder.mkdir(parents=True)
        self.identity = {}
        self.programs = []
        self.env = {
            "PATH": f"{self.d.parent}:/usr/bin:/bin",
            "HOME": self.home,
            "TERM": "xterm",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "DBOX_HOME": self.tree,
            "DBOX_BASE_FROM": STAND_IN,
            "DOCKER_HOST": engine_host,
            "ASAN_OPTIONS": f"log_path={self.reports}/asan",
            "UBSAN_OPTIONS": f"log_path={self.reports}/ubsan:halt_on_error=1:print_stacktrace=1",
        }

    # Setting up

    def write(self, files):
        """Writes {path in the tree: content}."""
        for name, content in files.items():
            write(self.tree / name, content)

    def tool(self, files=None, name="t"):
        """Writes a tool that runs its arguments in the project, unless `files` says otherwise."""
        files = {"tool.sh": RUN_ARGUMENTS, "mappings": MAP_PROJECT, **(files or {})}
        self.write({f"{name}/{file}": content for file, content in files.items()})
        return self.tree / name

    def use(self, installation):
        self.installed_d = self.d = installation.d

    def become(self, uid, gid):
        """Hands every file so far to that user, who then runs all piped programs."""
        for path in (self.root, *self.root.rglob("*")):
            os.lchown(path, uid, gid)
        self.identity = {"user": uid, "group": gid, "extra_groups": []}

    # Running

    def launch(self, kind, argv, cwd=None, env=None, **options):
        """A variable set to None in `env` is removed."""
        cwd = cwd or self.project
        env = {**self.env, "PWD": cwd, **(env or {})}
        env = {name: str(value) for name, value in env.items() if value is not None}
        self.programs.append(kind(argv, cwd=str(cwd), env=env, **options))
        return self.programs[-1]

    def start(self, *args, **options):
        return self.launch(Process, [self.d, *args], **self.identity, **options)

    def run(self, *args, data=None, **options):
        return self.start(*args, **options).finish(data)

    def output(self, *args, **options):
        """The stdout of a run that must succeed."""
        result = self.run(*args, **options)
        assert result.status == 0, result.err
        return result.out

    def start_script(self, script, *flags, **options):
        """Starts a bash script as a run of `shell`. `flags` may be -w NAME and --set LUA."""
        return self.start(*flags, "shell", "bash", "-ec", script, **options)

    def script(self, script, *flags, **options):
        """The stdout of such a run, which must succeed."""
        result = self.start_script(script, *flags, **options).finish()
        assert result.status == 0, result.err
        return result.out

    def refusal(self, *args, status=125, **options):
        """The message of a run that dbox itself must refuse."""
        result = self.run(*args, **options)
        assert (result.status, result.out) == (status, ""), result.err
        return result.err

    def host(self, script, **options):
        """The stdout of a bash script that must succeed on the host, where `d` is on PATH."""
        argv = ["bash", "-ec", script]
        result = self.launch(Process, argv, **self.identity, **options).finish()
        assert result.status == 0, result.err
        return result.out

    def terminal(self, *args, **options):
        return self.launch(Terminal, [self.d, *args], **options)

    def host_terminal(self, *bash_args, **options):
        return self.launch(Terminal, ["bash", "--norc", *bash_args], **options)

    # Looking

    def snapshot(self):
        """Every path of this user's, to show that a run created nothing."""
        return sorted(self.home.rglob("*"))

    # Ending

    def end_programs(self):
        for program in self.programs:
            if isinstance(program, Terminal):
                # pexpect waits a tenth of a second for its kill, which a busy machine can miss.
                program.terminate(force=True)
                eventually(lambda: not program.isalive())
                program.close(force=True)
            elif program.poll() is None:
                program.kill()
                program.wait()

    def assert_no_sanitizer_report(self):
        reports = [path.read_text() for path in self.reports.iterdir()]
        # GCC's UBSan ignores log_path when ASan is linked too.
        reports += [p.transcript for p in self.programs if SANITIZER_REPORT.search(p.transcript)]
        assert not reports, "\n".join(reports)


class Box(BaseBox):
    """A user with a real engine."""

    cleanup_seconds = 30

    def __init__(self, root, engine, installation):
        super().__init__(root, engine.host, installation)
        self.engine = engine

    def become(self, uid, gid):
        super().become(uid, gid)
        self.identity["extra_groups"] = [os.stat(self.engine.socket_path).st_gid]

    def sh(self, script, tool="shell", **options):
        return self.output(tool, "sh", "-ec", script, **options)

    def written(self, name):
        """Where to find a file that the last run wrote into the project."""
        return self.project / name

    def on_engines_kernel(self, *argv):
        """Runs a program, as root, where the pids that the engine reports are valid."""
        subprocess.run(argv, check=True)

    def containers(self):
        return self.engine.containers(f"dbox.home={self.tree.resolve()}")

    def containers_in_use(self):
        return [container for container in self.containers()
                if not Path(container["Labels"]["dbox.stage"], "spare.json").exists()]

    def volumes(self):
        return self.engine.volumes(f"dbox.home={self.tree.resolve()}")

    def has_leftovers(self):
        """Services are meant to outlive `d`, so only what a command made counts."""
        containers = [c for c in self.containers()
                      if Path(c["Labels"]["dbox.stage"]).parent.name != "services"]
        return bool(containers or list(self.state.glob("runs/*")))

    def close(self):
        """Ends what the test left running, and fails it for leftovers or a sanitizer's report."""
        self.end_programs()
        is_clean = eventually(lambda: not self.has_leftovers(), self.cleanup_seconds)
        containers = self.containers()
        for container in containers:
            self.engine.remove(container)
        self.assert_no_sanitizer_report()
        assert is_clean, ([c["Names"] for c in containers], list(self.state.glob("runs/*")))
