/* Splits shell text into lines and words, as far as the check of an env file needs. */
#pragma once

#include "config/config.h"

#define BLANKS " \t"
#define OPERATORS ";&|<>()"

struct shell_reader {
    const char *at;
    const char *lookalike;  /* the line's first, outside quotes */
    struct list delimiters; /* of the here-documents that follow the line */
    int subshells, cases;   /* how many are open */
    int depth;              /* of quotes and substitutions */
    bool is_lost;           /* the rest cannot be split with certainty */
};
const char *shell_after_blanks(const char *at);
const char *shell_next_word(struct shell_reader *reader);
void shell_next_line(struct shell_reader *reader);
