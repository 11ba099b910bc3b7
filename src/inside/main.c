/*
 * Picks the role that the first argument names. An ID is only there to show in a list of processes.
 *
 *   launch UID CAPS ARGV...  raise the firewall if this is the first process; drop root; exec
 *   reopen FILE SIZE         have the firewall's monitor read its `hosts` again
 *   addresses ID             print the addresses of this network namespace
 *   run ID [SECONDS]         supervise one channel on stdin and stdout; a spare waits SECONDS
 *   far NAME SECONDS         the same on another machine, where `dial NAME` can reconnect
 *   service ID [NAME]        run the exec request in /sandbox, and open channels on demand
 *   depot ID                 be the sync container, which holds runs' files on another machine
 *   dialled NAME ROLE...     take any of those roles, on the streams of the first `dial NAME`
 *   dial NAME                hand stdin and stdout over to the process that listens on NAME
 *   resume STATE             for exec.sh: go on after the env files
 *   exec PROGRAM...          for sandbox/tmux: start a program as the runner would
 *   call SOCKET NAME...      for the scripts that stand in for host commands
 *   event SCRIPT WORD...     be dbox-event, as the interpreter of that script
 *   sidecar SECONDS WORD...  be the network's proxy, which waits SECONDS for its run
 *   forward WORDS            pass the tool's connections to that proxy
 *   connect HOST PORT        for ssh: connect stdin and stdout through the proxy
 */
#include "inside/firewall.h"
#include "inside/network.h"
#include "inside/sync.h"

#include <sys/prctl.h>

static bool may_gain_a_capability(void)
{
    for (unsigned long capability = 0; capability < 64; capability++)
        if (prctl(PR_CAPBSET_READ, capability, 0UL, 0UL, 0UL) == 1)
            return true;
    return false;
}

/*
 * Some engines cannot set no-new-privileges, and every process of dbox's in a container descends
 * from this program. The one exception is that of engine_confine: a user other than root can get
 * what `cap_add` grants only from a program's file. The kernel tells whether anything was granted,
 * so no image or variable has a say.
 */
static void forgo_new_privileges(void)
{
    if ((getuid() == 0 || !may_gain_a_capability()) &&
        prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
        die("set no-new-privileges");
}

static int print_addresses(void)
{
    struct list ranges = {0};

    if (ranges_of_interfaces(false, &ranges) < 0)
        die("list the addresses");
    FOR_EACH_TEXT (range, ranges)
        puts(range);
    return puts("done") < 0;
}

int main(int argc, char **argv)
{
    const char *role = argc > 2 && argv[0][0] == '/' ? argv[1] : "";

    own_path = argv[0];
    /* The tool has the same uid, and could otherwise trace this process or reopen its channel. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        die("shield dbox-inside from the tool");
    if (streq(role, "launch") && argc > 5)
        launch(argv + 2);
    forgo_new_privileges();
    if (streq(role, "dialled") && argc > 4) {
        handover_await(argv[2]);
        argc -= 2;
        argv += 2;
        role = argv[1];
    }
    if (streq(role, "dial"))
        return handover_dial(argv[2]);
    if (streq(role, "reopen") && argc == 4)
        return monitor_reopen(argv[2], strtol(argv[3], NULL, 10));
    if (streq(role, "addresses"))
        return print_addresses();
    if (streq(role, "depot"))
        return sync_serve();
    if (streq(role, "run") || streq(role, "far"))
        return supervise(STDIN_FILENO, STDOUT_FILENO,
                         streq(role, "far") ? handover_listen(argv[2]) : -1,
                         argc > 3 ? strtoll(argv[3], NULL, 10) * 1000 : -1);
    if (streq(role, "service"))
        return serve(argv[3]);
    if (streq(role, "resume"))
        sequence_resume(argv[2]);
    if (streq(role, "exec"))
        program_exec(argv + 2);
    if (streq(role, "call") && argc > 3)
        return call_host(argv[2], argv + 3);
    if (streq(role, "event"))
        return event_send(argv[2], argv + 3);
    if (streq(role, "sidecar"))
        return sidecar_serve((int)strtol(argv[2], NULL, 10), argv + 3);
    if (streq(role, "forward"))
        return forward_begin(argv[2]);
    if (streq(role, "connect") && argc == 4)
        return forward_stdio(argv[2], argv[3]);
    say("error: dbox-inside " DBOX_VERSION " is for dbox to start, in a container");
    return 2;
}
