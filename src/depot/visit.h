/* The parts of a visit to a depot, which only this folder calls. */
#pragma once

#include "depot/depot.h"
#include "wire/depot.h"

#include <sys/stat.h>

enum { VISIT_CHUNK = 64 << 10 };

/* visit.c. Its error sticks: after one, requests do nothing and answers are empty. */
struct visit {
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
    enum depot_request letter;
    const char *path, *id;
    mode_t mode;
    off_t size;
};

#define visit_fail(visit, ...)                                                                     \
    ((visit)->err.message ? (void)0 : err_set(&(visit)->err, __VA_ARGS__))
#define visit_fail_errno(visit, ...)                                                               \
    ((visit)->err.message ? (void)0 : err_set_errno(&(visit)->err, __VA_ARGS__))

void visit_open(struct visit *visit, struct engine *engine, const struct host *host,
                const char *profile_volume, const char *workspace_volume);
void visit_ask(struct visit *visit, struct request request);
void visit_put(struct visit *visit, const char *data, size_t len);
off_t visit_answer(struct visit *visit);
size_t visit_take(struct visit *visit, const char **data, size_t most);
struct buf visit_answer_whole(struct visit *visit);
int visit_close(struct visit *visit, struct err *err);

/* places.c */
enum keeping_place { IN_SLOT, IN_WORKSPACE, IN_COPY, IN_DATA };
const char *place_in_slot(const struct host *host, const char *path);
const char *place_of(const struct shipment *shipment, struct mount mount, enum keeping_place *kind);
const char *stocked_note(const struct slot *slot);

/* parcels.c: a file, a link or a folder, to be sent as far as the depot lacks it. */
struct parcel {
    const char *path; /* NULL for an empty one that stands in for what a mount covers */
    const char *name;
    mode_t mode;
    off_t size; /* with all that is in it */
    char id[DEPOT_ID_LEN + 1];
    struct buf listing;
    struct parcel *first, *next, *next_in_turn;
};

struct packing {
    bool reads_files;    /* and does not go by their inodes and times */
    struct list covered; /* paths whose contents stay here */
};

struct parcel *parcel_pack(struct visit *visit, const char *path, struct packing packing);
void parcel_put(struct visit *visit, struct request request, const char *path);
void parcel_write(struct visit *visit, const struct parcel *parcel, const char *place);
void parcels_send(struct visit *visit, struct parcel *first);

/* mirror.c */
void mirror_update(struct visit *visit, const struct workspace *workspace);
void mirror_receive(struct visit *visit, const char *path, const char *draft, mode_t mode);
