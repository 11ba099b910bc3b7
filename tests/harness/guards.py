"""Trying things from inside a container, with a guard off and then on."""

import shlex

from .box import write

UNPROTECTED = ("--set", "protect = nil")
UNREVIEWED = ("--set", "review = nil")
IDENTITY = "[user]\nname = Test\nemail = test@example.test\n[protocol \"file\"]\nallow = always\n"


def succeeding(box, attempts, *flags, tool="shell", **options):
    """Runs each shell command in one container. Returns those that succeed, and dbox's stderr."""
    script = "".join(f"if sh -ec {shlex.quote(attempt)} >/dev/null 2>&1; then echo {number}; fi\n"
                     for number, attempt in enumerate(attempts))
    result = box.run(*flags, tool, "sh", "-c", script, **options)
    assert result.status == 0, result.err
    return [attempts[int(number)] for number in result.out.split()], result.err


def assert_guarded(box, stopped, still=(), off=UNPROTECTED, on=(), **options):
    """All attempts succeed with the flags `off`; with the flags `on`, only those in `still` do."""
    attempts = [*stopped, *still]
    assert succeeding(box, attempts, *off, **options)[0] == attempts
    passed, messages = succeeding(box, attempts, *on, **options)
    assert passed == list(still)
    return messages


def appending(*paths):
    return [f"echo >>{shlex.quote(str(path))}" for path in paths]


def renaming(*paths):
    return [f"mv {path} {path}.moved; mv {path}.moved {path}" for path in paths]


def reading(*paths):
    return [f"grep -rq . {shlex.quote(str(path))}" for path in paths]


def write_files(folder, *names):
    for name in names:
        write(folder / name, "content\n")


def make_repository(box, folder=None):
    """With one commit, by a user who has an identity."""
    folder = folder or box.project
    write(box.home / ".gitconfig", IDENTITY)
    write_files(folder, "file")
    box.host("git init -q -b main; git add file; git commit -qm first", cwd=folder)
    return folder


def git_files(folder):
    """What git would run or obey in a repository, to compare before and after a run."""
    paths = [folder / ".git/config", *(folder / ".git/hooks").iterdir()]
    return {path.name: path.read_bytes() for path in paths}


def lose_mount(box, target):
    """Takes a mount from the box's one running container, as an engine may. Needs root."""
    [container] = box.containers_in_use()
    pid = box.engine.call("GET", f"/containers/{container['Id']}/json")["State"]["Pid"]
    script = ("import ctypes, os, sys; libc = ctypes.CDLL(None); MNT_DETACH = 2\n"
              "assert libc.setns(os.open(sys.argv[1], os.O_RDONLY), 0) == 0\n"
              "assert libc.umount2(os.fsencode(sys.argv[2]), MNT_DETACH) == 0")
    box.on_engines_kernel("python3", "-c", script, f"/proc/{pid}/ns/mnt", target)
