/* The limits on flat files, and growth below them. Memory is counted, so nothing here is timed. */
#include "unit.h"

typedef void (*reader)(struct spec *spec, const char *text, const char *file);

/* Each line is the start and its own number. */
static const char *numbered(const char *start, size_t lines)
{
    struct buf text = {0};

    for (size_t i = 0; i < lines; i++)
        buf_fmt(&text, "%s%zu\n", start, i);
    return buf_text(&text);
}

static const char *checked(reader read, const char *text)
{
    struct spec *spec = sample_spec(MODE_COMMAND);
    struct err err;

    spec_set(spec, S_COMMAND, "", &(struct value){.argv = LIST("true")}, (struct origin){0}, &err);
    read(spec, text, "file");
    spec_check(spec, true);
    return problems_of(spec);
}

TEST(lines_and_mounts_pass_up_to_their_limits_and_no_further)
{
    assert_string_equal(checked(config_read_text, numbered("#", LINE_LIMIT)), "");
    assert_string_equal(checked(config_read_text, numbered("#", LINE_LIMIT + 1)),
                        "10001: error: past the limit of 10000 lines ()\n");
    assert_string_equal(checked(mappings_read_text, numbered("d:a:/m", MOUNT_LIMIT)), "");
    assert_string_equal(checked(mappings_read_text, numbered("d:a:/m", MOUNT_LIMIT + 1)),
                        "1001: error: past the limit of 1000 mounts ()\n");
}

TEST(a_small_config_cannot_grow_without_bound)
{
    const char *doubled =
        fmt("DESCRIPTION=a\n%s", repeated("DESCRIPTION=$DESCRIPTION$DESCRIPTION\n", 16));
    const char *const cases[][2] = {
        {fmt("%sX=$DESCRIPTION$DESCRIPTION", doubled), "18: error: the value grows past"},
        {fmt("%s%s", doubled, repeated("X=$DESCRIPTION\n", 200)), "8 MiB"},
        {fmt("MASK=%s", repeated("a ", ENTRY_LIMIT)), "limit of 50000 values"},
        {fmt("X=%sa%s", repeated("${X:-", 10), repeated("}", 10)), "nested past the limit"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_holds(checked(config_read_text, cases[i][0]), cases[i][1]);
}

TEST(a_file_of_nothing_but_errors_reports_the_first_few)
{
    assert_int_equal(list_lines(checked(mappings_read_text, numbered("x", LINE_LIMIT))).len,
                     PROBLEM_LIMIT);
}

static size_t memory_for(reader read, const char *text)
{
    size_t before = arena_spent();

    assert_string_equal(checked(read, text), "");
    return arena_spent() - before;
}

/* Eleven, since a buffer doubles and a longer file has longer numbers. */
static void assert_linear(reader read, const char *usual, const char *tenfold)
{
    assert_true(memory_for(read, tenfold) <= 11 * memory_for(read, usual));
}

TEST(ten_times_the_input_takes_ten_times_the_memory)
{
    assert_linear(mappings_read_text, numbered("d:a:/m", 100), numbered("d:a:/m", 1000));
    assert_linear(config_read_text, numbered("MASK=a", 100), numbered("MASK=a", 1000));
    assert_linear(env_file_check, numbered("A=", 100), numbered("A=", 1000));
    assert_linear(mappings_read_text, fmt("d:%s:/m", repeated("a/", 40)),
                  fmt("d:%s:/m", repeated("a/", 400)));
}
