/*
 * The entrypoint reports inside the output stream: 0xFF, the run's 16 random hex digits, a letter
 * and three digits. s: started. z: the tool stopped itself. x: ended, with this status, and every
 * byte of output came before. That spares a run the engine's slow word of its exit.
 */
#include "launch/launch.h"

#include <stdlib.h>

const char *marker_prefix(const char *slot_id)
{
    return fmt("\377%s", slot_id + strlen(slot_id) - (MARKER_PREFIX - 1));
}

/* Lets go of bytes that looked like the start of a marker. */
void scanner_flush(struct scanner *scanner)
{
    size_t len = scanner->held_len;

    scanner->held_len = 0;
    if (len > 0)
        scanner->on_data(scanner->user, scanner->fd, scanner->held, len);
}

/* Takes bytes for as long as they continue a marker, and returns how many. */
static size_t hold(struct scanner *scanner, const char *data, size_t len)
{
    for (size_t taken = 0; taken < len;) {
        if (scanner->held_len < MARKER_PREFIX &&
            data[taken] != scanner->prefix[scanner->held_len]) {
            scanner_flush(scanner);
            return taken;
        }
        scanner->held[scanner->held_len++] = data[taken++];
        if (scanner->held_len == MARKER_SIZE) {
            scanner->held_len = 0;
            scanner->on_marker(scanner->user, scanner->fd, scanner->held[MARKER_PREFIX],
                               (int)strtol(scanner->held + MARKER_PREFIX + 1, NULL, 10));
            return taken;
        }
    }
    return len;
}

/* The length of what is plainly output: up to a marker, or to an end that might begin one. */
static size_t plain_length(const struct scanner *scanner, const char *data, size_t len)
{
    const char *found = memmem(data, len, scanner->prefix, MARKER_PREFIX);

    if (found)
        return (size_t)(found - data);
    for (size_t at = len < MARKER_PREFIX ? 0 : len - MARKER_PREFIX + 1; at < len; at++)
        if (memcmp(data + at, scanner->prefix, len - at) == 0)
            return at;
    return len;
}

void scanner_feed(struct scanner *scanner, const char *data, size_t len)
{
    while (len > 0) {
        size_t used = scanner->held_len > 0 ? 0 : plain_length(scanner, data, len);

        if (used > 0)
            scanner->on_data(scanner->user, scanner->fd, data, used);
        else
            used = hold(scanner, data, len);
        data += used;
        len -= used;
    }
}
