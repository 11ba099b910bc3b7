"""A user who has no engine, for tests/fast."""

import os
import socketserver

from .box import BaseBox
from .process import Process


class Tripwire(socketserver.UnixStreamServer):
    """Listens where the engine would be, and only counts connections.

    Without it, a test of a refusal could pass merely because the engine is missing.
    """

    def __init__(self, path):
        super().__init__(str(path), None)
        os.chmod(path, 0o666)
        self.host = f"unix://{path}"
        self.connections = 0

    def verify_request(self, request, address):
        self.connections += 1
        return False


class FastBox(BaseBox):
    """Its `d` is the real one. Where a test needs a run, host-run.c makes that on the host."""

    def __init__(self, root, tripwire, installation):
        super().__init__(root, tripwire.host, installation)
        self.tripwire = tripwire
        self.earlier_connections = tripwire.connections
        self.host_run = installation.prefix / "bin/host-run"

    def start_script(self, script, *flags, **options):
        argv = [self.host_run, *flags, "shell", "bash", "-ec", script]
        return self.launch(Process, argv, **self.identity, **options)

    def tidy(self):
        """Expires and collects, as --prune does before it turns to the engine."""
        result = self.launch(Process, [self.host_run, "--prune"], **self.identity).finish()
        assert result.status == 0, result.err

    def leave_root(self):
        """For a test of permissions, which do not bind root."""
        if os.geteuid() == 0:
            self.become(4321, 4321)

    @property
    def engine_connections(self):
        return self.tripwire.connections - self.earlier_connections

    def close(self):
        self.end_programs()
        self.assert_no_sanitizer_report()
        assert self.engine_connections == 0, "a test that needs the engine belongs in tests/e2e"
