/* --link: a tool's name on the PATH, so that editors and scripts that run it get the box. */
#include "cli/cli.h"

/* True if dbox was called through a link that --link made. */
bool link_names_tool(const struct host *host, const char *program)
{
    const char *name = path_name(program);
    struct tool tool;

    if (streq(name, "d") || streq(name, "dbox"))
        return false;
    /* An ambiguous name also counts as a tool; its error is reported later. */
    return catalog_find(host, name, &tool, &(struct err){0}) == 0 || tool.name;
}

/*
 * An editor that takes the link for a wrapper passes the path of its own copy of the agent first.
 * For a tool of the user's, such as `file`, that would be an ordinary argument.
 */
static bool is_editors_copy(const struct host *host, const char *word, const char *argument)
{
    struct tool tool;

    return argument[0] == '/' && catalog_find(host, word, &tool, &(struct err){0}) == 0 &&
           tool.shipped_dir && streq(path_name(argument), tool.name) && path_is_file(argument) &&
           access(argument, X_OK) == 0;
}

/* The command line of `d` that a call through a link stands for. */
struct list link_words(const struct host *host, const char *program, struct list args)
{
    const char *word = path_name(program);
    struct list words = LIST("--", word);

    if (args.len > 0 && is_editors_copy(host, word, args.at[0]))
        args = list_of(args.at + 1);
    list_extend(&words, args);
    return words;
}

/* Finds a program as the shell does. Symlinks stay, since upgrades move their targets. */
const char *find_on_path(const struct host *host, const char *name)
{
    const char *here = host->cwd ? host->cwd : "/", *path = env_value("PATH");

    if (strchr(name, '/'))
        return path_absolute(here, name);
    FOR_EACH_TEXT (dir, list_split(path, ":"))
        if (path_is_file(path_join(dir, name)) && access(path_join(dir, name), X_OK) == 0)
            return path_absolute(here, path_join(dir, name));
    return NULL;
}

int verb_link(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    const char *own = find_on_path(host, command->program), *word = command->word;
    struct tool tool;

    if (catalog_find(host, word, &tool, err) < 0 ||
        profile_ensure(host, &tool, command->modifiers & M_YES, err) < 0)
        return -1;
    if (!link_names_tool(host, word))
        return fail(err, "a link named %s would run dbox itself", word);
    own = own ? own : process_executable();

    const char *link = path_join(path_parent(own), word);
    if (symlink(path_name(own), link) < 0 &&
        (errno != EEXIST || !streq(path_real(link), path_real(own)))) {
        err_set_errno(err, "cannot create %s", link);
        return with_hint(err, "%s",
                         path_exists(link) ? "dbox replaces no file; move that one away first"
                                           : "install dbox in a folder of your own");
    }
    note("%s now runs `d %s`; remove it to undo that", path_short(link), word);
    const char *first = find_on_path(host, word);
    if (first && !streq(path_real(first), path_real(own)))
        warn("%s comes first on your PATH", path_short(first));
    return 0;
}
