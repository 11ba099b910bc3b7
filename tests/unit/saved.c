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
                              "alias ll='ls -l'", "echo === a ===", "A=a\\ #b\\\nkey=value"))
        assert_string_equal(env_problems(text), "");
}

TEST(value_that_the_shell_would_cut_is_an_error)
{
    static const char *const cases[][2] = {
        {"KEY=a&hush", "&"},
        {"KEY=a&&hush", "&"},
        {"KEY='a'&hush", "&"},
        {"KEY=a & hush", "&"},
        {"KEY=a;hush", ";"},
        {"KEY=Server=a;Pwd=hush", ";"},
        {"KEY=a=1; b=hush", ";"},
        {"KEY=a|hush", "|"},
        {"KEY=a||hush", "|"},
        {"KEY=<hush>", "<"},
        {"KEY=a>hush", ">"},
        {"KEY=a(hush)", "("},
        {"KEY=hush)", ")"},
        {"KEY=a[&hush", "&"},
        {"KEY=a hush", "space"},
        {"KEY=$A hush", "space"},
        {"KEY=-a -Db=hush", "space"},
        {"KEY=host=a password=hush", "space"},
        {"export KEY=a hush", "space"},
        {"B=1 KEY=a&hush", "&"},
        {"[ -d a ] && KEY+=a&hush", "&"},
        {"if a; then declare -x KEY=a&hush; fi", "&"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *problems = env_problems(fmt("%s\n", cases[i][0]));

        assert_holds(problems, fmt("1: error: a bare %s ends the value of KEY", cases[i][1]));
        assert_null(strstr(problems, "hush"));
    }
    assert_holds(env_problems("KEY=it's\nB=that's\n"), "1: error: a bare ' in the value of KEY");
}

TEST(check_of_an_env_file_goes_on_after_what_spans_lines)
{
    FOR_EACH_TEXT (text, LIST("A='a\nb c\n'", "A=\"(\n$(a \")\")\n\"", "cat <<-'E'\nB=a&b\n\tE",
                              "A=(a # it's\nB=b c\n)", "A=a\\\nb\\\nc", "f() {\n  A=1\n}",
                              "A=$(\nB=a b\n)", "case $A in\na=b|c=*) B=1;;\nesac"))
        assert_string_equal(text_before(env_problems(fmt("%s\nKEY=a&b\n", text)), "&"),
                            text_before(env_problems("\n\n\nKEY=a&b\n"), "&"));
}

TEST(shell_that_is_meant_after_a_value_is_left_alone)
{
    FOR_EACH_TEXT (text, LIST("A=1; export A", "A=1;", "A=1 B=2", "a=1 b=2", "A=1 && B=2",
                              "A=$(a | b) || A=c", "A=$(a)||exit", "A=$(a) 2>/dev/null",
                              "A='a&b;c d'", "A=a\\&b\\ c", "A=${B:-a b&c}", "A=\"${B:-it's}\" B=1",
                              "A=$'it\\'s a'", "A=`a b`", "A=$((1 << 2))", "A=a#b", "A=1 # a&b",
                              "A=1 \\\n B=2", "IFS=: read a b", "LC_ALL='C' sort a", "(A=1)",
                              "a --b=c d&", "env A=1 a", "f() { local a=1 b; }", "A=a'b c'",
                              "for ((i=0;i<3;i++)); do A=$i; done", "A=$(a <<<b) B=$(<c)",
                              "A=$(case a in a) B=a b;; esac)", "alias a='b c'", "A=-Da=b B=1"))
        assert_string_equal(env_problems(text), "");
}
