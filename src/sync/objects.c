/*
 * Sends files to the remote store by their ids, so that none is sent twice. A folder's id covers
 * all its contents, so an unchanged project costs one round trip, and a changed one costs one for
 * each level.
 */
#include "sync/client.h"
#include "term/term.h"

static char chunk[CLIENT_CHUNK];

static int open_file(struct client *client, const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        client_fail_errno(client, "cannot read %s, to send it", path);
    return fd;
}

static size_t read_link(const char *path)
{
    ssize_t len = readlink(path, chunk, PATH_MAX);

    return len < 0 ? 0 : (size_t)len;
}

static void digest_file(struct client *client, struct digest *digest, int dir,
                        const struct item *item, const char *path)
{
    int fd = item_open(item, dir);
    ssize_t got = -1;

    while (fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0)
        digest_bytes(digest, chunk, (size_t)got);
    if (got < 0)
        client_fail_errno(client, "cannot read %s, to send it", path);
    if (fd >= 0)
        item_close(item, fd);
}

static struct object *pack(struct client *client, int dir, const struct item *item,
                           const char *path, struct packing packing, int depth);

static void pack_folder(struct client *client, struct object *object, int dir,
                        const struct item *item, struct packing packing, int depth)
{
    struct folder folder;

    if (depth > TREE_DEPTH_LIMIT)
        client_fail(client, "%s lies too deep to be sent", object->path);
    if (client->err.message || folder_open(&folder, dir, item) < 0) {
        client_fail_errno(client, "cannot read %s, to send it", object->path);
        return;
    }
    FOR_EACH_FOUND (found, folder) {
        if (S_ISFIFO(found->node.mode))
            continue;
        struct object *inner = pack(client, folder.fd, found,
                                    path_join(object->path, found->node.name), packing, depth + 1);

        inner->next = object->first;
        object->first = inner;
        object->size += inner->size;
        tree_add(&object->listing, inner->node);
    }
    folder_close(&folder);
}

/* Builds the object for an item, which is at `path`. Its id covers its mode too. */
static struct object *pack(struct client *client, int dir, const struct item *item,
                           const char *path, struct packing packing, int depth)
{
    struct object *object = NEW(struct object);
    struct digest digest = digest_new();
    mode_t mode = item->node.mode & (S_IFMT | 0777);

    object->path = S_ISLNK(mode) || !list_has(packing.covered, path) ? path : NULL;
    object->size = (off_t)strlen(path) + (object->path && S_ISREG(mode) ? item->info.st_size : 0);
    if (object->path && S_ISDIR(mode))
        pack_folder(client, object, dir, item, packing, depth);
    digest_text(&digest, fmt("%o %d", (unsigned)mode, packing.reads_files));
    if (!object->path || S_ISDIR(mode))
        digest_bytes(&digest, buf_text(&object->listing), object->listing.len);
    else if (S_ISLNK(mode))
        digest_bytes(&digest, chunk, read_link(path));
    else if (packing.reads_files)
        digest_file(client, &digest, dir, item, path);
    else
        digest_text(&digest, fmt("%s %ju", path, (uintmax_t)stamp_of(&item->info, 0)));
    object->node = (struct node){path_name(path), mode, digest_id(digest)};
    return object;
}

/* Never returns NULL: on failure the client has the error, and the object is empty. */
struct object *object_pack(struct client *client, const char *path, struct packing packing)
{
    struct item item = {.node.name = path};

    if (item_stat(&item, AT_FDCWD) && !S_ISFIFO(item.node.mode))
        return pack(client, AT_FDCWD, &item, path, packing, 0);
    client_fail(client, "%s is no file or folder, and cannot go to another machine", path);
    return NEW(struct object);
}

/* Sends the request, followed by the bytes of the file or link at `path`. */
void object_put(struct client *client, struct request request, const char *path)
{
    struct stat info = {0};
    int fd = S_ISLNK(request.mode) ? -1 : open_file(client, path);

    request.size = S_ISLNK(request.mode)  ? (off_t)read_link(path)
                   : fstat(fd, &info) < 0 ? 0
                                          : info.st_size;
    client_ask(client, request);
    for (ssize_t got; request.size > 0 && !client->err.message; request.size -= got) {
        got = fd < 0 ? request.size
                     : read(fd, chunk,
                            request.size < CLIENT_CHUNK ? (size_t)request.size : CLIENT_CHUNK);
        if (got > 0)
            client_put(client, chunk, (size_t)got);
        else
            client_fail(client, "%s changed while it was being sent; try again", path);
    }
    close(fd);
}

/* Writes the whole object straight to `place`, so that nothing of it stays in the store. */
void object_write(struct client *client, const struct object *object, const char *place)
{
    if (object->path && !S_ISDIR(object->node.mode))
        object_put(client, (struct request){SYNC_WRITE, place, .mode = object->node.mode},
                   object->path);
    else
        client_ask(client, (struct request){SYNC_MAKE, place,
                                            .mode = object->node.mode |
                                                    (S_ISDIR(object->node.mode) ? S_IRWXU : 0)});
    for (const struct object *inner = object->first; inner; inner = inner->next)
        object_write(client, inner, path_join(place, inner->node.name));
}

static void store(struct client *client, const struct object *object)
{
    struct request request = {SYNC_STORE, .id = id_text(object->node.id), .mode = object->node.mode,
                              .size = (off_t)object->listing.len};

    if (object->path && !S_ISDIR(object->node.mode)) {
        object_put(client, request, object->path);
    } else {
        client_ask(client, request);
        client_put(client, object->listing.data, object->listing.len);
    }
}

/* Stores those objects of a batch that the store lacks. A folder is stored after its contents. */
void objects_send(struct client *client, struct object *first)
{
    struct object *deeper = NULL;
    struct buf ids = {0};
    size_t i = 0;

    for (const struct object *object = first; object; object = object->next_in_batch)
        buf_str(&ids, id_text(object->node.id));
    if (ids.len == 0)
        return;
    client_ask(client, (struct request){SYNC_LACKS, .size = (off_t)ids.len});
    client_put(client, ids.data, ids.len);
    struct buf lacks = client_answer_whole(client);
    for (const struct object *object = first; object && i < lacks.len;
         object = object->next_in_batch)
        for (struct object *inner = lacks.data[i++] == '1' ? object->first : NULL; inner;
             inner = inner->next) {
            inner->next_in_batch = deeper;
            deeper = inner;
        }
    objects_send(client, deeper);
    i = 0;
    for (const struct object *object = first; object && i < lacks.len;
         object = object->next_in_batch, i++) {
        if (i % 256 == 255)
            progress(fmt("sending %s", object->path ? path_short(object->path) : "files"));
        if (lacks.data[i] == '1')
            store(client, object);
    }
}
