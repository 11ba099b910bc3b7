/* Holds a kept run's output on the machine where it runs, for a host that may be away for days. */
#include "inside/inside.h"

enum { FULL_SIZE = 256 << 20, GROWTH = 1 << 20, CHUNK = 64 << 10 };

/* Fails with errno. */
int spool_open(struct spool *spool)
{
    char path[] = "/tmp/dbox.XXXXXX";

    *spool =
        (struct spool){.fd = mkostemp(path, O_CLOEXEC), .size = FULL_SIZE, .allocated = GROWTH};
    return spool->fd < 0 || unlink(path) < 0 || (errno = posix_fallocate(spool->fd, 0, GROWTH)) ? -1
                                                                                                : 0;
}

/*
 * How much may be added now. Unsent output is overwritten only in a ring of the full size that
 * nobody reads. On a full disk the ring stays as small as it is, and the tool waits instead.
 */
size_t spool_room(struct spool *spool, bool is_read)
{
    if (spool->allocated < spool->size && spool->end + CHUNK > spool->allocated) {
        if (posix_fallocate(spool->fd, (off_t)spool->allocated, GROWTH) == 0)
            spool->allocated += GROWTH;
        else
            spool->size = spool->allocated;
    }
    uint64_t to_edge = MIN((uint64_t)CHUNK, spool->size - spool->end % spool->size);
    if (!is_read && spool->size == FULL_SIZE)
        return to_edge;
    return MIN(to_edge, spool->size - MIN(spool->size, spool->end - spool->sent));
}

/* The caller has checked spool_room. */
void spool_add(struct spool *spool, const char *data, size_t len)
{
    ssize_t wrote = pwrite(spool->fd, data, len, (off_t)(spool->end % spool->size));

    spool->end += wrote > 0 ? (uint64_t)wrote : 0;
}

/* Sets where a new link starts. Returns false if the output there has been overwritten. */
bool spool_rewind(struct spool *spool, uint64_t offset)
{
    uint64_t oldest = spool->end - MIN(spool->end, spool->size);

    spool->sent = spool->link_start = offset < oldest ? oldest : MIN(offset, spool->end);
    return offset >= oldest;
}

void spool_send(struct spool *spool, struct wire *wire, enum stream_id id)
{
    static char chunk[CHUNK];
    uint64_t place = spool->sent % spool->size;
    size_t len = MIN(MIN(spool->end - spool->sent, spool->size - place),
                     MIN(wire_room(wire, id), sizeof(chunk)));
    ssize_t got = len > 0 ? pread(spool->fd, chunk, len, (off_t)place) : 0;

    if (got < 0)
        die("read the run's output back");
    wire_write(wire, id, chunk, (size_t)got);
    spool->sent += (uint64_t)got;
}
