/*
 * Brings this machine's copy of a workspace up to date. A tool controls every name and size that
 * arrives, so no symlink is followed and everything has a limit. What no snapshot would hold
 * is not fetched, and neither is a large file that git ignores.
 */
#include "sync/client.h"
#include "term/term.h"

#define BYTE_LIMIT ((off_t)4 << 30)

/* A batch of requests must fit the link's buffers, since nothing is read while it is written. */
enum { BATCH_BYTES = 32 << 10, REQUEST_BYTES = 40, NAME_LIMIT = 2000000 };

/* Progress is committed after this many bytes, so an interrupted fetch repeats little. */
enum { COMMIT_BYTES = 64 << 20 };

struct mirror {
    struct client *client;
    const struct workspace *workspace;
    struct list wanted; /* each "MODE PATH" */
    struct list held;   /* the same for new folders and large files, which may stay there */
    struct list large;  /* the large files that this copy lacked when they were last listed */
    size_t names;
};

static off_t received;

static void receive_link(struct client *client, const char *draft, off_t size)
{
    struct buf target = client_take_all(client, size);

    if (!client->err.message && symlink(buf_text(&target), draft) < 0)
        client_fail_errno(client, "cannot write %s", draft);
}

static void receive_file(struct client *client, const char *draft, off_t size, mode_t mode)
{
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && fchmod(fd, mode & 0777) == 0;

    for (const char *data; size > 0 && is_written && !client->err.message;) {
        size_t len = client_take(client, &data, size < CLIENT_CHUNK ? (size_t)size : CLIENT_CHUNK);

        is_written = write_all(fd, data, len) == 0;
        size -= (off_t)len;
    }
    if (!is_written || close(fd) < 0)
        client_fail_errno(client, "cannot write %s", draft);
}

/*
 * Stores the answer to a SYNC_GET at `path`. It writes `draft` first, so `path` is never partial.
 */
void mirror_receive(struct client *client, const char *path, const char *draft, mode_t mode)
{
    off_t size = client_answer(client);

    if (size > (S_ISLNK(mode) ? PATH_MAX : BYTE_LIMIT - received))
        client_fail(client,
                    "the changes on %s are past 4 GiB, the limit of one fetch; try again for the "
                    "rest, or have git ignore %s",
                    client->engine->name, text_printable(path_name(path)));
    if (size < 0 || client->err.message)
        return;
    received += size;
    unlink(draft);
    if (S_ISLNK(mode))
        receive_link(client, draft, size);
    else
        receive_file(client, draft, size, mode);
    if (!client->err.message && path_is_dir(path))
        tree_remove(path);
    if (!client->err.message && rename(draft, path) < 0)
        client_fail_errno(client, "cannot write %s", path);
}

/*
 * Fails unless `folder` and its parents are real folders. Where case is ignored, a link `A` may
 * have replaced the folder `a` since that was listed.
 */
static void check_no_link(const struct mirror *mirror, const char *folder)
{
    struct stat info;

    for (const char *dir = folder; !streq(dir, mirror->workspace->files); dir = path_parent(dir))
        if (lstat(dir, &info) < 0 || !S_ISDIR(info.st_mode))
            client_fail(mirror->client, "%s is both a folder and something else in the workspace",
                        text_printable(dir));
}

static void make_folder(struct mirror *mirror, const char *path, mode_t mode)
{
    struct stat info = {0};

    mode = (mode & 0777) | S_IRWXU;
    if (lstat(path, &info) == 0 && !S_ISDIR(info.st_mode))
        unlink(path);
    if ((!S_ISDIR(info.st_mode) && mkdir(path, 0700) < 0) ||
        ((!S_ISDIR(info.st_mode) || (info.st_mode & 0777) != mode) && chmod(path, mode) < 0))
        client_fail_errno(mirror->client, "cannot create %s", text_printable(path));
}

/* Decides whether to fetch an entry of a listing, "MODE CHANGED SIZE NAME". Returns the name. */
static const char *consider(struct mirror *mirror, const char *folder, const char *entry)
{
    char *name;
    mode_t mode = (mode_t)strtoul(entry, &name, 8);
    bool is_changed = strtol(name, &name, 10), is_large = strtoll(name, &name, 10) > LARGE_FILE;
    struct stat info = {0};

    name += *name == ' ';
    if (!*name || strchr(name, '/') || streq(name, ".") || streq(name, "..") ||
        ++mirror->names > NAME_LIMIT || (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)))
        client_fail(mirror->client, "the sync container on %s lists what no workspace can hold",
                    mirror->client->engine->name);
    if (mirror->client->err.message)
        return name;
    const char *path = *folder ? path_join(folder, name) : name,
               *here = path_join(mirror->workspace->files, path);
    bool is_new = lstat(here, &info) < 0;
    if (S_ISDIR(mode))
        make_folder(mirror, here, mode);
    else if (is_new && is_large)
        list_add(&mirror->large, path);
    if (is_new && (S_ISDIR(mode) || is_large) && !list_has(list_split(path, "/"), ".git")) {
        list_add(&mirror->held, fmt("%o %s", (unsigned)mode, path));
    } else if (is_changed || (info.st_mode & S_IFMT) != (mode & S_IFMT)) {
        list_add(&mirror->wanted, fmt("%o %s", (unsigned)mode, path));
    }
    return name;
}

