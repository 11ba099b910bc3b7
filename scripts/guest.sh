# shellcheck shell=bash
# Boots the guest from `programs guest` in the namespace of the sealed engine in DIR, and keeps the
# daemons around it. scripts/cluster and scripts/vm source it, and set:
#
#   DIR       the engine's directory
#   STATE     a folder in it for logs and pid files, which is their working directory
#   DAEMONS   the names of all that they launch, in the order in which to stop them
#
# Functions named guest_* run in the guest, as its first process. Each script has a `guest_main`.

# These two are fixed by qemu's user network. The first leads to the namespace's loopback.
HOST_ADDRESS=10.0.2.2
GUEST_ADDRESS=10.0.2.15
PATIENCE_SECONDS=400

fetch_guest() {
    [ "$(uname -m)" = x86_64 ] || die "the virtual machine runs only on x86-64"
    GUEST=$("$ROOT/scripts/programs" guest)
}

in_namespace() {
    nsenter --net="$DIR/netns" env -i "PATH=$PATH" "HOME=$STATE" "$@"
}

# The log is compared because a pid file can outlive its process.
is_alive() {
    [ -f "$STATE/$1.pid" ] && [ "/proc/$(cat "$STATE/$1.pid")/fd/2" -ef "$STATE/$1.log" ]
}

launch() {
    local daemon=$1
    shift
    setsid nsenter --net="$DIR/netns" env -i --chdir "$STATE" "PATH=$PATH" "HOME=$STATE" "TMPDIR=$STATE" \
        "$@" </dev/null >"$STATE/$daemon.log" 2>&1 &
    echo $! >"$STATE/$daemon.pid"
    disown
}

fail_with_log() {
    tail -n 15 "$STATE/$1.log" >&2
    die "$2"
}

require_live_daemons() {
    local daemon
    for daemon in "${DAEMONS[@]}"; do
        [ ! -f "$STATE/$daemon.pid" ] || is_alive "$daemon" || fail_with_log "$daemon" "$daemon has ended"
    done
}

# Usage: wait_for DAEMON COMMAND...
wait_for() {
    local deadline=$((SECONDS + PATIENCE_SECONDS))
    until "${@:2}" >/dev/null 2>&1; do
        sleep 1
        require_live_daemons
        [ "$SECONDS" -lt "$deadline" ] || fail_with_log "$1" "$1 did not get ready"
    done
}

# Nothing of a guest is kept, so no daemon gets time to save anything.
stop_daemons() {
    local daemon
    for daemon in "${DAEMONS[@]}"; do
        # One daemon can end by itself just now, because the one before it has.
        if is_alive "$daemon"; then kill -KILL -- "-$(cat "$STATE/$daemon.pid")" 2>/dev/null || true; fi
        while is_alive "$daemon"; do sleep 0.1; done
        rm -f "$STATE/$daemon.pid"
    done
}

guest_init() {
    set -e
    export PATH=/usr/sbin:/usr/bin
    modprobe --all overlay virtio_net bridge br_netfilter veth
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir -p /dev/pts /dev/shm
    mountpoint -q /dev/pts || mount -t devpts devpts /dev/pts
    mount --make-rshared /
    ip link set lo up
    ip link set eth0 up
    ip address add "$GUEST_ADDRESS/24" dev eth0
    ip route add default via "$HOST_ADDRESS"
    # Memory is cheaper here than collecting garbage.
    export GOGC=400
    guest_main
}

# Usage: write_guest_disk FOLDER VARIABLE...
# The guest sees the folder at /mnt, and its functions see the variables.
write_guest_disk() {
    local folder=$1 name
    shift
    {
        declare -p HOST_ADDRESS GUEST_ADDRESS "$@"
        for name in $(compgen -A function guest_); do declare -f "$name"; done
        echo guest_init
    } >"$folder/init"
    mke2fs -q -t ext4 -d "$folder" guest.disk 256M >/dev/null
    rm -r "$folder"
}

# Usage: boot_guest MEMORY FORWARD QEMU_OPTION...
# No KVM: in a machine that is itself virtual, it can open and then fail to run the kernel.
# One processor: with two, qemu 7.2 can crash the kernel as that patches its own code.
boot_guest() {
    launch qemu qemu-system-x86_64 -nodefaults -display none -no-reboot \
        -accel tcg -cpu Westmere -m "$1" -kernel "$GUEST/vmlinuz" -initrd "$GUEST/initrd.img" \
        -append 'root=/dev/vda rw rootflags=noinit_itable init=/start console=ttyS0 quiet panic=-1
            net.ifnames=0 mitigations=off' \
        -drive "file=$GUEST/disk,format=raw,if=virtio,snapshot=on" \
        -drive file=guest.disk,format=raw,if=virtio,readonly=on \
        -nic "user,model=virtio-net-pci,ipv6=off,hostfwd=$2" \
        -device virtio-rng-pci -serial stdio "${@:3}"
}
