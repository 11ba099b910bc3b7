"""Dockerfiles that make a stand-in like a published image, wherever dbox could depend on that.

docs/dev/testing.md says what each imitates. The toolchains in them are small scripts.
"""

from .builds import dockerfile
from .engine import BUSYBOX, STAND_IN


def run(*commands):
    return "RUN " + " && ".join(commands)


def lines(path, *texts, append=False):
    """The command that writes these lines, none of which may hold a single quote."""
    words = " ".join(f"'{text}'" for text in texts)
    return f"printf '%s\\n' {words} {'>>' if append else '>'}{path}"


def program(path, *texts):
    return f"mkdir -p $(dirname {path}) && {lines(path, '#!/bin/sh -e', *texts)} && chmod +x {path}"


# The applets are where Alpine has them, and there is no bash. Its gid 20 is a Mac user's too.
ALPINE = dockerfile(
    run("mkdir -p /etc/profile.d /home /run /sbin /usr/bin /usr/sbin /usr/local/bin /var",
        "mkdir -m 700 /root", "mkdir -m 1777 /tmp /var/tmp", "ln -s ../run /var/run",
        "for name in awk basename cut dirname env find head id install readlink sort tail tr wc"
        " which whoami xargs; do rm -f /bin/$name; ln -s /bin/busybox /usr/bin/$name; done",
        lines("/etc/alpine-release", "3.22.0"),
        lines("/etc/passwd", "root:x:0:0:root:/root:/bin/sh", "bin:x:1:1:bin:/bin:/sbin/nologin",
              "guest:x:405:100:guest:/dev/null:/sbin/nologin",
              "nobody:x:65534:65534:nobody:/:/sbin/nologin"),
        lines("/etc/group", "root:x:0:root", "wheel:x:10:root", "dialout:x:20:root",
              "users:x:100:games", "ping:x:999:", "nobody:x:65534:"),
        lines("/etc/shadow", "root:*::0:::::"), "chmod 640 /etc/shadow",
        lines("/etc/profile", "export PAGER=less",
              "export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
              "umask 022", 'for file in /etc/profile.d/*.sh; do . "$file"; done')),
    "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    'CMD ["/bin/sh"]', start=f"FROM {BUSYBOX}")

# The server is Debian's. Like the real entrypoint without a password, this one refuses to start.
POSTGRES = dockerfile(
    run("groupmod --non-unique --gid 999 postgres",
        "usermod --non-unique --uid 999 --home /var/lib/postgresql postgres",
        "ln -s /usr/lib/postgresql/*/bin /usr/lib/postgresql/bin",
        "cp -r /usr/lib/locale/C.utf8 /usr/lib/locale/en_US.utf8",
        "sed -i \"s/^#listen_addresses.*/listen_addresses = '*'/\""
        " /usr/share/postgresql/*/postgresql.conf.sample",
        "install -d -o postgres -g postgres -m 1777 /var/lib/postgresql /var/lib/postgresql/data",
        "install -d -o postgres -g postgres -m 3777 /var/run/postgresql",
        program("/usr/local/bin/docker-entrypoint.sh", "echo the entrypoint ran >&2", "exit 1")),
    "ENV LANG=en_US.utf8 PATH=$PATH:/usr/lib/postgresql/bin PGDATA=/var/lib/postgresql/data",
    "VOLUME /var/lib/postgresql/data", 'ENTRYPOINT ["docker-entrypoint.sh"]', "STOPSIGNAL SIGINT",
    "EXPOSE 5432", 'CMD ["postgres"]', start=f"FROM {STAND_IN}")


def golang(start):
    """Its `go install NAME` writes where the real one does. The real image comes on either base."""
    return start + "\n".join([
        "ENV GOPATH=/go PATH=/go/bin:/usr/local/go/bin:$PATH",
        run("mkdir -p /go/src /go/bin", "chmod -R 1777 /go",
            program("/usr/local/go/bin/go", "mkdir -p $GOPATH/pkg/mod/$2 $HOME/.cache/go-build/$2",
                    'echo "echo $2 ran" >$GOPATH/bin/$2', "chmod +x $GOPATH/bin/$2")),
        "WORKDIR /go", ""])


DEBIAN = dockerfile(start=f"FROM {STAND_IN}")
NVM = "/usr/local/share/nvm"


def devcontainer(restored_path, *steps):
    """As Microsoft's images are left by the features common-utils, git and node.

    A feature writes the PATH of its build into /etc/profile.d, as `restored_path`: with $PATH for
    the system's folders if it finds them in one piece, and else whole.
    """
    return dockerfile(
        run("userdel --remove node", "useradd --create-home --uid 1000 --shell /bin/bash vscode",
            "install -d -o vscode -g vscode /home/vscode/.config", "chmod 750 /home/vscode",
            lines("/etc/bash.bashrc", "export PATH=$PATH:$HOME/.local/bin", append=True),
            lines("/etc/profile.d/00-restore-env.sh", f"export PATH={restored_path}"),
            program("/usr/local/bin/code", 'echo "code or code-insiders is not installed" >&2',
                    "exit 127"),
            "ln -s /usr/bin/git /usr/local/bin/git"),
        run("groupadd --system nvm", "usermod --append --groups nvm vscode", "umask 002",
            f"mkdir -p {NVM}/alias", f"echo 24 >{NVM}/alias/default",
            program(f"{NVM}/versions/24/bin/nvm", "mkdir $NVM_DIR/versions/$2",
                    "echo $2 >$NVM_DIR/alias/default", "echo installed $2"),
            f"ln -s {NVM}/versions/24 {NVM}/current", f"chown -R vscode:nvm {NVM}",
            f"find {NVM} -type d -exec chmod g+s {{}} +"),
        f"ENV NVM_DIR={NVM} PATH={NVM}/current/bin:$PATH", *steps, start=f"FROM {STAND_IN}")
