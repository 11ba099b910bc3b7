/* The fork that answers a call. It carries the call's input and output, and runs its programs. */
#include "bridge/broker.h"

enum { EXIT_POLL_MS = 20 };

static int line = -1;          /* to the caller */
static volatile pid_t program; /* while call.exec waits for it */

/* Ends the call and its program, because the caller or dbox has gone. */
static void abandon(int number)
{
    if (program > 0)
        kill(program, SIGTERM);
    _exit(EXIT_SIGNAL + number);
}

static void send_record(enum call_record letter, const char *data, size_t len)
{
    if (write_all(line, &(char){(char)letter}, 1) < 0 ||
        write_all(line, &(uint32_t){htonl((uint32_t)len)}, sizeof(uint32_t)) < 0 ||
        write_all(line, data, len) < 0)
        abandon(SIGPIPE);
}

static void write_output(int fd, const char *data, size_t len)
{
    send_record(fd == STDOUT_FILENO ? CALL_OUT : CALL_ERR, data, len);
}

static int read_input(struct buf *input, struct err *err)
{
    char chunk[16384];

    send_record(CALL_WANTS_INPUT, "", 0);
    for (ssize_t got; (got = read(line, chunk, sizeof(chunk))) > 0;) {
        buf_add(input, chunk, (size_t)got);
        if (input->len > CALL_INPUT_LIMIT)
            return fail(err, "the input is past the limit of 1 MiB");
    }
    return 0;
}

/*
 * Relays a program's output until it exits, even if a process that it left in the background still
 * has the pipes. Empty records are sent meanwhile, to detect that the caller has gone.
 */
static int relay_until_exit(const int out[2], const int errors[2])
{
    struct pollfd fds[] = {{.fd = out[0], .events = POLLIN}, {.fd = errors[0], .events = POLLIN}};
    char chunk[16384];
    int status = 0;

    for (int ready = 1, rounds_left = 64; program || (ready > 0 && rounds_left-- > 0);) {
        if (program && waitpid(program, &status, WNOHANG) != 0)
            program = 0;
        if ((ready = poll(fds, COUNT(fds), program ? EXIT_POLL_MS : 0)) == 0 && program)
            send_record(CALL_OUT, "", 0);
        for (size_t i = 0; ready > 0 && i < COUNT(fds); i++) {
            ssize_t got = fds[i].revents ? read(fds[i].fd, chunk, sizeof(chunk)) : -1;

            if (got > 0)
                send_record(i == 0 ? CALL_OUT : CALL_ERR, chunk, (size_t)got);
            fds[i].fd = got == 0 ? -1 : fds[i].fd;
        }
    }
    close(out[0]);
    close(errors[0]);
    return process_status(status);
}

static int run_program(struct list argv, struct buf input, struct err *err)
{
    int given = file_unnamed(), out[2], errors[2];
    pid_t pid;

    bool has_started = given >= 0 && write_all(given, input.data, input.len) == 0 &&
                       lseek(given, 0, SEEK_SET) == 0 && pipe_private(out) == 0 &&
                       pipe_private(errors) == 0 &&
                       process_start(argv, (int[]){given, out[1], errors[1]}, &pid) == 0;
    if (!has_started)
        err_set_errno(err, "cannot run %s", argv.at[0]);
    close(given);
    if (!has_started)
        return -1;
    program = pid;
    close(out[1]);
    close(errors[1]);
    return relay_until_exit(out, errors);
}

struct caller caller_new(int fd, struct list args)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    signal(SIGTERM, abandon);
    fcntl(line = fd, F_SETFL, 0);
    return (struct caller){args, read_input, write_output, run_program};
}

void caller_finish(int status, const char *complaint)
{
    if (complaint) {
        complaint = fmt("dbox: %s\n", text_printable(complaint));
        write_output(STDERR_FILENO, complaint, strlen(complaint));
    }
    send_record(CALL_STATUS, &(char){(char)status}, 1);
    _exit(0);
}
