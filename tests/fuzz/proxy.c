/*
 * The sidecar's proxy, before a company's that accepts everything. Whatever the tool sends, that
 * gets one head with sound lines, for the very host that was checked.
 */
#include "inside/network.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static char texts[1 << 20];
static size_t texts_len;
static struct target checked;
static int company[2];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

/* In the place of system.c, whose memory lasts as long as its process. */
char *text(const char *format, ...)
{
    char *start = texts + texts_len;
    va_list args;

    va_start(args, format);
    texts_len += (size_t)vsnprintf(start, sizeof(texts) - texts_len, format, args) + 1;
    va_end(args);
    assert(texts_len < sizeof(texts));
    return start;
}

void die(const char *what)
{
    (void)what;
    abort();
}

int64_t now_ms(void)
{
    return 0;
}

struct refusal policy_check(struct target target, bool is_tunnel, struct route *route)
{
    (void)is_tunnel;
    checked = target;
    *route = (struct route){company[0], ""};
    return (struct refusal){0};
}

static void check_head(char *head)
{
    struct target named;
    const char *word = strchr(head, ' ') + 1;

    for (const char *c = head; *c; c++)
        assert((*c == '\r') == (c[1] == '\n'));
    word += strncmp(head, "CONNECT ", strlen("CONNECT ")) == 0 ? 0 : strlen("http://");
    assert(target_parse(text("%.*s", (int)strcspn(word, "/ "), word), 80, &named));
    assert(strcmp(named.host, checked.host) == 0 && named.port == checked.port);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    int tool[2];

    texts_len = 0;
    checked.host = NULL;
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, tool) == 0 &&
           socketpair(AF_UNIX, SOCK_STREAM, 0, company) == 0);
    assert(write(tool[1], data, len) == (ssize_t)len &&
           write_text(company[1], "HTTP/1.1 200 OK\r\n\r\n"));
    shutdown(tool[1], SHUT_WR);
    shutdown(company[1], SHUT_WR);
    proxy_serve(tool[0], NULL);
    close(company[0]);
    if (checked.host)
        check_head(read_head(company[1]));
    close(company[1]);
    close(tool[0]);
    close(tool[1]);
    return 0;
}
