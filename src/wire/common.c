/* Small helpers for texts and processes, which both programs need. */
#include "wire/wire.h"

/* NULL equals only NULL. */
bool streq(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool list_has(struct list list, const char *text)
{
    FOR_EACH_TEXT (item, list)
        if (streq(item, text))
            return true;
    return false;
}

/* The value of the last NAME=VALUE with that name, or NULL. */
const char *list_lookup(struct list variables, const char *name)
{
    size_t len = strlen(name);

    for (size_t i = variables.len; i-- > 0;)
        if (strncmp(variables.at[i], name, len) == 0 && variables.at[i][len] == '=')
            return variables.at[i] + len + 1;
    return NULL;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* Reads a seekable file from its start, with no limit on its size. */
struct buf read_all(int fd)
{
    static char chunk[64 << 10];
    struct buf bytes = {0};

    for (ssize_t got; (got = pread(fd, chunk, sizeof(chunk), (off_t)bytes.len)) > 0;)
        buf_add(&bytes, chunk, (size_t)got);
    return bytes;
}

/* For a fork that is to outlive dbox: leaves the terminal, and lets go of the standard streams. */
void process_detach(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    setsid();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    close(nothing);
}

bool signal_asks_to_end(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
