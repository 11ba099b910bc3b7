/* `mappings`: no line is lost, and what is accepted is fit to hand to an engine. */
#include "fuzz.h"

static void check_path(const char *path)
{
    assert(path[0] == '/' && streq(path, path_clean(path)) && text_is_utf8(path));
}

static void check_entries(const struct spec *spec)
{
    FOR_EACH_VALUE (mount, spec, S_MOUNTS) {
        const char *source = mount->value->text;

        check_path(mount->key);
        check_path(source);
        assert(!mount->value->is_project || streq(source, SAMPLE_CWD) ||
               streq(source, SAMPLE_REPO));
    }
    FOR_EACH_VALUE (port, spec, S_PORTS) {
        assert(port->value->number >= 1 && port->value->number <= 65535 && *port->value->address);
        assert(ends_with(port->key, "/tcp") || ends_with(port->key, "/udp"));
    }
}

static void note_lines(const struct spec *spec, bool *answered)
{
    FOR_EACH_ENTRY (entry, spec)
        answered[entry->origin.line] = true;
    for (const struct problem *problem = spec->problems; problem; problem = problem->next)
        answered[problem->err.origin.line] = true;
}

void check_input(const char *data, size_t len)
{
    const char *text = saved_text(data, len);

    if (!text)
        return;
    struct spec *command = read_flat(mappings_read_text, text, MODE_COMMAND);
    struct spec *service = read_flat(mappings_read_text, text, MODE_SERVICE);
    check_entries(command);
    check_entries(service);
    check_windows_twin(mappings_read_text, text, command);
    if (command->error_count >= PROBLEM_LIMIT || service->error_count >= PROBLEM_LIMIT)
        return;

    /* A line with a colon before any comment is, in one mode or the other, a value or an error. */
    struct list lines = list_lines(text);
    bool *answered = arena_alloc(lines.len + 1);
    note_lines(command, answered);
    note_lines(service, answered);
    for (size_t i = 0; i < lines.len; i++)
        assert(answered[i + 1] || lines.at[i][strcspn(lines.at[i], ":#")] != ':');
}
