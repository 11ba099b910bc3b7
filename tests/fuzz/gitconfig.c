/*
 * A repository's config. A command with the shell's syntax in it is always a hazard, and git reads
 * each setting back as dbox writes it.
 */
#include "fuzz.h"
#include "project/planning.h"

void check_input(const char *data, size_t len)
{
    const char *dir = folder_fresh(), *file = folder_put(dir, ".git/config", data, len);
    struct list pairs = {0};
    struct buf written = {0};

    FOR_EACH_TEXT (pair, git_config_pairs_in(file)) {
        const char *key = git_pair_key(pair), *value = git_pair_value(pair);

        assert(git_pair_is_hazard(pair, file) || git_key_kind(key) != KEY_PROGRAM ||
               !strpbrk(value, ";&|$`<>()\n"));
        if (*git_config_line(key, value))
            list_add(&pairs, pair);
        buf_str(&written, git_config_line(key, value));
    }
    if (pairs.len == 0)
        return;

    struct list again = git_config_pairs_in(folder_put(dir, "again", written.data, written.len));
    assert(again.len == pairs.len);
    for (size_t i = 0; i < pairs.len; i++)
        assert(streq(again.at[i], pairs.at[i]));
}
