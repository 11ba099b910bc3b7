/* Gives the runner what a process inherits on the host: a PATH, defaults, config files, limits. */
#include "inside/inside.h"

#include <elf.h>

static int machine_of(const char *program)
{
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr head = {0};

    if (fd >= 0) {
        (void)!read(fd, &head, sizeof(head));
        close(fd);
    }
    return head.e_machine;
}

/* Sets the variables that images/add-user recorded from a login shell of the image's own user. */
static void take_login_variables(void)
{
    struct buf variables = {0};

    variables.data = read_whole("/etc/dbox-login", &variables.len);
    FOR_EACH_TEXT (variable, records_of(variables))
        if (strchr(variable, '='))
            putenv((char *)variable);
}

/*
 * dbox's git wrapper comes before the image's git, unless the image is emulated and so cannot load
 * the wrapper's library.
 */
static void set_path(const char *more)
{
    const char *home = getenv("HOME"), *path = getenv("PATH");
    bool wraps_git = access("/sandbox/bin/git", X_OK) == 0 && program_find("git") &&
                     machine_of("/bin/sh") == machine_of("/sandbox/git.so");

    setenv("PATH",
           text("%s/.local/bin:%s%s%s", home ? home : "", more ? text("%s:", more) : "",
                wraps_git ? "/sandbox/bin:" : "", path ? path : "/usr/bin:/bin"),
           1);
}

static void drop_unmet_steps(struct exec_steps *steps)
{
    size_t kept = 0;

    FOR_EACH_ITEM (step, *steps) {
        bool is_met = true;

        FOR_EACH_TEXT (need, step->needs)
            is_met = is_met && program_find(need);
        if (is_met)
            steps->at[kept++] = *step;
    }
    steps->len = kept;
}

/* Returns NULL for a file that is to stay as it is. */
static FILE *begin_file(const char *path, bool replaces)
{
    struct stat info;

    if (!replaces && stat(path, &info) == 0 && info.st_size > 0)
        return NULL;
    make_parents(path);
    FILE *file = fopen(path, "we");
    if (!file)
        die(text("write %s", path));
    return file;
}

static void end_file(FILE *file)
{
    if (file && fclose(file) != 0)
        die("write a config file");
}

static void write_files(struct exec_steps steps)
{
    FILE *file = NULL;

    FOR_EACH_ITEM (step, steps) {
        if (step->kind == STEP_FILE || step->kind == STEP_NEW_FILE) {
            end_file(file);
            file = begin_file(step->text, step->kind == STEP_FILE);
        } else if (step->kind == STEP_TEXT && file) {
            fputs(step->text, file);
        }
    }
    end_file(file);
}

/* Sets a soft limit from "NAME NUMBER", but no higher than the container's hard limit. */
static void set_limit(const char *item)
{
    struct rlimit limit;

    for (const struct exec_limit *known = exec_limits; known->name; known++) {
        if (!starts_with(item, text("%s ", known->name)) || getrlimit(known->resource, &limit) < 0)
            continue;
        rlim_t wanted = strtoull(item + strlen(known->name), NULL, 10);
        limit.rlim_cur = MIN(wanted, limit.rlim_max);
        setrlimit(known->resource, &limit);
    }
}

/* Also drops the steps that need what the image lacks, so no later code has to test for that. */
void set_up(struct exec_setup *setup)
{
    take_login_variables();
    set_path(setup->path);
    drop_unmet_steps(&setup->variables);
    drop_unmet_steps(&setup->files);
    write_files(setup->files);
    FOR_EACH_ITEM (step, setup->variables) {
        if (step->kind == STEP_DEFAULT) {
            char *value = text("%s", step->text), *name = strsep(&value, "=");
            setenv(name, value, 0);
        }
    }
    if (setup->umask)
        umask((mode_t)strtoul(setup->umask, NULL, 8));
    FOR_EACH_TEXT (limit, setup->limits)
        set_limit(limit);
}
