/*
 * A store's manifest, a zero and its one pack, any of which may be damaged. Opening it mends it for
 * good, every blob that was sound can still be read, and a loss begins a new epoch.
 */
#include "fuzz.h"
#include "work/vault.h"

/* Returns the epoch. */
static uint64_t check_store(const char *state, const struct pack *pack)
{
    struct vault vault = {.host = &(struct host){.state = state},
                          .dir = state,
                          .scratch = state,
                          .record.store = "s"};
    struct buf stored, read;

    store_open(&vault);
    for (size_t i = 0; i < pack->count; i++)
        if (blob_in_pack(pack, pack_row(pack, i), &stored))
            assert(blob_try_read(&vault, pack_id(pack, i), &read) && same_bytes(read, stored));

    uint64_t epoch = vault.store->epoch;
    store_close(&vault);
    assert(!vault.err.message);
    return epoch;
}

void check_input(const char *data, size_t len)
{
    const char *state = folder_fresh(), *manifest = text_copy(data, len);
    size_t at = MIN(strlen(manifest) + 1, len);
    const char *file = folder_put(state, "stores/s/blobs/a.pack", data + at, len - at);
    struct pack pack;

    folder_put(state, "stores/s/manifest", manifest, strlen(manifest));
    pack_map(&pack, PACK_OWN, file);

    uint64_t epoch = check_store(state, &pack);
    assert(path_exists(file) || epoch != strtoull(manifest, NULL, 10));
    assert(check_store(state, &pack) == epoch);
    pack_unmap(&pack);
}
