/* Files as editors save them and people paste them. */
#include "unit.h"

static const char *as_read(const char *bytes, size_t len)
{
    struct buf buf = {0};
    const char *text;
    struct err err;

    buf_add(&buf, bytes, len);
    return text_from_saved(buf, &text, &err) < 0 ? err.message : text;
}

#define AS_READ(literal) as_read(literal, sizeof(literal) - 1)

TEST(every_kind_of_line_end_reads_as_one)
{
    assert_string_equal(AS_READ("\ufeffa\r\n\r\nb\r\n"), "a\n\nb\n");
    assert_string_equal(AS_READ("a\r\rb\r"), "a\n\nb\n");
    assert_string_equal(AS_READ("a\r\r\nb\nc\r"), "a\nb\nc");
    assert_string_equal(AS_READ(""), "");
}

TEST(other_bytes_of_a_script_stay)
{
    assert_string_equal(AS_READ("printf 'a\rb\xe9\ufeff'\n"), "printf 'a\rb\xe9\ufeff'\n");
}

TEST(utf16_is_named_with_or_without_its_mark)
{
    assert_holds(AS_READ("\xff\xfe"
                         "a\0"),
                 "UTF-16");
    assert_holds(AS_READ("\xfe\xff\x98\x79"), "UTF-16");
    assert_holds(AS_READ("a\0=\0"), "UTF-16");
}

TEST(typed_trim_takes_every_kind_of_space)
{
    assert_string_equal(typed_trim("\u00a0\t\u3000a\u00a0b\u200b \ufeff"), "a\u00a0b");
    assert_string_equal(typed_trim("“à”"), "“à”");
    assert_string_equal(typed_trim("\u00a0"), "");
}

static const char *env_problems(const char *text)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    env_file_check(spec, text, "env");
    return problems_of(spec);
}

TEST(slips_in_an_env_file_are_named_without_the_value)
{
    static const char *const cases[][2] = {
        {"KEY = hush", "error: a space beside = keeps KEY"},
        {"\texport KEY\t=hush", "error: a space beside = keeps KEY"},
        {"KEY= hush # note", "error: a space beside = keeps KEY"},
        {"KEY= \"hush hush\"", "error: a space beside = keeps KEY"},
        {"KEY: hush", "error: this does not set KEY"},
        {"set KEY=hush", "error: this does not set KEY"},
        {"KEY=hush\u00a0", "error: this line holds a non-breaking space"},
        {"\ufeffKEY=hush", "error: this line holds a byte order mark"},
        {"KEY=“hush”", "error: this line holds a curly quote"},
        {"KEY=hush\xe9", "warning: this line is not UTF-8"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *problems = env_problems(fmt("A=$(id -u) # it's\n%s\n", cases[i][0]));

        assert_holds(problems, fmt("2: %s", cases[i][1]));
        assert_null(strstr(problems, "hush"));
    }
}

TEST(sound_shell_in_an_env_file_is_left_alone)
{
    FOR_EACH_TEXT (text, LIST("A=\nB= # none\nC=\"a = b\"\nD='“\u00a0”' # “caf\xe9” = x", "set -a",
                              "IFS= read -r A < file", "A= ; B=1", "A= B=", "[ a = b ] && A=1",
                              "cat > f <<E\nkey = value\nE", "A=\"one\nkey = value\"",
                              "A='one\nkey: value'", "test \\\n a = b", "((\n a = 1\n))",
                              "[[\n a = b ]]", "A=\"$(echo \"\nkey = value\")\"", ": ${A:=1}",
                              "alias ll='ls -l'", "echo === a ===", "A=a\\ #b\\\nkey = value"))
        assert_string_equal(env_problems(text), "");
}
