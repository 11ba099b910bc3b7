/* .dockerignore. The first three tests are the examples of Docker's manual. */
#include "image/recipe.h"
#include "unit.h"

/* Each path starts with - if the file should leave it out, else with +. */
static void assert_verdicts(const char *file, const char *paths)
{
    struct list patterns = ignore_parse(file), verdicts = {0};

    FOR_EACH_TEXT (path, list_split(paths, " "))
        list_add(&verdicts, fmt("%c%s", ignore_matches(patterns, path + 1) ? '-' : '+', path + 1));
    assert_string_equal(list_join(verdicts, " "), paths);
}

TEST(a_star_stays_within_one_name)
{
    assert_verdicts("# comment\n*/temp*\n*/*/temp*\ntemp?\n",
                    "-somedir/temporary.txt -somedir/temp -somedir/subdir/temporary.txt -tempa "
                    "-tempb/file +temp +temporary +a/b/c/temp");
}

TEST(two_stars_are_any_number_of_directories)
{
    assert_verdicts("**/*.go", "-a.go -a/b/c.go +a.goo +go");
    assert_verdicts("**.go", "-a.go -a/b.go +a.c");
    assert_verdicts("a/**/b", "-a/b -a/x/y/b -a/x/b/c +b +a/xb +x/a/b");
    assert_verdicts("a/**", "+a -a/b -a/b/c");
    assert_verdicts("**/a/b", "-a/a/b -x/a/y/a/b +a/x/b");
}

TEST(the_last_matching_line_decides)
{
    assert_verdicts("*.md\n!README.md", "-a.md +README.md +docs/a.md");
    assert_verdicts("*.md\n!README*.md\nREADME-secret.md", "-a.md +README-x.md -README-secret.md");
    assert_verdicts("*.md\nREADME-secret.md\n!README*.md", "-a.md +README-x.md +README-secret.md");
    assert_verdicts("*\n! src/keep", "-a -.hidden -src -src/other +src/keep +src/keep/file");
}

TEST(patterns_are_cleaned_and_count_from_the_root)
{
    FOR_EACH_TEXT (file, LIST("/foo/bar/", "/foo/bar", "foo/bar/", " ./foo//x/../bar\t"))
        assert_verdicts(file, "+foo -foo/bar -foo/bar/baz +foo/barn +x/foo/bar");
    assert_verdicts(".\n/\n\n!\n..\n../a", "+a +b");
}

TEST(a_comment_starts_only_in_the_first_column)
{
    assert_verdicts("#a\n #b#\nc # d", "+#a -#b# +c");
}

TEST(patterns_have_classes_and_escapes)
{
    assert_verdicts("[a-c]1\n[^a-c]2\n\\*3\n\\!4\n./!5", "-b1 +d1 +b2 -d2 -*3 +a3 -!4 -!5");
}

TEST(many_double_stars_take_no_time)
{
    const char *path = fmt("%sc", repeated("a/", 200));

    assert_false(ignore_matches(ignore_parse(fmt("%sb", repeated("**/a/", 50))), path));
    assert_true(ignore_matches(ignore_parse(fmt("%sc", repeated("**/a/", 50))), path));
}
