/*
 * Under `tmux -CC`, iTerm2 sends no keys, but lines of tmux commands. What is typed or pasted at
 * once is one line, such as `send -lt %0 ls; send -t %0 0xd`: letters and digits go as they are,
 * and all else as code points.
 */
#include "bridge/broker.h"

static void add_utf8(struct buf *keys, unsigned long point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    buf_add(keys, &(char){(char)(leads[more] | point >> 6 * more)}, 1);
    while (more-- > 0)
        buf_add(keys, &(char){(char)(0x80 | (point >> 6 * more & 0x3f))}, 1);
}

static bool read_command(struct list words, struct sent_keys *sent)
{
    if (words.len < 4 || !list_has(LIST("send", "send-keys"), words.at[0]) ||
        !list_has(LIST("-t", "-lt"), words.at[1]))
        return false;

    const char *pane = words.at[2] + (words.at[2][0] == '"');
    if (pane[0] != '%')
        return false;
    sent->pane = (int)strtol(pane + 1, NULL, 10);
    sent->commands++;
    FOR_EACH_TEXT (word, list_of(words.at + 3)) {
        if (streq(words.at[1], "-lt"))
            buf_str(&sent->keys, word);
        else if (starts_with(word, "0x"))
            add_utf8(&sent->keys, strtoul(word, NULL, 16));
        else
            return false;
    }
    return true;
}

/* Returns whether the line does nothing but send keys. */
bool sendkeys_read(const char *line, struct sent_keys *sent)
{
    *sent = (struct sent_keys){0};
    FOR_EACH_TEXT (command, list_split(line, ";"))
        if (!read_command(list_split(command, " "), sent))
            return false;
    return sent->keys.len > 0;
}

/*
 * Adds a line that sends the ASCII `keys` in place of those that were read. It has as many commands
 * as the original, since iTerm2 pairs tmux's answers with its commands by counting them.
 */
void sendkeys_write(const struct sent_keys *sent, const char *keys, struct buf *line)
{
    buf_fmt(line, "send -t %%%d", sent->pane);
    for (; *keys; keys++)
        buf_fmt(line, " 0x%x", *keys);
    for (int i = 1; i < sent->commands; i++)
        buf_fmt(line, "; send -lt %%%d ''", sent->pane);
    buf_str(line, "\r");
}
