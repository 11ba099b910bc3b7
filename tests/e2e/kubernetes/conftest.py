import contextlib
import os
import subprocess

import pytest

from harness.box import Box
from harness.cluster import ENGINE, admin
from harness.engine import BUSYBOX
from harness.guards import make_repository
from harness.waiting import eventually


class ClusterBox(Box):
    """Has only the Role that dbox ships. Its tool `t` is small, since the node is emulated."""

    def __init__(self, *args):
        super().__init__(*args)
        (self.root / "bin").mkdir()
        (self.root / "bin/kubectl").symlink_to(os.environ["DBOX_TEST_KUBECTL"])
        self.env |= {"PATH": f"{self.root}/bin:{self.env['PATH']}",
                     "KUBECONFIG": os.environ["DBOX_TEST_KUBECONFIG"]}
        self.write({"config": f"ENGINE={ENGINE}\nREGISTRY={os.environ['DBOX_TEST_REGISTRY']}\n",
                    "t/tool.lua": f"""image = "{BUSYBOX}"; command = {{ "sh", "-ec" }}
                        mounts[ctx.cwd] = dir(ctx.cwd); mounts["/data"] = dir "data" """})
        make_repository(self)

    def pods(self, role="run"):
        return [pod for pod in admin("get", "pods")["items"]
                if pod["metadata"]["annotations"]["dbox.home"] == str(self.tree)
                and role in (None, pod["metadata"]["annotations"]["dbox.role"])]

    def close(self):
        is_clean = eventually(lambda: not self.has_leftovers() and not self.pods(None))
        super().close()
        assert is_clean


@pytest.fixture
def box(box, installation):
    with contextlib.closing(ClusterBox(box.root / "user", box.engine, installation)) as user:
        yield user


@pytest.fixture
def cluster(installation):
    """Calls scripts/cluster."""
    def call(verb):
        subprocess.run([installation.checkout / "scripts/cluster", verb,
                        os.environ["DBOX_TEST_ENGINE_DIR"]], check=True)
    yield call
    call("unseal")
