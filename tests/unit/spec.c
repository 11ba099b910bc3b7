/* The merge rules: what is in force after a series of writes. */
#include "unit.h"

static int line;

/* NULL removes. */
static int put(struct spec *spec, enum setting_id id, const char *key, const char *text)
{
    struct origin origin = {"file", ++line};
    struct err err;

    return text ? spec_set_text(spec, id, key, text, origin, &err)
                : spec_set(spec, id, key, NULL, origin, &err);
}

static void put_each(struct spec *spec, enum setting_id id, struct list keys)
{
    FOR_EACH_TEXT (key, keys)
        assert_int_equal(put(spec, id, key, "true"), 0);
}

TEST(every_default_passes_its_own_check)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    for (int id = 0; id < SETTING_COUNT; id++)
        assert_int_equal(spec_keys(spec, id).len,
                         settings[id].fallback ? list_split(settings[id].fallback, " ").len : 0);
    assert_string_equal(spec_text(spec, S_NETWORK), "internet");
}

TEST(the_last_write_wins_and_remembers_the_others)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    put(spec, S_NETWORK, "", "none");
    put(spec, S_NETWORK, "", "host");
    const struct entry *entry = spec_entry(spec, S_NETWORK, "");
    assert_string_equal(entry->value->text, "host");
    assert_int_equal(entry->origin.line, line);
    assert_string_equal(entry->overrides->value->text, "none");
    assert_int_equal(entry->overrides->overrides->layer, L_DEFAULT);
}

TEST(a_refused_write_changes_nothing)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    put(spec, S_MEMORY, "", "1g");
    assert_int_equal(put(spec, S_MEMORY, "", "lots"), -1);
    assert_int_equal(spec_number(spec, S_MEMORY), 1 << 30);
}

TEST(keys_meet_in_one_form)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    put_each(spec, S_MOUNTS, LIST("~/a/", "/b", CONTAINER_HOME "//a"));
    assert_string_equal(shown(spec_keys(spec, S_MOUNTS)), "/b|" CONTAINER_HOME "/a");
    put(spec, S_MOUNTS, "/b/.", NULL);
    assert_string_equal(shown(spec_keys(spec, S_MOUNTS)), CONTAINER_HOME "/a");
}

TEST(clearing_env_drops_the_env_files_too)
{
    struct spec *spec = sample_spec(MODE_COMMAND);
    struct err err;

    put_each(spec, S_ENV, LIST("A", "B"));
    assert_int_equal(put(spec, S_ENV_FILES, "tool", "C=1"), 0);
    assert_int_equal(spec_clear(spec, S_ENV, (struct origin){"file", 1}, &err), 0);
    assert_int_equal(spec_keys(spec, S_ENV).len + spec_keys(spec, S_ENV_FILES).len, 0);
}

TEST(a_rewritten_hook_moves_and_a_build_step_stays)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    put_each(spec, S_PRE_EXEC, LIST("a", "b", "c", "a"));
    put_each(spec, S_POST_EXEC, LIST("a", "b", "c", "a"));
    put_each(spec, S_BUILD, LIST("a", "b", "c", "a"));
    assert_string_equal(shown(spec_keys_in_running_order(spec, S_PRE_EXEC)), "b|c|a");
    assert_string_equal(shown(spec_keys_in_running_order(spec, S_POST_EXEC)), "a|c|b");
    assert_string_equal(shown(spec_keys_in_running_order(spec, S_BUILD)), "a|b|c");
}

TEST(a_project_can_tighten_but_not_loosen)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    put(spec, S_NETWORK, "", "restricted");
    put_each(spec, S_MASK, LIST(".env"));
    spec->layer = L_PROJECT;
    assert_int_equal(put(spec, S_MASK, ".env", NULL), -1);
    assert_int_equal(put(spec, S_ALLOW_HOSTS, "example.com", "true"), 0);
    assert_null(spec_entry(spec, S_ALLOW_HOSTS, "example.com"));
    assert_int_equal(put(spec, S_NETWORK, "", "bridge"), -1);
    assert_int_equal(put(spec, S_MASK, "more", "true"), 0);
    assert_int_equal(put(spec, S_NETWORK, "", "none"), 0);
}

TEST(any_series_of_writes_folds_like_an_array)
{
    enum { KEYS = 3000 }; /* more than the buckets, so that they are shared */
    struct spec *spec = sample_spec(MODE_COMMAND);
    const char *model[KEYS] = {0};
    unsigned seed = 1;
    size_t in_force = 0;

    for (int i = 0; i < 4 * KEYS; i++) {
        int key = rand_r(&seed) % KEYS;
        model[key] = rand_r(&seed) % 4 ? fmt("%d", i) : NULL;
        assert_int_equal(put(spec, S_ENV, fmt("K%d", key), model[key]), 0);
    }
    for (int key = 0; key < KEYS; key++) {
        const struct entry *entry = spec_entry(spec, S_ENV, fmt("K%d", key));
        assert_true(streq(entry ? entry->value->text : NULL, model[key]));
        in_force += entry != NULL;
    }
    assert_int_equal(spec_keys(spec, S_ENV).len, in_force);
}

TEST(the_deepest_mount_holds_a_path)
{
    struct mounts mounts = {0};

    FOR_EACH_TEXT (target, LIST("/a/b", "/a", "/ab", "/a/b/c/d"))
        mounts_put(&mounts, (struct mount){.source = "early", .target = target});
    mounts_put(&mounts, (struct mount){.source = "late", .target = "/a/b"});
    assert_int_equal(mounts.len, 4);
    assert_string_equal(mounts_holding(&mounts, "/a/b/c")->source, "late");
    assert_string_equal(mounts_holding(&mounts, "/a/bc")->target, "/a");
    assert_null(mounts_holding(&mounts, "/b"));
}
