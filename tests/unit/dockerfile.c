/* Where a Dockerfile's instructions begin and end. */
#include "image/dockerfile.h"
#include "unit.h"

/* Each instruction as KEYWORD:FIRST-LAST, with "<<" if it has a heredoc. */
static const char *outline(const char *text)
{
    struct list parts = {0};

    for (const struct instruction *at = dockerfile_parse(text).first; at; at = at->next)
        list_add(&parts, fmt("%s:%d-%d%s", at->keyword, at->line, at->last_line,
                             at->has_heredoc ? "<<" : ""));
    return list_join(parts, " ");
}

TEST(heredoc_bodies_are_no_instructions)
{
    assert_string_equal(outline("run <<A cat - <<'B c'\nFROM x\nA\n# y \\\nB c\nUSER z\n"),
                        "RUN:1-5<< USER:6-6");
    assert_string_equal(outline("COPY 3<<-A /a\n A\n\tA\nUSER z"), "COPY:1-3<< USER:4-4");
    assert_string_equal(outline("ONBUILD RUN cat << A \\\n >a\nFROM x\nA"), "RUN:1-4<<");
}

TEST(shifts_and_quoted_arrows_are_no_heredocs)
{
    assert_string_equal(outline("RUN echo $((1 << 2)) ' <<A ' <<<A\nA\nENV a <<A\nA"),
                        "RUN:1-1 A:2-2 ENV:3-3 A:4-4");
}

TEST(continuations_pass_comments_and_follow_the_escape_directive)
{
    assert_string_equal(outline("\nRUN a \\ \n# b\n\n c\nRUN d\\"), "RUN:2-5 RUN:6-6");
    assert_string_equal(outline("# escape=`\nRUN a `\n b\\\nRUN c"), "RUN:2-3 RUN:4-4");
}

TEST(syntax_counts_only_at_the_top)
{
    assert_string_equal(dockerfile_parse("#!/bin/x\n#escape=\\\n# Syntax = a:1 \n").syntax, "a:1");
    assert_null(dockerfile_parse("# About\n# syntax=a:1\n").syntax);
    assert_null(dockerfile_parse("\n# syntax=a:1\n").syntax);
}
