# The image that tools run in unless they name another. A Dockerfile in $DBOX_HOME replaces it.
ARG FROM_IMAGE=node:24-trixie-slim
FROM ${FROM_IMAGE}

# apt runs only if something is missing, so a complete FROM_IMAGE builds without a network.
# pip may install beside Debian's packages, since the container is thrown away.
# Debian 13's own git is 2.47, and refuses a repository that has worktrees with relative paths.
# A pin takes git alone from the backports. Naming the suite would draw its libraries from there too.
RUN set -e; \
    set -- bash build-essential ca-certificates curl file gh git git-lfs jq less ncurses-term \
        openssh-client patch pkgconf procps python-is-python3 python3-dev python3-pip \
        python3-venv ripgrep tmux tzdata unzip vim-tiny xz-utils; \
    if ! dpkg --status "$@" >/dev/null 2>&1; then \
        sources=/etc/apt/sources.list.d/debian.sources; \
        if grep -qs '^Suites:.* trixie-updates$' $sources; then \
            sed -i '/^Suites:.* trixie-updates$/s/$/ trixie-backports/' $sources; \
            printf 'Package: git git-man\nPin: release n=trixie-backports\nPin-Priority: 500\n' \
                >/etc/apt/preferences.d/git; \
        fi; \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    command -v vim >/dev/null || ln -s /usr/bin/vim.tiny /usr/local/bin/vim; \
    printf '[global]\nbreak-system-packages = true\n' >>/etc/pip.conf

ENV LANG=C.UTF-8
