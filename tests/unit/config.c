/* The `config` file, and the variables of flat files. */
#include "unit.h"

static struct spec *config(const char *text)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    config_read_text(spec, text, "config");
    return spec;
}

static void assert_values(const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct spec *spec = config(fmt("DESCRIPTION=%s", cases[i][0]));

        assert_string_equal(problems_of(spec), "");
        assert_string_equal(spec_text(spec, S_DESCRIPTION), cases[i][1]);
    }
}

TEST(values_are_quoted_as_in_a_shell)
{
    static const char *const cases[][2] = {
        {"  two  words  # note", "two  words"},
        {"a#b", "a#b"},
        {"\" a # b; \"", " a # b; "},
        {"'$WORD \\ `x` \"'", "$WORD \\ `x` \""},
        {"\"\\\" \\\\ \\$ \\n '\"", "\" \\ $ \\n '"},
        {"a\\ \\#b\\;", "a #b;"},
        {"a'b'\"c\"=d", "abc=d"},
        {"Ann’s tool (new)", "Ann’s tool (new)"},
        {"\"“so”\u00a0\"", "“so”\u00a0"},
    };

    assert_values(cases, COUNT(cases));
}

TEST(variables_expand_once)
{
    static const char *const cases[][2] = {
        {"$WORD/${WORD}s", "word/words"},
        {"${UNSET:-a b}", "a b"},
        {"${EMPTY:-${UNSET:-\"$WORD\"}}", "word"},
        {"${WORD:-$UNSET}", "word"},
        {"a${EMPTY}b", "ab"},
        {"$ODD", "a:b #c $WORD 'd"},
        {"5$ $1", "5$ $1"},
    };

    assert_values(cases, COUNT(cases));
}

TEST(earlier_lines_go_before_the_hosts_variables)
{
    struct spec *spec = config("WORDS=no\nWORD=a\nWORD=${WORD}b\nDESCRIPTION=$WORD");

    assert_string_equal(spec_text(spec, S_DESCRIPTION), "ab");
}

TEST(a_list_means_the_same_however_it_is_spaced)
{
    FOR_EACH_TEXT (line, LIST("MASK=\".env b\"", "export\tMASK\t=\t.env\tb", "MASK=.env, b",
                              "\u00a0MASK\u00a0=\u00a0\".env\u00a0b\"\u00a0# caf\xe9",
                              "MASK=\".env\u200b b\"", "MASK=.env\nMASK=b")) {
        assert_string_equal(problems_of(config(line)), "");
        assert_string_equal(shown(spec_keys(config(line), S_MASK)), ".env|b");
    }
}

TEST(an_empty_value_clears_a_set_and_maps_take_pairs)
{
    struct spec *spec = config("PROTECT= # none\nULIMITS=\"nofile=1:2 core=0\"");

    assert_int_equal(spec_keys(spec, S_PROTECT).len, 0);
    assert_int_equal(spec_entry(spec, S_ULIMITS, "nofile")->value->hard, 2);
}

TEST(a_bad_config_line_names_its_cause)
{
    static const char *const cases[][2] = {
        {"IMAGE", "not KEY=VALUE"},
        {"IMAGE: x", "not KEY=VALUE"},
        {"IMAGE='x", "never closed"},
        {"IMAGE=$(id)", "never run"},
        {"IMAGE=${WORD:-`id`}", "never run"},
        {"IMAGE=$UNSET", "UNSET is not set"},
        {"IMAGE=${WORD%d}", "only ${NAME}"},
        {"IMAGE=${WORD:-x", "only ${NAME}"},
        {"ULIMITS=nofile", "not NAME=VALUE"},
        {"MASK=“.env b”", "curly quote"},
        {"MASK=.env ‘b’", "curly quote"},
        {"MASK=\".env”", "curly quote"},
        {"MASK=(.env b)", "no brackets"},
        {"MASK = { \".env\" }", "no brackets"},
        {"MASK=[\".env\"]", "no brackets"},
        {"MASK=.env;b", "a ; does not"},
        {"DESCRIPTION=caf\xe9", "save the file as UTF-8"},
        {"IMAGE\xa0=x", "save the file as UTF-8"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct spec *spec = config(fmt("# note\n%s\nPIDS=7", cases[i][0]));

        assert_holds(problems_of(spec), "2: error: ");
        assert_holds(problems_of(spec), cases[i][1]);
        assert_int_equal(spec_number(spec, S_PIDS), 7);
    }
}

TEST(an_unknown_key_warns_with_the_near_one)
{
    assert_string_equal(problems_of(config("memory=1g")),
                        "1: warning: unknown key memory is ignored (did you mean 'MEMORY'?)\n");
}
