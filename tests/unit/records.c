/* The stored formats of a vault: its trees, its ids, and the keys of its JSON files. */
#include "unit.h"
#include "work/history.h"

static struct vault *vault_with(const char *name, const char *text)
{
    struct vault *vault = NEW(struct vault);

    vault->dir = vault->scratch = mkdtemp(fmt("/tmp/dbox-unit-XXXXXX"));
    assert_non_null(vault->dir);
    vault->project = (struct worktree){.vault = vault, .dir = vault->dir};
    assert_int_equal(file_write(path_join(vault->dir, name), text, 0600, &vault->err), 0);
    return vault;
}

TEST(history_keeps_its_keys)
{
    const char *applied = "{\"base\":\"b\",\"head\":\"h\",\"commit\":null}";
    const char *text =
        fmt("{\"entries\":[{\"number\":7,\"started\":1790000000,\"files_changed\":2,"
            "\"names\":[\"apply-w\"],\"spans\":[\"a\",\"b\"],\"skipped\":[],\"target\":6,"
            "\"also\":[\"4\"],\"turns\":[\"r#1\"],\"idle\":[\"s\"],\"prompt\":\"go\","
            "\"is_folded\":true,\"is_after_failure\":true,\"is_review\":true,"
            "\"is_of_paths\":false,\"is_unfinished\":true,\"workspace\":\"w\","
            "\"applied_before\":%s,\"applied_after\":%s,\"kind\":\"redo\"}],"
            "\"last_number\":7,\"format\":2}",
            applied, applied);
    struct vault *vault = vault_with("history.json", text);
    struct history history = history_load(&vault->project);

    history_save(history);
    cJSON *saved = records_read(vault, vault->dir, "history.json");
    tree_remove(vault->dir);
    assert_true(cJSON_Compare(saved, cJSON_Parse(text), true));
    assert_int_equal(history.at[0].kind, EVENT_REDO);
}

TEST(record_that_does_not_match_its_checksum_is_damaged)
{
    struct vault *vault = vault_with("workspace.json", "{\"format\":2,\"checksum\":\"0\"}");
    bool is_loaded = workspace_load(vault, vault->dir, &(struct workspace_record){0});

    tree_remove(vault->dir);
    assert_false(is_loaded);
    assert_holds(vault->err.message, "workspace.json is damaged");
}

TEST(blob_has_the_id_that_git_gives_it)
{
    assert_string_equal(id_text(blob_name(bytes_of("content\n"))),
                        "d95f3ad14dee633a758d2e331151e950dd13e4ed");
}

TEST(tree_is_modes_ids_and_names)
{
    struct node node = {"a b", S_IFREG | 0644, id_of("00112233445566778899aabbccddeeff01020304")};
    struct buf tree = {0};
    struct node read;

    tree_add(&tree, node);
    tree_add(&tree, (struct node){.name = "absent"});
    assert_string_equal(hex_of((const uint8_t *)tree.data, tree.len),
                        "81a400112233445566778899aabbccddeeff0102030461206200");
    assert_false(tree_next(&(struct buf){tree.data, tree.len - 1, 0}, &read));
    assert_true(tree_next(&tree, &read) && nodes_are_same(read, node) && tree.len == 0);
}
