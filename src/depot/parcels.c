/*
 * Sends files by their ids, so that none travels twice. A folder's id stands for all below it: an
 * unchanged project costs one question, and a changed one a question for each level.
 */
#include "depot/visit.h"
#include "term/term.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

static char chunk[VISIT_CHUNK];

static int open_file(struct visit *visit, const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        visit_fail_errno(visit, "cannot read %s, to send it", path);
    return fd;
}

static size_t read_link(const char *path)
{
    ssize_t len = readlink(path, chunk, PATH_MAX);

    return len < 0 ? 0 : (size_t)len;
}

static void digest_file(struct visit *visit, struct digest *digest, const char *path)
{
    int fd = open_file(visit, path);
    ssize_t got = 0;

    while (fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0)
        digest_bytes(digest, chunk, (size_t)got);
    if (got < 0)
        visit_fail_errno(visit, "cannot read %s, to send it", path);
    close(fd);
}

static struct parcel *pack(struct visit *visit, const char *path, struct packing packing,
                           int depth);

static void pack_folder(struct visit *visit, struct parcel *folder, struct packing packing,
                        int depth)
{
    if (depth > DEPOT_DEPTH_LIMIT)
        visit_fail(visit, "%s lies too deep to be sent", folder->path);
    if (access(folder->path, R_OK | X_OK) < 0)
        visit_fail_errno(visit, "cannot read %s, to send it", folder->path);
    FOR_EACH_TEXT (name, visit->err.message ? (struct list){0} : dir_names(folder->path)) {
        struct parcel *inner = pack(visit, path_join(folder->path, name), packing, depth + 1);

        if (!inner)
            continue;
        inner->next = folder->first;
        folder->first = inner;
        folder->size += inner->size;
        buf_fmt(&folder->listing, "%o %s %s", (unsigned)inner->mode, inner->id, name);
        buf_add(&folder->listing, "", 1);
    }
}

/* Returns NULL for what cannot travel, such as a socket. */
static struct parcel *pack(struct visit *visit, const char *path, struct packing packing, int depth)
{
    struct digest digest = digest_new();
    struct stat info;

    if (lstat(path, &info) < 0 ||
        (!S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode) && !S_ISLNK(info.st_mode)))
        return NULL;
    struct parcel *parcel = NEW(struct parcel);
    parcel->mode = info.st_mode & (S_IFMT | 0777);
    parcel->path = S_ISLNK(info.st_mode) || !list_has(packing.covered, path) ? path : NULL;
    parcel->name = path_name(path);
    parcel->size = (off_t)strlen(path) + (parcel->path && S_ISREG(info.st_mode) ? info.st_size : 0);
    if (parcel->path && S_ISDIR(info.st_mode))
        pack_folder(visit, parcel, packing, depth);
    digest_text(&digest, fmt("%o %d", (unsigned)parcel->mode, packing.reads_files));
    if (!parcel->path || S_ISDIR(info.st_mode))
        digest_bytes(&digest, buf_text(&parcel->listing), parcel->listing.len);
    else if (S_ISLNK(info.st_mode))
        digest_bytes(&digest, chunk, read_link(path));
    else if (packing.reads_files)
        digest_file(visit, &digest, path);
    else
        digest_text(&digest,
                    fmt("%s %ju %jd %jd.%ld", path, (uintmax_t)info.st_ino, (intmax_t)info.st_size,
                        (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec));
    snprintf(parcel->id, sizeof(parcel->id), "%s", digest_whole(digest));
    return parcel;
}

struct parcel *parcel_pack(struct visit *visit, const char *path, struct packing packing)
{
    struct parcel *parcel = pack(visit, path, packing, 0);

    if (!parcel)
        visit_fail(visit, "%s is no file or folder, and cannot go to another machine", path);
    return parcel ? parcel : NEW(struct parcel);
}

/* Makes the request, with the bytes of the file or link at `path`. */
void parcel_put(struct visit *visit, struct request request, const char *path)
{
    struct stat info = {0};
    int fd = S_ISLNK(request.mode) ? -1 : open_file(visit, path);

    request.size = S_ISLNK(request.mode)  ? (off_t)read_link(path)
                   : fstat(fd, &info) < 0 ? 0
                                          : info.st_size;
    visit_ask(visit, request);
    for (ssize_t got; request.size > 0 && !visit->err.message; request.size -= got) {
        got = fd < 0 ? request.size
                     : read(fd, chunk,
                            request.size < VISIT_CHUNK ? (size_t)request.size : VISIT_CHUNK);
        if (got > 0)
            visit_put(visit, chunk, (size_t)got);
        else
            visit_fail(visit, "%s changed while it was being sent; try again", path);
    }
    close(fd);
}

/* Sends all of it, and leaves nothing in the store. */
void parcel_write(struct visit *visit, const struct parcel *parcel, const char *place)
{
    if (parcel->path && !S_ISDIR(parcel->mode))
        parcel_put(visit, (struct request){DEPOT_WRITE, place, .mode = parcel->mode}, parcel->path);
    else
        visit_ask(visit,
                  (struct request){DEPOT_MAKE, place,
                                   .mode = parcel->mode | (S_ISDIR(parcel->mode) ? S_IRWXU : 0)});
    for (const struct parcel *inner = parcel->first; inner; inner = inner->next)
        parcel_write(visit, inner, path_join(place, inner->name));
}

static void store(struct visit *visit, const struct parcel *parcel)
{
    struct request request = {DEPOT_STORE, .id = parcel->id, .mode = parcel->mode,
                              .size = (off_t)parcel->listing.len};

    if (parcel->path && !S_ISDIR(parcel->mode)) {
        parcel_put(visit, request, parcel->path);
    } else {
        visit_ask(visit, request);
        visit_put(visit, parcel->listing.data, parcel->listing.len);
    }
}

/* For `first` and those after it in its turn. A folder goes after all that is in it. */
void parcels_send(struct visit *visit, struct parcel *first)
{
    struct parcel *deeper = NULL;
    struct buf ids = {0};
    size_t i = 0;

    for (const struct parcel *parcel = first; parcel; parcel = parcel->next_in_turn)
        buf_str(&ids, parcel->id);
    if (ids.len == 0)
        return;
    visit_ask(visit, (struct request){DEPOT_LACKS, .size = (off_t)ids.len});
    visit_put(visit, ids.data, ids.len);
    struct buf lacks = visit_answer_whole(visit);
    for (const struct parcel *parcel = first; parcel && i < lacks.len;
         parcel = parcel->next_in_turn)
        for (struct parcel *inner = lacks.data[i++] == '1' ? parcel->first : NULL; inner;
             inner = inner->next) {
            inner->next_in_turn = deeper;
            deeper = inner;
        }
    parcels_send(visit, deeper);
    i = 0;
    for (const struct parcel *parcel = first; parcel && i < lacks.len;
         parcel = parcel->next_in_turn, i++) {
        if (i % 256 == 255)
            progress(fmt("sending %s", parcel->path ? path_short(parcel->path) : "files"));
        if (lacks.data[i] == '1')
            store(visit, parcel);
    }
}
