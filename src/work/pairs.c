/* Texts under sorted keys. */
#include "work/vault.h"

void pairs_add(struct pairs *pairs, const char *key, const char *value)
{
    pairs->at = array_grow(pairs->at, pairs->len, sizeof(*pairs->at));
    pairs->at[pairs->len++] = (struct pair){key, value};
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

struct pairs pairs_sorted(struct pairs pairs)
{
    if (pairs.len > 1)
        qsort(pairs.at, pairs.len, sizeof(*pairs.at), compare_keys);
    return pairs;
}

const char *pairs_find(struct pairs pairs, const char *key)
{
    const struct pair *found = pairs.len ? bsearch(&(struct pair){key, NULL}, pairs.at, pairs.len,
                                                   sizeof(*pairs.at), compare_keys)
                                         : NULL;

    return found ? found->value : "";
}

/* Returns the keys whose values differ, with those that `to` has. */
struct pairs pairs_changed(struct pairs from, struct pairs to)
{
    struct pairs changed = {0};

    FOR_EACH_PAIR (pair, to)
        if (!streq(pairs_find(from, pair->key), pair->value))
            pairs_add(&changed, pair->key, pair->value);
    FOR_EACH_PAIR (pair, from)
        if (!*pairs_find(to, pair->key))
            pairs_add(&changed, pair->key, "");
    return pairs_sorted(changed);
}
