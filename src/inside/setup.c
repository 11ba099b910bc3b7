/* Gives the runner what a process inherits on the host: a PATH, defaults, config files, limits. */
#include "inside/inside.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* What images/add-user saw in a login shell of the image's own user. */
static void take_login_variables(void)
{
    struct errand variables = {0};

    variables.bytes = read_whole("/etc/dbox-login", &variables.len);
    for (size_t at = 0; at < variables.len; at += strlen(variables.bytes + at) + 1)
        if (strchr(variables.bytes + at, '='))
            putenv(variables.bytes + at);
}

/* dbox's git stands before the image's. The library that it loads is of no use under emulation. */
static void set_path(const struct errand *errand)
{
    const char *home = getenv("HOME"), *path = getenv("PATH");
    bool wraps_git = access("/sandbox/bin/git", X_OK) == 0 && program_find("git") &&
                     machine_of("/bin/sh") == machine_of("/sandbox/git.so");

    const char *more = errand_find(errand, ITEM_PATH);

    setenv("PATH",
           text("%s/.local/bin:%s%s%s", home ? home : "", more ? text("%s:", more) : "",
                wraps_git ? "/sandbox/bin:" : "", path ? path : "/usr/bin:/bin"),
           1);
}

/* Turns each item whose condition fails into one more condition, which nothing else reads. */
static void apply_conditions(const struct errand *errand)
{
    bool holds = true;

    FOR_EACH_ITEM (item, errand) {
        if (*item == ITEM_IF_FOUND) {
            holds = holds && program_find(item + 1);
            continue;
        }
        if (!holds)
            errand->bytes[item - errand->bytes] = ITEM_IF_FOUND;
        holds = true;
    }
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

static void write_files(const struct errand *errand)
{
    FILE *file = NULL;

    FOR_EACH_ITEM (item, errand) {
        if (*item == ITEM_FILE || *item == ITEM_NEW_FILE) {
            end_file(file);
            file = begin_file(item + 1, *item == ITEM_FILE);
        } else if (*item == ITEM_TEXT && file) {
            fputs(item + 1, file);
        }
    }
    end_file(file);
}

/* A limit above the container's hard one is as near as it can be. */
static void set_limit(const char *item)
{
    static const struct {
        const char *name;
        int resource;
    } limits[] = {{"core ", RLIMIT_CORE},
                  {"cpu ", RLIMIT_CPU},
                  {"fsize ", RLIMIT_FSIZE},
                  {"nofile ", RLIMIT_NOFILE},
                  {"stack ", RLIMIT_STACK}};
    struct rlimit limit;

    for (size_t i = 0; i < COUNT(limits); i++) {
        size_t len = strlen(limits[i].name);

        if (strncmp(item, limits[i].name, len) != 0 || getrlimit(limits[i].resource, &limit) < 0)
            continue;
        rlim_t wanted = strtoull(item + len, NULL, 10);
        limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
        setrlimit(limits[i].resource, &limit);
    }
}

void set_up(const struct errand *errand)
{
    take_login_variables();
    set_path(errand);
    apply_conditions(errand);
    write_files(errand);
    FOR_EACH_ITEM (item, errand) {
        if (*item == ITEM_DEFAULT) {
            char *value = text("%s", item + 1), *name = strsep(&value, "=");
            setenv(name, value, 0);
        } else if (*item == ITEM_UMASK) {
            umask((mode_t)strtoul(item + 1, NULL, 8));
        } else if (*item == ITEM_LIMIT) {
            set_limit(item + 1);
        }
    }
}
