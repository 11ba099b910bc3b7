/* dbox runs a developer tool in a throwaway container that sees only what was mapped. */
#include "cli/cli.h"

/* Opens /dev/null on any closed standard stream, or the first socket would take its number. */
static void fill_standard_streams(void)
{
    int fd;

    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

/* Parses the command line and runs its verb. Returns the exit status, or -1. */
static int dispatch(const char *program, struct list args, struct err *err)
{
    struct command command;
    struct host host;
    bool has_host = host_discover(&host, err) == 0;
    struct err usage;

    if (has_host && link_names_tool(&host, program))
        args = link_words(&host, program, args);
    if (args.len >= 2 && streq(args.at[0], "--complete"))
        return has_host ? complete_words(&host, args) : -1;
    if (command_parse(&command, args, &usage) < 0) {
        report_error(&usage);
        return EXIT_USAGE;
    }
    if (!has_host)
        return -1;
    command.program = program;
    command.host = host;
    return command.flag->run(&command, err);
}

int main(int argc, char **argv)
{
    struct err err;

    fill_standard_streams();
    signals_exit_at_once();
    json_use_arena();
    int status = dispatch(argc > 0 ? argv[0] : "dbox",
                          list_of((const char *const *)argv + (argc > 0)), &err);
    if (status >= 0 && fflush(stdout) != 0)
        status = errno == EPIPE ? status : fail_errno(&err, "cannot write the output");
    if (status < 0)
        report_error(&err);
    return status < 0 ? EXIT_DBOX : status;
}
