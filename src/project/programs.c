/* Adapts settings that name a program of the host, which the image may lack or keep elsewhere. */
#include "project/planning.h"

struct word {
    const char *text; /* NULL if only a shell could tell what program it is */
    const char *rest;
};

static struct word first_word(const char *command)
{
    const char *start = command + strspn(command, " !");
    int quote = *start == '"' || *start == '\'' ? *start++ : 0;
    const char *end = quote ? strchr(start, quote) : start + strcspn(start, " |");

    if (!end)
        return (struct word){0};
    const char *text = text_copy(start, (size_t)(end - start));
    bool is_relative = strchr(text, '/') && *text != '/' && *text != '~';
    if (!*text || streq(text, ":") || strpbrk(text, "$`(){};=\\") || is_relative)
        return (struct word){0};
    return (struct word){text, end + (quote != 0)};
}

/* Adds a step that needs each program of the pipeline. A command with || has its own fallback. */
static void add_if_found(struct exec_steps *steps, enum exec_step_kind kind, const char *command,
                         const char *text)
{
    struct list needs = {0};

    FOR_EACH_TEXT (part, strstr(command, "||") ? (struct list){0} : list_split(command, "|")) {
        struct word program = first_word(part);

        if (!program.text)
            break;
        list_add(&needs, program.text);
        if (strpbrk(program.rest, "\"'"))
            break; /* the next | may be a quoted one */
    }
    exec_step_add_if(steps, needs, kind, text);
}

/* Drops the program's folder, as in /opt/homebrew/bin/gh, so that the container's PATH finds it. */
const char *command_by_name(const char *command)
{
    struct word word = first_word(command);

    if (!word.text || !strchr(word.text, '/') || strchr(path_name(word.text), ' '))
        return command;
    return fmt("%s%s%s", *command == '!' ? "!" : "", path_name(word.text), word.rest);
}

/* Adds spell(name, command) as a step that applies only if the image can run the command. */
void step_add_for_program(struct exec_steps *steps, enum exec_step_kind kind, const char *command,
                          const char *(*spell)(const char *name, const char *command),
                          const char *name)
{
    const char *by_name = command_by_name(command);

    if (by_name != command)
        add_if_found(steps, kind, by_name, spell(name, by_name));
    add_if_found(steps, kind, command, spell(name, command));
}
