/* The text of `dbox-event prompt`: what is stored is a part of one line, short and in UTF-8. */
#include "run/events.c" /* for its reader, which is otherwise reached only in a session */

#include "fuzz.h"

void check_input(const char *data, size_t len)
{
    const char *text = text_copy(data, len), *line = first_line(text);

    assert(strstr(text, line) && !strpbrk(line, "\r\n"));
    assert(strlen(line) <= PROMPT_LIMIT && text_is_utf8(line));
    /* Only what is blank or broken is dropped. */
    assert(*line || !text_is_utf8(text) || !*text || isspace((unsigned char)*text));
}
