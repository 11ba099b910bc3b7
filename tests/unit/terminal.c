/* A terminal's modes, and the keys that it sends. */
#include "term/term.h"
#include "unit.h"

#include <string.h>

/* Feeds the output whole and byte by byte, which must come to the same. */
static const char *undo_of(const char *output)
{
    struct screen whole = {0}, in_bytes = {0};

    screen_feed(&whole, output, strlen(output));
    for (const char *c = output; *c; c++)
        screen_feed(&in_bytes, c, 1);
    assert_string_equal(screen_undo(&whole), screen_undo(&in_bytes));

    const char *undo = screen_undo(&whole);
    screen_feed(&whole, undo, strlen(undo));
    assert_string_equal(screen_undo(&whole), "");
    return undo;
}

TEST(screen_undoes_nothing_after_tidy_output)
{
    FOR_EACH_TEXT (output,
                   LIST("text", "\033[1;31ma\033[m", "\033[1m\033[38;2;1;4;7ma\033[39m\033[22m",
                        "\033[4:3m\033[58:5:1ma\033[4:0;59m", "\033[?25l\033[?12l\033[?25h",
                        "\033[?1049h\033[31m\033[?1049l", "\033[>1u\033[<u\033[?u\033[u",
                        "\033[>4;2m\033[>4;m", "\033[6 q\033[2 q", "\033[2;9r\033[r", "\033[?1001r",
                        "\033]8;;http://a\033\\a\033]8;;\a", "\033(0q\033(B",
                        "\033[?1049h\033[>1u\033c", "\033]0;[?25l\a"))
        assert_string_equal(undo_of(output), "");
}

TEST(screen_undoes_what_is_left_on)
{
    assert_string_equal(undo_of("\033[?25;7l\033[?1000;1006h"),
                        "\033[?7h\033[?25h\033[?1000l\033[?1006l");
    assert_string_equal(undo_of("\033[1;38;5;0m\033[39m"), "\033[0m");
    assert_string_equal(undo_of("\033[?47h\033=\033[5 q"), "\033[?47l\033>\033[0 q");
    assert_string_equal(undo_of("\033[2;9r"), "\0337\033[r\0338");
    assert_string_equal(undo_of("\033]8;id=1;http://a\a"), "\033]8;;\033\\");
}

TEST(screen_pops_key_flags_on_the_screen_that_has_them)
{
    assert_string_equal(undo_of("\033[>1u\033[?1049h\033[>1u\033[>3u"),
                        "\033[<2u\033[?1049l\033[<1u");
    assert_string_equal(undo_of("\033[?1049h\033[>1u\033[?1049l"),
                        "\033[?1049h\033[<1u\033[?1049l");
    assert_string_equal(undo_of("\033[=5u"), "\033[=0u");
}

TEST(screen_ends_a_sequence_that_was_cut_off)
{
    assert_string_equal(undo_of("\033[3"), "\030");
    assert_string_equal(undo_of("\033]8;;http://a"), "\030\033\\");
    assert_string_equal(undo_of("\033]52;c;YQ"), "\030\033\\");
    assert_string_equal(undo_of("\033]0;unfinished\033[?25l"), "\033[?25h");
    assert_string_equal(undo_of("\033P1000p%begin\r\n\033[1m\a"), "\r\n%exit\r\n\033\\");
    assert_string_equal(undo_of(fmt("\033]0;%2000s\033\\\033[%02000dm", "", 0)), "");
}

TEST(screen_redo_gives_the_same_modes)
{
    const char *output = "\033[=1u\033[>5u\033[?1049h\033[>1u\033[=2;2u\033[?25l\033[>4;2m\033=";
    struct screen screen = {0};

    screen_feed(&screen, output, strlen(output));
    assert_string_equal(screen_redo(&screen),
                        "\033[=1u\033[>5u\033[?1049h\033[>3u\033[?25l\033[>4;2m\033=");
}

TEST(key_is_recognised_in_each_encoding)
{
    FOR_EACH_TEXT (key,
                   LIST("\026", "\033[118;5u", "\033[118;5:1u", "\033[118;69u", "\033[118;133u",
                        "\033[118;197:1u", "\033[1084::118;5u", "\033[27;5;118~", "\033[27;5;86~"))
        assert_int_equal(key_length(fmt("%sx", key), strlen(key) + 1, 026), strlen(key));
    FOR_EACH_TEXT (key, LIST("v", "\033", "\033[118u", "\033[118;5:3u", "\033[118;6u",
                             "\033[118;7u", "\033[118;5", "\033[118;5~", "\033[99999999999999;5u"))
        assert_int_equal(key_length(key, strlen(key), 026), 0);
    assert_int_equal(key_length("\033[54;6u", 7, '^' - '@'), 7);
}
