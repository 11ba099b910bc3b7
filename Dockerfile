# The image that tools run in unless they name another. A Dockerfile in $DBOX_HOME replaces it.
ARG FROM_IMAGE=node:24-trixie-slim
FROM ${FROM_IMAGE}

# apt runs only if something is missing, so a complete FROM_IMAGE builds without a network.
# Debian 13's own git is 2.47, and refuses a repository that has worktrees with relative paths.
RUN set -e; \
    set -- bash ca-certificates curl file git jq less make ncurses-term openssh-client procps \
        python3 ripgrep tmux unzip vim-tiny xz-utils; \
    if ! dpkg --status "$@" >/dev/null 2>&1; then \
        sources=/etc/apt/sources.list.d/debian.sources; \
        if grep -qs '^Suites:.* trixie-updates$' $sources; then \
            sed -i '/^Suites:.* trixie-updates$/s/$/ trixie-backports/' $sources; \
            set -- "$@" git/trixie-backports git-man/trixie-backports; \
        fi; \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    command -v vim >/dev/null || ln -s /usr/bin/vim.tiny /usr/local/bin/vim

ENV LANG=C.UTF-8
