"""The user of `ENGINE=vm`."""

import os
import subprocess

from .box import Box
from .engine import STAND_IN
from .waiting import PATIENCE


class MacBox(Box):
    """Has the project on a file system that ignores case."""

    cleanup_seconds = PATIENCE

    def __init__(self, *args):
        super().__init__(*args)
        # The one emulated processor can take longer over a request than dbox would wait.
        self.env["DBOX_ENGINE_TIMEOUT"] = int(PATIENCE)
        self.mount_point, image = self.project, self.root / "project.ntfs"
        with open(image, "wb") as disk:
            disk.truncate(256 << 20)
        subprocess.run(["mkntfs", "--quick", "--force", image], check=True, capture_output=True)
        keep_case = f"{os.environ['DBOX_TEST_ENGINE_DIR']}/vm/keep_case.so"
        subprocess.run(["lowntfs-3g", "-o", "ignore_case,permissions", image, self.mount_point],
                       check=True, capture_output=True, env=os.environ | {"LD_PRELOAD": keep_case})

    def on_engines_kernel(self, *argv):
        subprocess.run(["docker", "--host", self.engine.host, "run", "--rm", "--privileged",
                        "--pid=host", "--network=none", STAND_IN, *argv], check=True)

    def close(self):
        try:
            super().close()
        finally:
            # virtiofsd keeps a file open for as long as the guest remembers it.
            subprocess.run(["umount", "--lazy", self.mount_point], check=True)
