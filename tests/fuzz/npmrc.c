/*
 * The user's .npmrc, which is read like pip.conf. Only whole lines of it reach a run, none with a
 * login, and no address where there is no network. CRLF and a byte order mark change nothing.
 */
#include "fuzz.h"
#include "run/run.h"

static const char *carried(const char *text, const char *network)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    spec->host.home = folder_fresh();
    spec_set_text(spec, S_NETWORK, "", network, (struct origin){0}, &(struct err){0});
    folder_put(spec->host.home, ".npmrc", text, strlen(text));

    struct view view = view_unguarded(spec);
    return inherit_npmrc(&view);
}

void check_input(const char *data, size_t len)
{
    const char *text = saved_text(data, len);

    /* A second reading would take away a second mark, or a return that the first has left. */
    if (!text || strpbrk(text, "\r\xef\xfe\xff"))
        return;

    struct list lines = list_lines(text);
    const char *kept = carried(text, "internet");
    FOR_EACH_TEXT (line, list_lines(kept))
        assert(list_has(lines, line) && !strstr(line, "_auth") && !holds_credential(line));
    assert(!strstr(carried(text, "none"), "://"));
    if (lines.len > 0)
        assert(
            streq(kept, carried(fmt("\xef\xbb\xbf%s\r\n", list_join(lines, "\r\n")), "internet")));
}
