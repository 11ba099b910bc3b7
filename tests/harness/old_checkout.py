"""A checkout of the shell-script dbox 0.2, as its users have it in DBOX_HOME."""

from .box import write
from .engine import STAND_IN

OWN_SCRIPTS = ["d", "exec.sh", "install.sh", "completion", "lib/common.sh"]


def write_old_checkout(box):
    for name in OWN_SCRIPTS:
        write(box.tree / name, f"#!/bin/sh\ntouch '{box.project}/ran-old-script'\nexit 99\n", 0o755)
    box.write({
        ".git/HEAD": "ref: refs/heads/main\n",
        ".gitignore": "*.local\n",
        "README.md": "# dbox\n",
        "snippets.txt": "",
        # The image has a devuser already, whose uid is seldom the caller's.
        "Dockerfile": f"FROM {STAND_IN}\n"
                      "RUN useradd -m -u 1234 devuser && echo old-base > /etc/origin\n"
                      "USER devuser\nWORKDIR /home/devuser\n"
                      "RUN echo kept > .from-image\n"
                      'ENTRYPOINT ["/sandbox/entrypoint"]\nCMD ["bash"]\n',
        "env.local": "export GLOBAL=global\n",
        "pre-exec.local": "#!/bin/bash\necho pre\n",
        "post-exec": "#!/bin/bash\necho post\n",
        "claude/config": "TMUX_IN_ITERM=true\n",
        "claude/tool.sh": '#!/bin/bash\nexec claude "$@"\n',
        "claude/mappings": "d:{cwd}:{cwd}\nd:data/local:/home/devuser/.local\n"
                           "f:tool.sh:/sandbox/tool.sh\n",
        "claude/profiles/template/mappings": "d:data/claude:/home/devuser/.claude\n"
                                             "f:data/claude.json:/home/devuser/.claude.json\n",
        "claude/profiles/zai/mappings": "f:data/claude.json:/home/devuser/.claude.json\n",
        "claude/profiles/zai/env": "export ACCOUNT=zai\n",
        "claude/profiles/zai/data/claude.json": "logged-in\n",
        "opencode/config": "COMMAND_CONTAINER=service\n",
        "opencode/tool.sh": 'exec "$@"\n',
        "opencode/service.sh": "touch /tmp/serving; exec sleep 1000\n",
        "opencode/mappings": "service:d:data:/data\ncommand:d:{cwd}:{cwd}\n",
    })
    # As 0.2 had it: the program lives in the tool's data, and not in an image.
    write(box.tree / "claude/data/local/bin/claude", '#!/bin/bash\neval "$1"\n', 0o755)
