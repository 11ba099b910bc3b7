# The sidecar of a restricted network.
ARG FROM_IMAGE=node:24-trixie-slim
FROM ${FROM_IMAGE}

# /egress seeds the volume shared with the tool, whose image may have no socat and another libc:
# so socat goes there with its libraries and loader.
RUN set -e; \
    if ! dpkg --status tinyproxy-bin socat >/dev/null 2>&1; then \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends tinyproxy-bin socat; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    mkdir -p /egress/bin; \
    chmod 777 /egress; \
    cp -L /usr/bin/socat /usr/bin/setsid $(ldd /usr/bin/socat | grep -o '/[^ ]*') /egress/bin; \
    mv /egress/bin/ld-linux* /egress/bin/loader

COPY sidecar /sidecar
ENTRYPOINT ["/bin/sh", "/sidecar"]
