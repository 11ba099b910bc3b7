/* A hash table from ids to ids. An id is a digest already, so its first bytes are its hash. */
#include "work/vault.h"

static struct id *probe(const struct id_map *map, struct id key)
{
    size_t place;

    memcpy(&place, key.bytes, sizeof(place));
    while (id_is_set(map->at[place %= map->size][0]) && !ids_match(map->at[place][0], key))
        place++;
    return map->at[place];
}

/* Returns no id if the key is absent. */
struct id id_map_get(const struct id_map *map, struct id key)
{
    return map->at ? probe(map, key)[1] : (struct id){0};
}

static void grow(struct id_map *map)
{
    struct id_map larger = {.size = map->size + map->size / 2 + 1024, .len = map->len};

    if (!(larger.at = calloc(larger.size, sizeof(*larger.at))))
        abort();
    for (size_t i = 0; map->at && i < map->size; i++)
        if (id_is_set(map->at[i][0]))
            memcpy(probe(&larger, map->at[i][0]), map->at[i], sizeof(*map->at));
    free(map->at);
    *map = larger;
}

void id_map_set(struct id_map *map, struct id key, struct id value)
{
    if (!id_is_set(key))
        return;
    if (!map->at || map->len >= map->size / 4 * 3)
        grow(map);

    struct id *row = probe(map, key);
    map->len += !id_is_set(row[0]);
    row[0] = key;
    row[1] = value;
}

void id_map_free(struct id_map *map)
{
    free(map->at);
    *map = (struct id_map){0};
}
