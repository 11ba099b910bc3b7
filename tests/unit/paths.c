/* Paths as text. */
#include "unit.h"

#include <unistd.h>

TEST(path_clean_goes_by_the_text_alone)
{
    static const char *const cases[][2] = {
        {"", "."},
        {".", "."},
        {"/", "/"},
        {"//", "/"},
        {"a//b/", "a/b"},
        {"./a/.", "a"},
        {"a/..", "."},
        {"a/b/../c", "a/c"},
        {"/..", "/"},
        {"/../a", "/a"},
        {"/a/../..", "/"},
        {"..", ".."},
        {"../../a", "../../a"},
        {"a/../../b", "../b"},
        {"../a/..", ".."},
        {"...", "..."},
        {"..a/.b", "..a/.b"},
        {"a../..", "."},
        {"a b/\\c", "a b/\\c"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(path_clean(cases[i][0]), cases[i][1]);
}

TEST(paths_join_with_one_slash)
{
    assert_string_equal(path_join("/a", "b"), "/a/b");
    assert_string_equal(path_join("/", "b"), "/b");
    assert_string_equal(path_join("/a", ""), "/a");
    assert_string_equal(path_absolute("/a/b", "../c"), "/a/c");
    assert_string_equal(path_absolute("/a/b", "/c/"), "/c");
}

TEST(paths_split_into_parent_and_name)
{
    assert_string_equal(path_parent("/a/b"), "/a");
    assert_string_equal(path_parent("/a"), "/");
    assert_string_equal(path_parent("/"), "/");
    assert_string_equal(path_parent("a"), ".");
    assert_string_equal(path_name("/a/b.c"), "b.c");
    assert_string_equal(path_name("a"), "a");
}

TEST(path_below_compares_whole_names)
{
    assert_string_equal(path_below("/a", "/a/b/c"), "b/c");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/", "/a"), "a");
    assert_string_equal(path_below("/", "/"), "");
    assert_null(path_below("/a", "/ab"));
    assert_null(path_below("/a/b", "/a"));
    assert_null(path_below("/", "a"));
}

TEST(path_short_abbreviates_only_the_home_directory)
{
    assert_string_equal(path_short(SAMPLE_HOME), "~");
    assert_string_equal(path_short(SAMPLE_HOME "/a"), "~/a");
    assert_string_equal(path_short(SAMPLE_HOME "a"), SAMPLE_HOME "a");
}

TEST(path_real_follows_links_as_far_as_the_path_exists)
{
    const char *dir = path_real(mkdtemp(fmt("/tmp/dbox-unit.XXXXXX")));

    assert_int_equal(symlink("..", path_join(dir, "up")), 0);
    const char *real = path_real(path_join(dir, fmt("up/%s/not/there", path_name(dir))));
    tree_remove(dir);
    assert_string_equal(real, path_join(dir, "not/there"));
    assert_false(path_exists(dir));
}
