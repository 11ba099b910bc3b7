/* Reads git's configuration by running the host's git, which resolves includes and conditions. */
#include "project/planning.h"

/* `options` ends in "config" and what to read. */
struct list git_config_argv(struct list options)
{
    struct list argv = LIST("git");

    list_extend(&argv, options);
    list_extend(&argv, LIST("--list", "--show-origin", "-z"));
    return argv;
}

/* Without git there is nothing to read. */
int git_config_read(struct list options, struct git_config *config, struct err *err)
{
    struct list argv = git_config_argv(options);
    struct buf output = {0};

    *config = (struct git_config){0};
    int status = process_query(argv, &output, err);
    if ((status > 0 && status != 127) || output.len > FILE_SIZE_LIMIT) {
        err_set(err, "git cannot read its configuration, so dbox cannot tell what to protect");
        return with_hint(err, "see what `%s` says", list_join(argv, " "));
    }
    /* Each record is "file:PATH\0key\nvalue\0". */
    for (size_t at = 0; at < output.len;) {
        const char *origin = output.data + at;
        if ((at += strlen(origin) + 1) >= output.len)
            break;
        char *value = output.data + at;
        at += strlen(value) + 1;
        list_add(&config->files, starts_with(origin, "file:") ? origin + strlen("file:") : "");
        list_add(&config->keys, strsep(&value, "\n"));
        list_add(&config->values, value ? value : "");
    }
    return 0;
}

/* One file and what it includes; a missing one is empty. */
int git_config_read_file(const char *file, struct git_config *config, struct err *err)
{
    *config = (struct git_config){0};
    return path_is_file(file)
               ? git_config_read(LIST("-C", "/", "config", "--includes", "--file", file), config,
                                 err)
               : 0;
}

void git_config_extend(struct git_config *config, const struct git_config *more)
{
    list_extend(&config->files, more->files);
    list_extend(&config->keys, more->keys);
    list_extend(&config->values, more->values);
}

/* `key` in lower case. */
const char *git_config_value(const struct git_config *config, const char *key)
{
    for (size_t i = config->keys.len; i-- > 0;)
        if (streq(config->keys.at[i], key))
            return config->values.at[i];
    return NULL;
}

/* Text that sets one key when appended to a config file. */
const char *git_config_line(const char *section, const char *key, const char *value)
{
    struct buf line = {0};

    buf_fmt(&line, "\n[%s]\n\t%s = \"", section, key);
    for (; *value; value++) {
        buf_str(&line, strchr("\"\\\n", *value) ? "\\" : "");
        buf_add(&line, *value == '\n' ? "n" : value, 1);
    }
    buf_str(&line, "\"\n");
    return line.data;
}

/* The user's global files, and their identity. Included files stay out: they often hold tokens. */
const char *git_config_for_container(const struct host *host, const struct git_config *config)
{
    const char *xdg = env_value("XDG_CONFIG_HOME"), *chosen = env_value("GIT_CONFIG_GLOBAL");
    struct list files = LIST(path_join(xdg ? xdg : path_join(host->home, ".config"), "git/config"),
                             path_join(host->home, ".gitconfig"));
    struct buf text = {0};
    struct err absent;

    FOR_EACH_TEXT (file, chosen ? LIST(chosen) : files) {
        const char *contents;
        if (file_read_text(file, &contents, &absent) == 0)
            buf_fmt(&text, "%s\n", contents);
    }
    FOR_EACH_TEXT (key, LIST("name", "email")) {
        const char *value = git_config_value(config, fmt("user.%s", key));
        if (value)
            buf_str(&text, git_config_line("user", key, value));
    }
    return buf_text(&text);
}