/* Reads a folder's listing, and removes from the copy what the listing lacks. */
static void receive_listing(struct mirror *mirror, const char *folder)
{
    const char *here = path_join(mirror->workspace->files, folder);
    struct list there = {0}, elsewhere = {0};
    size_t i = 0;

    FOR_EACH_TEXT (path, mirror->large)
        if (!streq(strchr(path, '/') ? path_parent(path) : "", folder))
            list_add(&elsewhere, path);
    mirror->large = elsewhere;
    FOR_EACH_TEXT (entry, records_of(client_answer_whole(mirror->client)))
        list_add(&there, consider(mirror, folder, entry));
    list_sort_unique(&there);
    FOR_EACH_TEXT (name, mirror->client->err.message ? (struct list){0} : dir_names(here)) {
        while (i < there.len && strcmp(there.at[i], name) < 0)
            i++;
        if (i == there.len || !streq(there.at[i], name))
            tree_remove(path_join(here, name));
    }
}

static struct request request_for(const char *wanted)
{
    char *path;
    mode_t mode = (mode_t)strtoul(wanted, &path, 8);

    return (struct request){S_ISDIR(mode) ? SYNC_LIST : SYNC_GET, path_join(SYNC_FILES, path + 1),
                            .mode = mode};
}

/* Fetches one batch of the wanted paths, from `first` on. Returns the index of the next one. */
static size_t fetch_batch(struct mirror *mirror, size_t first)
{
    const struct workspace *workspace = mirror->workspace;
    size_t end = first;

    for (size_t bytes = 0; end < mirror->wanted.len && bytes < BATCH_BYTES; end++) {
        client_ask(mirror->client, request_for(mirror->wanted.at[end]));
        bytes += REQUEST_BYTES + strlen(mirror->wanted.at[end]);
    }
    for (size_t i = first; i < end && !mirror->client->err.message; i++) {
        struct request request = request_for(mirror->wanted.at[i]);
        const char *path = path_below(SYNC_FILES, request.path),
                   *here = path_join(workspace->files, path);

        check_no_link(mirror, S_ISDIR(request.mode) ? here : path_parent(here));
        if (S_ISDIR(request.mode))
            receive_listing(mirror, path);
        else
            mirror_receive(mirror->client, here, path_join(workspace->dir, "draft"), request.mode);
    }
    if (end > 100)
        progress(fmt("fetching the workspace: %zu files", end));
    return end;
}

/* Queues the held paths that are not skipped. The index and each .gitignore are here by now. */
static void queue_unskipped(struct mirror *mirror)
{
    struct list kept = {0};
    size_t next = 0;

    workspace_unskipped(mirror->workspace, mirror->client->host, mirror->held, &kept,
                        &mirror->client->err);
    FOR_EACH_TEXT (item, mirror->held) {
        const char *here = path_join(mirror->workspace->files, strchr(item, ' ') + 1);

        if (next < kept.len && kept.at[next] == item) {
            list_add(&mirror->wanted, kept.at[next++]);
            continue;
        }
        check_no_link(mirror, path_parent(here));
        if (!mirror->client->err.message)
            rmdir(here);
    }
    mirror->held = (struct list){0};
}

/* Sends what an undo has changed in the copy here. It must come before any fetch or run. */
void mirror_send(struct client *client, const struct workspace *workspace)
{
    struct list items = {0};

    if (client->err.message || !workspace_has_unsent(workspace) ||
        workspace_unsent(workspace, client->host, &items, &client->err) < 0)
        return;
    FOR_EACH_TEXT (item, items) {
        struct request request = request_for(item);

        request.letter = !request.mode           ? SYNC_UNLINK
                         : S_ISDIR(request.mode) ? SYNC_MAKE
                                                 : SYNC_WRITE;
        if (request.letter == SYNC_WRITE)
            object_put(client, request, path_join(workspace->files, strchr(item, ' ') + 1));
        else
            client_ask(client, request);
    }
    client_ask(client, (struct request){.letter = SYNC_SYNC});
    client_answer_whole(client);
    if (!client->err.message)
        workspace_note_sent(workspace);
}

static void commit(struct mirror *mirror)
{
    if (!mirror->client->err.message)
        workspace_note_large(mirror->workspace, mirror->large, &mirror->client->err);
    client_ask(mirror->client, (struct request){.letter = SYNC_COMMIT});
}

void mirror_update(struct client *client, const struct workspace *workspace)
{
    struct mirror mirror = {client, workspace, .wanted = LIST(fmt("%o ", (unsigned)S_IFDIR)),
                            .large = workspace_large(workspace->dir)};
    off_t committed = received;

    mirror_send(client, workspace);
    for (size_t next = 0; next < mirror.wanted.len && !client->err.message;) {
        next = fetch_batch(&mirror, next);
        if (received - committed > COMMIT_BYTES) {
            commit(&mirror);
            committed = received;
        }
        if (next == mirror.wanted.len && mirror.held.len > 0 && !client->err.message)
            queue_unskipped(&mirror);
    }
    commit(&mirror);
}
