"""The user of `ENGINE=vm`."""

import subprocess

from .box import Box


class MacBox(Box):
    """Has the project on a file system that ignores case."""

    def __init__(self, *args):
        super().__init__(*args)
        self.mount_point, image = self.project, self.root / "project.ntfs"
        with open(image, "wb") as disk:
            disk.truncate(256 << 20)
        subprocess.run(["mkntfs", "--quick", "--force", image], check=True, capture_output=True)
        subprocess.run(["lowntfs-3g", "-o", "ignore_case,permissions", image, self.mount_point],
                       check=True, capture_output=True)

    def close(self):
        try:
            super().close()
        finally:
            # virtiofsd keeps a file open for as long as the guest remembers it.
            subprocess.run(["umount", "--lazy", self.mount_point], check=True)
