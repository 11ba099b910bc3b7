/*
 * One of dbox's packs, or an index of git's that a run wrote: all that is read of it lies within
 * it. ASan does not watch a mapped file, so the bounds are asserted.
 */
#include "fuzz.h"
#include "work/vault.h"

static bool holds(const struct pack *pack, const void *start, size_t len)
{
    size_t at = (uintptr_t)start - (uintptr_t)pack->map;

    return at <= pack->size && len <= pack->size - at;
}

static void check_row(const struct pack *pack, size_t index)
{
    const unsigned char *row = pack_row(pack, index), *found;

    assert(holds(pack, row, pack->stride));
    found = pack_find(pack, pack_id(pack, index)); /* rows that are out of order can be missed */
    assert(!found || (holds(pack, found, pack->stride) && memcmp(found, row, ID_SIZE) == 0));
    if (pack->kind == PACK_OWN) {
        struct buf blob = pack_blob(pack, row);

        assert(blob.len == 0 || holds(pack, blob.data, blob.len));
    } else {
        assert(ids_match(id_of(pack_hex(pack, index)), pack_id(pack, index)));
    }
}

void check_input(const char *data, size_t len)
{
    const char *file = folder_put(folder_fresh(), "pack", data, len);
    struct pack pack;

    for (enum pack_kind kind = 0; kind < PACK_KINDS; kind++) {
        if (!pack_map(&pack, kind, file))
            continue;
        for (size_t i = 0; i < pack.count; i++)
            check_row(&pack, i);
        /* An index ends in two checksums, which intake_pack reads. */
        assert(kind == PACK_OWN || holds(&pack, pack_row(&pack, pack.count), 2 * pack.stride));
        pack_unmap(&pack);
    }
}
