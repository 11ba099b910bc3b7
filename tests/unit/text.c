/* Strings, buffers, lists and the arena under them. */
#include "unit.h"

TEST(text_trim_keeps_the_inside)
{
    assert_string_equal(text_trim(" \t a  b\r\n"), "a  b");
    assert_string_equal(text_trim("  "), "");
    /* 0xA0 and 0x85 end these letters, and are spaces in Latin-1. */
    assert_string_equal(text_trim("à"), "à");
    assert_string_equal(text_trim("Å"), "Å");
}

TEST(text_printable_cannot_drive_a_terminal)
{
    assert_string_equal(text_printable("a\x1b[2J\r\x7f"), "a\\x1b[2J\\x0d\\x7f");
    assert_string_equal(text_printable("项目\tà\n"), "项目\tà\n");
    assert_string_equal(text_printable(""), "");
}

TEST(text_is_made_of_takes_only_ascii)
{
    assert_true(text_is_made_of("a-B_9", "_-"));
    assert_false(text_is_made_of("a.b", "_-"));
    assert_false(text_is_made_of("é", "_-"));
    assert_false(text_is_made_of("", "_-"));
}

TEST(text_is_utf8_agrees_with_the_engines)
{
    FOR_EACH_TEXT (text, LIST("", "plain", "é项😀", "\xf4\x8f\xbf\xbf"))
        assert_true(text_is_utf8(text));
    /* Latin-1, cut short, overlong, a surrogate, past U+10FFFF, five bytes. */
    FOR_EACH_TEXT (text, LIST("caf\xe9", "\xe9\xa1", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                              "\xf8\x88\x80\x80\x80"))
        assert_false(text_is_utf8(text));
}

TEST(texts_compare_at_either_end)
{
    assert_true(streq(NULL, NULL) && !streq(NULL, "") && !streq("", NULL));
    assert_true(starts_with("abc", "ab") && starts_with("a", "") && !starts_with("a", "ab"));
    assert_true(ends_with("abc", "bc") && ends_with("a", "") && !ends_with("c", "bc"));
}

TEST(buffers_hold_any_bytes_and_end_in_a_zero)
{
    struct buf buf = {0};

    assert_string_equal(buf_text(&buf), "");
    buf_add(&buf, "a\0b", 3);
    buf_fmt(&buf, "%01000d", 7);
    assert_int_equal(buf.len, 1003);
    assert_memory_equal(buf.data, "a\0b0", 4);
    buf_drop(&buf, 1001);
    assert_string_equal(buf.data, "07");
}

TEST(lists_split_sort_and_join)
{
    struct list list = list_split(" b,a  b,", ", ");

    assert_string_equal(shown(list), "b|a|b");
    list_sort_unique(&list);
    assert_string_equal(shown(list), "a|b");
    assert_null(list.at[list.len]);
    assert_string_equal(shown(list_lines("a\n\nb\n")), "a||b");
    assert_int_equal(list_lines("").len, 0);
}

TEST(list_nearest_suggests_only_what_is_close)
{
    struct list names = LIST("env", "image", "memory");

    assert_string_equal(list_nearest(names, "imgae"), "image");
    assert_string_equal(list_nearest(names, "MEMROY"), "memory");
    assert_string_equal(list_nearest(LIST("end", "env"), "evn"), "env");
    assert_null(list_nearest(names, "e"));
    assert_null(list_nearest(names, "volumes"));
}

TEST(a_buffer_from_before_a_mark_survives_the_release)
{
    struct buf buf = {0};

    buf_str(&buf, "a");
    uint64_t mark = arena_mark();
    buf_str(&buf, repeated("b", 5000));
    arena_release(mark);
    assert_string_equal(buf.data, fmt("a%s", repeated("b", 5000)));
}

TEST(digests_tell_where_texts_end)
{
    assert_string_equal(sha256_hex("abc"),
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_string_not_equal(digest_of(LIST("a", "bc")), digest_of(LIST("ab", "c")));
}

TEST(json_lookups_read_what_is_missing_as_empty)
{
    cJSON *json = cJSON_Parse("{\"State\": {\"ExitCode\": 3, \"Status\": \"exited\"}}");

    assert_int_equal(json_number(json, "State/ExitCode"), 3);
    assert_string_equal(json_text(json, "State/Status"), "exited");
    assert_string_equal(json_text(json, "State/ExitCode"), "");
    assert_string_equal(json_text(NULL, "a/b"), "");
    json = cJSON_CreateObject();
    json_set_integer(json, "n", INT64_C(1) << 60);
    assert_string_equal(cJSON_PrintUnformatted(json), "{\"n\":1152921504606846976}");
}

TEST(printable_text_has_no_c1_control)
{
    assert_string_equal(text_printable("é”\302\23552;c;?\302\234"), "é”\\u009d52;c;?\\u009c");
    assert_string_equal(text_printable("\351\23552"), "\351\\x9d52");
}
