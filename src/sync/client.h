/* What the files of this folder share among themselves. Other folders use sync.h. */
#pragma once

#include "sync/sync.h"
#include "wire/sync.h"

enum { CLIENT_CHUNK = 64 << 10 };

/*
 * client.c: one connection to a sync container. The first error is kept: after it, requests do
 * nothing and answers are empty.
 */
struct client {
    struct engine *engine;
    const struct host *host;
    struct slot slot; /* the sync container's, so that a sweep can find it */
    struct stream stream;
    struct frames frames;
    struct queue in, out;
    char stderr_text[256]; /* the start of what the container wrote there */
    struct err err;
};

struct request {
    enum sync_request letter;
    const char *path, *id;
    mode_t mode;
    off_t size;
};

#define client_fail(client, ...)                                                                   \
    ((client)->err.message ? (void)0 : err_set(&(client)->err, __VA_ARGS__))
#define client_fail_errno(client, ...)                                                             \
    ((client)->err.message ? (void)0 : err_set_errno(&(client)->err, __VA_ARGS__))

void client_open(struct client *client, struct engine *engine, const struct host *host,
                 const char *profile_volume, const char *workspace_volume);
void client_ask(struct client *client, struct request request);
void client_put(struct client *client, const char *data, size_t len);
off_t client_answer(struct client *client);
size_t client_take(struct client *client, const char **data, size_t most);
struct buf client_take_all(struct client *client, off_t size);
struct buf client_answer_whole(struct client *client);
int client_close(struct client *client, struct err *err);

/* places.c: a mount's source is in the slot, in the workspace, read-only, or a profile's data. */
enum place_kind { IN_SLOT, IN_WORKSPACE, IN_COPY, IN_DATA };
const char *place_in_slot(const struct host *host, const char *path);
const char *place_of(const struct remote_mounts *remote_mounts, struct mount mount,
                     enum place_kind *kind);
const char *uploaded_note(const struct slot *slot);

/* objects.c: a file, link or folder, named by a digest and sent only if the store lacks it. */
struct object {
    const char *path; /* NULL if a mount covers it, so that it is sent empty */
    struct node node;
    off_t size; /* including a folder's contents */
    struct buf listing;
    struct object *first, *next; /* a folder's first entry, and the next in the same folder */
    struct object *next_in_batch;
};

struct packing {
    bool reads_files;    /* digest the contents of files, instead of their inodes and times */
    struct list covered; /* paths whose contents must not be sent */
};

struct object *object_pack(struct client *client, const char *path, struct packing packing);
void object_put(struct client *client, struct request request, const char *path);
void object_write(struct client *client, const struct object *object, const char *place);
void objects_send(struct client *client, struct object *first);

/* mirror.c: updates this machine's copy of a remote workspace. */
void mirror_update(struct client *client, const struct workspace *workspace);
void mirror_send(struct client *client, const struct workspace *workspace);
void mirror_receive(struct client *client, const char *path, const char *draft, mode_t mode);
