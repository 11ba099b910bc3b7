/* The parts of a visit to a depot, which only this folder calls. */
#pragma once

#include "sync/sync.h"
#include "wire/sync.h"

#include <sys/stat.h>

enum { CLIENT_CHUNK = 64 << 10 };

/* client.c. Its error sticks: after one, requests do nothing and answers are empty. */
struct client {
    struct engine *engine;
    const struct host *host;
    struct slot slot; /* its own, by which a sweep would find the container */
    struct stream stream;
    struct frames frames;
    struct queue in, out;
    char remarks[256];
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
struct buf client_answer_whole(struct client *client);
int client_close(struct client *client, struct err *err);

/* places.c */
enum place_kind { IN_SLOT, IN_WORKSPACE, IN_COPY, IN_DATA };
const char *place_in_slot(const struct host *host, const char *path);
const char *place_of(const struct remote_mounts *remote_mounts, struct mount mount,
                     enum place_kind *kind);
const char *uploaded_note(const struct slot *slot);

/* objects.c: a file, a link or a folder, to be sent as far as the depot lacks it. */
struct object {
    const char *path; /* NULL for an empty one that stands in for what a mount covers */
    const char *name;
    mode_t mode;
    off_t size; /* with all that is in it */
    char id[SYNC_ID_LEN + 1];
    struct buf listing;
    struct object *first, *next, *next_in_turn;
};

struct packing {
    bool reads_files;    /* and does not go by their inodes and times */
    struct list covered; /* paths whose contents stay here */
};

struct object *object_pack(struct client *client, const char *path, struct packing packing);
void object_put(struct client *client, struct request request, const char *path);
void object_write(struct client *client, const struct object *object, const char *place);
void objects_send(struct client *client, struct object *first);

/* mirror.c */
void mirror_update(struct client *client, const struct workspace *workspace);
void mirror_receive(struct client *client, const char *path, const char *draft, mode_t mode);
