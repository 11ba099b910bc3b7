# The sidecar of a restricted network, and of a run with hidden keys. dbox-inside is its program.
ARG FROM_IMAGE=node:24-trixie-slim
FROM ${FROM_IMAGE}

# The volume that is shared with the tool takes its mode from /egress.
RUN set -e; \
    if ! dpkg --status haproxy openssl >/dev/null 2>&1; then \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends haproxy openssl; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    mkdir -m 777 /egress; \
    touch /egress/seeded

COPY serve swap.lua /keys/
