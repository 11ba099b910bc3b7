"""Looking at the containers that `standby` keeps, and having one ready for every run."""

import contextlib

from .box import Box
from .process import Process
from .waiting import eventually

NO_HOOKS = "pre_exec = nil; post_exec = nil; env_files = nil"


class StandbyBox(Box):
    """A user with standby on, whose spares do not count as leftovers."""

    def __init__(self, *args):
        super().__init__(*args)
        self.write({"config.local": "STANDBY=10m\n"})

    def spares(self):
        return {note.parent.name for note in self.state.glob("runs/*/spare.json")}

    def settle(self):
        """Returns the spares once every one has started and all else is cleaned up."""
        assert eventually(lambda: not self.has_leftovers() and len(self.spares()) == sum(
            container["State"] == "running" for container in self.containers()))
        return self.spares()

    def has_leftovers(self):
        names = {container["Names"][0].removeprefix("/dbox.") for container in self.containers()}
        names |= {folder.name for folder in self.state.glob("runs/*")}
        return {name.removesuffix(".egress") for name in names} - self.spares()


class WarmBox(StandbyBox):
    """Has a spare waiting for each program that a test starts, and checks that it is used."""

    def __init__(self, *args):
        super().__init__(*args)
        self.offered = set()

    def launch(self, kind, argv, **options):
        is_direct = argv[0] == self.d
        words = argv if is_direct else ["t" if (self.tree / "t").exists() else "shell"]
        tool = "t" if "t" in words else "shell"
        before = self.spares()
        first = super().launch(Process, [self.d, "--set", NO_HOOKS, "-s", tool, "-c", "true"])
        if first.finish().status == 0:
            assert eventually(lambda: self.spares() - before)
            self.offered |= self.spares()
        return super().launch(kind, argv, **options)

    def close(self):
        super().close()
        assert not self.offered & self.spares(), "a run started cold"


@contextlib.contextmanager
def another_user(kind, box, installation):
    with contextlib.closing(kind(box.root / "user", box.engine, installation)) as user:
        yield user
