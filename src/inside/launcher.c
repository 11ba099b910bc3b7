/*
 * All that the engine starts in a container with a firewall passes through here, as root and with
 * the capabilities that dbox has borrowed. Nothing of the image is run or loaded until they are
 * gone, from the bounding set too.
 */
#include "inside/firewall.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { NOBODY = 65534 };

#define BIT(capability) (1U << (capability))

/* Returns the capabilities that a text such as "NET_ADMIN,SETUID" names. */
static uint32_t capabilities_in(const char *names)
{
    return BIT(CAP_NET_ADMIN) | (strstr(names, "SETUID") ? BIT(CAP_SETUID) : 0) |
           (strstr(names, "SETPCAP") ? BIT(CAP_SETPCAP) : 0);
}

/* Becomes `uid`, and keeps only the capabilities in `kept` that the kernel leaves it then. */
static void become(uid_t uid, uint64_t kept)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];

    for (unsigned long bit = 0; bit < 64; bit++)
        if (!(kept >> bit & 1) && prctl(PR_CAPBSET_READ, bit, 0UL, 0UL, 0UL) == 1 &&
            prctl(PR_CAPBSET_DROP, bit, 0UL, 0UL, 0UL) < 0)
            die("drop a capability");
    if (setresuid(uid, uid, uid) < 0 || syscall(SYS_capget, &header, sets) < 0)
        die("become the user");
    for (size_t i = 0; i < COUNT(sets); i++, kept >>= 32) {
        sets[i].effective = sets[i].permitted &= (uint32_t)kept;
        sets[i].inheritable &= (uint32_t)kept;
    }
    if (syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        die("drop the capabilities");
}

/*
 * The engine runs this path as root for each exec, so the tool must have no way to redirect it. A
 * symlink in the image, or a mount that a restart has put elsewhere, would be one.
 */
static void check_own_path(void)
{
    if (!streq(realpath(own_path, NULL), own_path) || !path_is_readonly(own_script(".."))) {
        say("error: something else has taken the place of /sandbox in the container\n"
            "an image must not have a symlink there; recreate a service with `d -r TOOL`");
        _exit(STATUS_FAILED);
    }
}

/*
 * The tool can signal the monitor only if both are root, and then loses no more than the list and
 * --allow-host. The kernel lets no process trace one that has a capability which it lacks.
 */
static void start_monitor(const struct firewall *firewall, uid_t uid, bool is_service)
{
    int log = refusals_open(firewall), listener = monitor_listen();
    pid_t pid = fork();

    if (pid < 0)
        die("start the firewall's monitor");
    if (pid > 0)
        return;
    int errors = is_service ? dup(STDERR_FILENO) : -1;
    process_detach();
    dup2(errors, STDERR_FILENO);
    signals_open();
    if (chdir("/") < 0 || prctl(PR_SET_KEEPCAPS, 1UL, 0UL, 0UL, 0UL) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
        die("confine the firewall's monitor");
    become(uid == 0 ? 0 : NOBODY - (uid == NOBODY), BIT(CAP_NET_ADMIN));
    monitor_serve(firewall, listener, log, is_service);
}

static void raise_firewall(uid_t uid, bool is_service)
{
    static struct firewall firewall;

    check_own_path();
    firewall.hosts_path = own_script(HOSTS_FILE);
    if (firewall_raise(&firewall) < 0) {
        say("error: this engine cannot keep the run from your machine and your network: "
            "nftables: %s\nchoose network = \"restricted\", or \"bridge\" to leave them open",
            strerror(errno));
        _exit(STATUS_FAILED);
    }
    start_monitor(&firewall, uid, is_service);
}

/* The engine gives its pipes to root, and a service must be able to open /dev/stdout. */
static void share_output(void)
{
    struct stat info;

    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode))
            fchmod(fd, 0666);
}

void launch(char **words)
{
    uid_t uid = (uid_t)strtoul(words[0], NULL, 10);
    char **command = words + 2;
    bool is_service = streq(command[1], "service");

    if (getpid() == 1)
        raise_firewall(uid, is_service);
    if (is_service)
        share_output();
    become(uid, ~(uint64_t)capabilities_in(words[1]));
    execv(command[0], command);
    die("start dbox-inside");
}
