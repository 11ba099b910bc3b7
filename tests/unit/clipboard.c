/* A tool can copy to the clipboard, and cannot ask for it. */
#include "term/term.h"
#include "unit.h"

#define TMUX(payload) "\033Ptmux;" payload "\033\\"
#define SCREEN(payload) "\033P" payload "\033\\"

static const char *filtered_at(const char *output, size_t cut)
{
    struct clipboard_filter filter = {0};
    char *out = arena_alloc(CLIPBOARD_ROOM(strlen(output)));
    size_t len = clipboard_filter(&filter, output, cut, out);

    out[len + clipboard_filter(&filter, output + cut, strlen(output) - cut, out + len)] = '\0';
    return out;
}

/* The result must not depend on where a read splits the output. */
static const char *filtered(const char *output)
{
    for (size_t cut = 1; cut < strlen(output); cut++)
        assert_string_equal(filtered_at(output, cut), filtered_at(output, 0));
    return filtered_at(output, 0);
}

TEST(clipboard_lets_copying_and_all_else_pass)
{
    FOR_EACH_TEXT (
        output,
        LIST("a]52;c;?", "\033[1m]52;c;?", "”52;c;? 😝5\n", "\033]52;c;YQ==\a", "\033]52;;YQ\033\\",
             "\033]52;c;\a", "\033]52;c;\033\\", "\033]52;c;!\a", "\033]0;why?\a", "\033]11;?\a",
             "\033]5;0;?\a", "\033]104\033\\", "\033]8;;\033\\]\n", "\033]P1ff0000",
             "\23552;c;YQ\a", "\033]5522;type=write\033\\",
             "\033]5522;type=wdata:mime=YQ==;YQ==\033\\", "\033]1337;Copy=:YQ==\a",
             TMUX("\033\033]52;c;YQ==\033\033\\"),
             TMUX("\033\033Ptmux;\033\033\033\033]52;c;YQ==\033\033\033\033\\\033\033\\"),
             SCREEN("\033]52;c;YW") SCREEN("Jj\a"), "\033P1000p%output %1 ]\n\\033]0;a\\007\n"))
        assert_string_equal(filtered(output), output);
}

TEST(clipboard_request_becomes_a_sequence_that_means_nothing)
{
    assert_string_equal(filtered("a\033]52;c;?\ab"), "a\033]65535;\ab");
    assert_string_equal(filtered("\033]52;;?\033\\"), "\033]65535;\033\\");
    assert_string_equal(filtered("\23552;c;?\234"), "\23565535;\234");
    assert_string_equal(filtered("\302\23552;c;?\302\234"), "\302\23565535;\302\234");
    assert_string_equal(filtered("\033]5522;type=read;Lg==\033\\"), "\033]65535;;Lg==\033\\");
    assert_string_equal(filtered(TMUX("\033\033]52;c;?\a")), TMUX("\033\033]65535;\a"));
    assert_string_equal(filtered("\033P1000p%output %1 \\033]52;c;?\\007\n"),
                        "\033P1000p%output %1 \\033]65535;\\007\n");
}

TEST(clipboard_request_is_found_in_any_disguise)
{
    FOR_EACH_TEXT (output,
                   LIST("\033]052;c;?\a", "\033]0000000052;c;?\a", "\033]4294967348;c;?\a",
                        "\033]+52;c;?\a", "\033]52;?\a", "\033\n]52;c;?\a", "\033]\n52;c;?\a",
                        "\033]5\n2;c;?\a", "\033]52;c;\n?\a", "\033]52;c; ?\a",
                        "\033]0;a\033]52;c;?\a", "\033[\033]52;cp01;?\a",
                        "\033]5522;id=1:type=read;Lg==\a", "\033]5522;type=write:type=read;Lg==\a",
                        "\033]5522;type=re\nad;Lg==\a", SCREEN("\033]") SCREEN("52;c;?\a"),
                        SCREEN("\033") SCREEN("]52;c;?\a"), SCREEN("\033]52;c;") SCREEN("?\a"),
                        TMUX("\033\033]5") TMUX("2;c;?\a"), TMUX("\033\033]5\0332;c;?\a"),
                        TMUX("\033\033\\\033\033]52;c;") TMUX("?\a")))
        assert_non_null(strstr(filtered(output), "65535;"));
    assert_non_null(strstr(filtered(fmt("\033]52;%0600d;?\a", 0)), "65535;"));
}

TEST(clipboard_request_cannot_be_completed_by_a_later_wrapping)
{
    assert_string_equal(filtered(TMUX("\033\033") TMUX("]52;c;?\a")),
                        TMUX("\033\033\033Y") TMUX("]52;c;?\a"));
    assert_string_equal(filtered(TMUX("\033\033]5522;type=write") TMUX(":type=read;Lg==\a")),
                        TMUX("\033\033]5522;type=write;") TMUX(":type=read;Lg==\a"));
}

TEST(clipboard_reply_loses_its_data_and_keys_stay)
{
    const char *typed = "a\033]52;c;YQ==\ab\033]5522;type=read:status=DATA;Yg==\033\\"
                        "\033]11;rgb:0/0/0\a52;c;d";
    struct clipboard_reply reply = {0};
    struct buf kept = {0};

    for (char *key = fmt("%s", typed); *key; key++)
        buf_add(&kept, key, clipboard_empty_replies(&reply, key, 1));
    assert_string_equal(buf_text(&kept), "a\033]52;c;\ab\033]5522;type=read:status=DATA;\033\\"
                                         "\033]11;rgb:0/0/0\a52;c;d");
}
