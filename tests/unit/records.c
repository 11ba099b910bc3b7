/* A vault's JSON files, with the keys that 0.4 wrote. Saving must keep every one of them. */
#include "unit.h"
#include "work/vault.h"

#include <stdlib.h>

#define APPLIED(base) "\"base\":\"" base "\",\"head\":\"c1\",\"skipped\":[\"a.log\"]"

static struct vault vault_with(const char *name, const char *text)
{
    struct vault vault = {.dir = mkdtemp(fmt("/tmp/dbox-unit-XXXXXX"))};

    assert_non_null(vault.dir);
    assert_int_equal(file_write(path_join(vault.dir, name), text, 0600, &vault.err), 0);
    return vault;
}

static cJSON *take_saved(const struct vault *vault, const char *name)
{
    cJSON *json = cJSON_Parse(file_peek(path_join(vault->dir, name)));

    tree_remove(vault->dir);
    assert_null(vault->err.message);
    return json;
}

TEST(history_of_0_4_keeps_its_keys)
{
    const char *apply =
        "{\"before\":\"b\",\"after\":\"a\",\"scope\":\"src\",\"started\":1790000000,"
        "\"names\":[\"apply-w\"],\"slots\":[],\"files_changed\":2,\"undone\":1,"
        "\"is_half_done\":true,\"workspace\":\"w\","
        "\"stood\":{" APPLIED("old") "},\"stands\":{" APPLIED("new") "}}";
    const char *going = "{\"before\":\"a\",\"scope\":\"\",\"names\":[\"x\"],\"slots\":[\"/s\"]}";
    struct vault vault =
        vault_with("history.json", fmt("{\"runs\":[%s,%s],\"format\":1}", apply, going));
    struct history history = history_load(&vault);

    history_save(&vault, history);
    assert_true(cJSON_Compare(json_at(take_saved(&vault, "history.json"), "runs")->child,
                              cJSON_Parse(apply), true));
    assert_int_equal(history.len, 2);
    assert_string_equal(history.at[0].applied_before->base, "old");
    assert_string_equal(history.at[0].applied_after->base, "new");
    assert_false(recording_is_open(&history.at[0]));
    assert_true(recording_is_open(&history.at[1]));
    assert_null(history.at[1].applied_after);
}

TEST(workspace_of_0_4_keeps_its_keys)
{
    const char *text =
        "{\"tree\":\"/t\",\"started\":1790000000,\"first\":\"f\",\"files_changed\":3,"
        "\"guards\":[\".env\"],\"engine\":\"ssh://far\",\"volume\":\"v\"," APPLIED(
            "old") ","
                   "\"offered\":{" APPLIED("offer") ",\"commit\":\"c3\"},"
                                                    "\"applying\":{\"changes\":\"j\",\"from\":\"\","
                                                    "\"to\":\"c2\",\"before\":\"b\","
                                                    "\"stands\":{" APPLIED(
                                                        "new") "}},\"format\":1}";
    struct vault vault = vault_with("workspace.json", text);
    struct workspace_record record;

    assert_true(workspace_load(&vault, vault.dir, &record));
    workspace_save(&vault, vault.dir, &record);
    assert_true(cJSON_Compare(take_saved(&vault, "workspace.json"), cJSON_Parse(text), true));
    assert_string_equal(record.applied.base, "old");
    assert_string_equal(record.offered->commit, "c3");
    assert_string_equal(record.journal->applied_after->base, "new");
}

TEST(incomplete_journal_is_damage)
{
    struct vault vault = vault_with("workspace.json", "{\"applying\":{},\"format\":1}");
    bool is_loaded = workspace_load(&vault, vault.dir, &(struct workspace_record){0});

    tree_remove(vault.dir);
    assert_false(is_loaded);
    assert_holds(vault.err.message, "workspace.json is damaged");
}
