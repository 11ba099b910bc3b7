/* Reads git's configuration by running the host's git, which resolves includes and conditions. */
#include "project/planning.h"

/* `options` ends in "config" and the options that choose what to read. */
struct list git_config_argv(struct list options)
{
    struct list argv = git_argv((struct git_target){.as_user = true}, options);

    list_extend(&argv, LIST("--list", "--show-scope", "--show-origin", "-z"));
    return argv;
}

/* If git is not installed, the config is empty and that is no error. */
int git_config_read(struct list options, struct git_config *config, struct err *err)
{
    struct list argv = git_config_argv(options);
    struct buf output = {0};

    *config = (struct git_config){0};
    int status = process_query(argv, &output, err);
    if ((status > 0 && status != 127) || output.len > FILE_SIZE_LIMIT) {
        struct list words = {0};

        FOR_EACH_TEXT (word, argv)
            list_add(&words, shell_quoted(word));
        err_set(err, "git cannot read its configuration, so dbox cannot tell what to protect");
        return with_hint(err, "see what `%s` says", list_join(words, " "));
    }
    /* Each record is "SCOPE\0file:PATH\0KEY\nVALUE\0". A key without a value is true. */
    struct list fields = records_of(output);
    for (size_t i = 0; i + 2 < fields.len; i += 3) {
        const char *origin = fields.at[i + 1];
        char *value = fmt("%s", fields.at[i + 2]);

        list_add(&config->scopes, fields.at[i]);
        list_add(&config->files, starts_with(origin, "file:") ? origin + strlen("file:") : "");
        list_add(&config->keys, strsep(&value, "\n"));
        list_add(&config->values, value ? value : "true");
    }
    return 0;
}

/* Reads one file and those that it includes. A missing file is empty. */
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
    list_extend(&config->scopes, more->scopes);
    list_extend(&config->files, more->files);
    list_extend(&config->keys, more->keys);
    list_extend(&config->values, more->values);
}

/* Returns the last value of `key`, which must be in lower case, or NULL. */
const char *git_config_value(const struct git_config *config, const char *key)
{
    for (size_t i = config->keys.len; i-- > 0;)
        if (streq(config->keys.at[i], key))
            return config->values.at[i];
    return NULL;
}

static void add_quoted(struct buf *line, const char *text)
{
    buf_str(line, "\"");
    for (; *text; text++) {
        buf_str(line, strchr("\"\\\n", *text) ? "\\" : "");
        buf_add(line, *text == '\n' ? "n" : text, 1);
    }
    buf_str(line, "\"");
}

/* A zero byte in a subsection cuts a key short, so git can list one that it could not read back. */
static bool is_variable_name(const char *name)
{
    return isalpha((unsigned char)*name) && text_is_made_of(name, "-");
}

/* Returns text that sets SECTION[.SUBSECTION].NAME when it is appended to a config file. */
const char *git_config_line(const char *key, const char *value)
{
    const char *first = key + strcspn(key, "."), *last = *first ? strrchr(key, '.') : first;
    struct buf line = {0};

    if (!*first || !is_variable_name(last + 1))
        return "";
    buf_fmt(&line, "[%.*s", (int)(first - key), key);
    if (last != first) {
        buf_str(&line, " ");
        add_quoted(&line, text_copy(first + 1, (size_t)(last - first - 1)));
    }
    buf_fmt(&line, "]\n\t%s = ", last + 1);
    add_quoted(&line, value);
    buf_str(&line, "\n");
    return line.data;
}

/* Returns a setting as "KEY\nVALUE", which this folder calls a pair. */
const char *git_config_pair(const struct git_config *config, size_t index)
{
    return fmt("%s\n%s", config->keys.at[index], config->values.at[index]);
}

/*
 * Returns a file's pairs, or none if git cannot read it. No include is followed, so this is safe on
 * a file that a run could write.
 */
struct list git_config_pairs_in(const char *file)
{
    struct list words = LIST("config", "--no-includes", "--file", file, "--list", "-z");
    struct list pairs = {0};

    FOR_EACH_TEXT (pair, path_is_file(file)
                             ? records_of(git_query((struct git_target){.dir = "/"}, words, ""))
                             : (struct list){0})
        list_add(&pairs, strchr(pair, '\n') ? pair : fmt("%s\ntrue", pair));
    return pairs;
}

const char *git_pair_key(const char *pair)
{
    return text_before(pair, "\n");
}

const char *git_pair_value(const char *pair)
{
    return pair + strcspn(pair, "\n") + 1;
}

/* Runs `git config` with `words` on a file of dbox's own. Returns its status. */
int git_config_edit(const char *file, struct list words)
{
    struct list argv = git_argv((struct git_target){.dir = "/"}, LIST("config", "--file", file));

    list_extend(&argv, words);
    return process_query(argv, &(struct buf){0}, &(struct err){0});
}
