# The image that tools run in unless they name another. A Dockerfile in $DBOX_HOME replaces it.
ARG FROM_IMAGE=node:24-bookworm-slim
FROM ${FROM_IMAGE}

# apt runs only if something is missing, so a complete FROM_IMAGE builds without a network.
RUN set -e; \
    set -- bash ca-certificates curl file git jq less make ncurses-term openssh-client procps \
        python3 ripgrep tmux unzip vim-tiny xz-utils; \
    if ! dpkg --status "$@" >/dev/null 2>&1; then \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    command -v vim >/dev/null || ln -s /usr/bin/vim.tiny /usr/local/bin/vim

ENV LANG=C.UTF-8
