/* Runs a host command, or opens the browser, by calling the host's broker through a socket. */
#include "inside/inside.h"

/* Sends the command line, in the form that wire/wire.h gives for TUNNEL_CALL. */
static void send_words(FILE *to, char **words)
{
    uint32_t len = 0;

    for (char **word = words; *word; word++)
        len += (uint32_t)strlen(*word) + 1;
    if (len > CALL_WORDS_LIMIT) {
        say("error: %s: the arguments come to more than 128 KiB", words[0]);
        _exit(STATUS_FAILED);
    }
    fwrite(&(uint32_t){htonl(len)}, sizeof(len), 1, to);
    for (char **word = words; *word; word++)
        fwrite(*word, strlen(*word) + 1, 1, to);
    fflush(to);
}

static void copy(FILE *from, FILE *to, size_t most)
{
    char chunk[16384];

    for (size_t got; most > 0; most -= got)
        if (!(got = fread(chunk, 1, most < sizeof(chunk) ? most : sizeof(chunk), from)) ||
            !fwrite(chunk, got, 1, to))
            break;
    fflush(to);
}

/* Makes a call on a connection, and closes that. Returns the command's status, or -1. */
int call_over(int fd, char **words)
{
    FILE *from = fdopen(fd, "r"), *to = from ? fdopen(dup(fd), "w") : NULL;
    int status = -1;
    uint32_t len;

    if (!to || fcntl(fd, F_SETFL, 0) < 0)
        die(text("reach the host for %s", words[0]));
    send_words(to, words);
    for (int letter; (letter = fgetc(from)) != EOF && fread(&len, sizeof(len), 1, from) == 1;) {
        if (letter == CALL_STATUS) {
            status = fgetc(from) & 0xff;
            break;
        }
        if (letter != CALL_WANTS_INPUT) {
            copy(from, letter == CALL_OUT ? stdout : stderr, ntohl(len));
            continue;
        }
        /* Stdin is read only if the command asks for it. */
        copy(stdin, to, isatty(STDIN_FILENO) ? 0 : CALL_INPUT_LIMIT + 1);
        shutdown(fd, SHUT_WR);
    }
    fclose(from);
    fclose(to);
    return status;
}

int call_host(const char *socket_path, char **words)
{
    int fd = local_connect(socket_path);

    if (fd < 0)
        die(text("reach the host for %s", words[0]));
    int status = call_over(fd, words);
    if (status < 0)
        say("error: the host did not finish %s", words[0]);
    return status < 0 ? STATUS_FAILED : status;
}
