/* Parsers for a hijacked connection: first the HTTP head, and then Docker's stream frames. */
#include "engine/engine.h"

enum { HEAD_LIMIT = 16384 };

/* Whether the data could begin a status line. In the form, # is any digit. */
static bool fits_status_line(const char *data, size_t len)
{
    static const char form[] = "HTTP/1.# ###";

    for (size_t i = 0; i < len && form[i]; i++)
        if (form[i] == '#' ? !isdigit((unsigned char)data[i]) : data[i] != form[i])
            return false;
    return true;
}

/* Plain digits only: strtoul alone would turn "-1" into an endless body. */
static bool read_length(const char *text, size_t *length)
{
    size_t digits = strspn(text, "0123456789");

    *length = strtoul(text, NULL, 10);
    return digits > 0 && digits < 19 && !text[digits];
}

/* Returns 1 once the head is whole, 0 if more is needed, and -1 if this is not HTTP. */
int http_head_parse(const char *data, size_t len, struct http_head *head)
{
    static const char length[] = "content-length:";
    const char *end = memmem(data, MIN(len, (size_t)HEAD_LIMIT), "\r\n\r\n", 4);

    if (!fits_status_line(data, len))
        return -1;
    if (!end)
        return len < HEAD_LIMIT ? 0 : -1;

    const char *text = text_copy(data, (size_t)(end - data));
    const char *code = text + strlen("HTTP/1.1 ");
    long status = strtol(code, NULL, 10);
    if (isdigit((unsigned char)code[3]) || status < 100 || status > 599)
        return -1;
    *head = (struct http_head){.status = (int)status, .len = (size_t)(end - data) + 4};
    FOR_EACH_TEXT (line, list_split(text, "\r\n"))
        if (strncasecmp(line, length, strlen(length)) == 0 &&
            !read_length(text_trim(line + strlen(length)), &head->body_len))
            return -1;
    return 1;
}

/* A frame is a stream number, three zeros, a big-endian length, and that many bytes. */
int frames_feed(struct frames *frames, const char *data, size_t len, frame_handler handler,
                void *user)
{
    const unsigned char *head = frames->head;

    if (frames->are_absent) {
        handler(user, 1, data, len);
        return 0;
    }
    while (len > 0) {
        if (frames->left > 0) {
            size_t part = MIN(len, frames->left);
            /* Stream 3 carries the engine's own messages, which are dropped. */
            if (head[0] == 1 || head[0] == 2)
                handler(user, head[0], data, part);
            frames->left -= part;
            data += part;
            len -= part;
            continue;
        }
        frames->head[frames->head_len++] = (unsigned char)*data++;
        len--;
        if (frames->head_len < sizeof(frames->head))
            continue;
        frames->head_len = 0;
        if (head[0] > 3 || head[1] || head[2] || head[3])
            return -1;
        frames->left =
            (size_t)head[4] << 24 | (size_t)head[5] << 16 | (size_t)head[6] << 8 | head[7];
    }
    return 0;
}
