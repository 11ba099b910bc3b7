/*
 * A line of the sidecar's log, in which a run chooses the host. The user is told to paste its entry
 * into a shell, so that must be one host for --allow-host, and no flag, pattern or command.
 */
#include "network/refusals.c" /* for its reader, which otherwise only prints */

#include "fuzz.h"

void check_input(const char *data, size_t len)
{
    FOR_EACH_TEXT (network, LIST("restricted", "internet")) {
        struct spec *spec = sample_spec(MODE_COMMAND);
        struct refusals all = {0};
        struct err err;

        assert(spec_set_text(spec, S_NETWORK, "", network, (struct origin){0}, &err) == 0);
        struct refusal refusal = read_line(spec, text_copy(data, len));
        if (!add(&all, refusal))
            continue;
        assert(streq(refusal.shown, text_printable(refusal.shown)));
        assert(parse_host_or_registry(&(struct value){.text = refusal.entry}, &err) == 0);
        assert(*refusal.entry != '-' && text_is_made_of(refusal.entry, ".:_-[]"));
        assert(!strchr(refusal.entry, '[') || *all.entries.at[0] == '\'');
    }
}
