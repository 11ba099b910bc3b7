/* Starts a program as a shell would, and explains a failure in the user's terms. */
#include "inside/inside.h"

/* Variables that a shell replaces with values of its own, until they are unset. */
static const char *const shell_counters[] = {"RANDOM", "SRANDOM", "SECONDS", "LINENO", "BASHPID"};

/* Gives each NAME=VALUE before "--" its value back, and then runs the script in $0. */
static const char restoring_script[] =
    "while [ \"$1\" != -- ]; do unset \"${1%%=*}\"; export \"$1\"; shift; done; shift; . \"$0\"";

static bool is_program(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

/* Returns its path, or NULL. A name with a slash is a path already. */
const char *program_find(const char *name)
{
    const char *path = getenv("PATH");

    if (strchr(name, '/'))
        return access(name, F_OK) == 0 || errno == EACCES ? name : NULL;
    for (char *rest = text("%s", path ? path : "/usr/local/bin:/usr/bin:/bin"), *dir;
         (dir = strsep(&rest, ":"));) {
        const char *candidate = text("%s/%s", *dir ? dir : ".", name);
        if (is_program(candidate))
            return candidate;
    }
    return NULL;
}

/* Bash where the image has it, even if an env file has taken it off the PATH. */
const char *shell_find(void)
{
    const char *bash = program_find("bash");

    return bash ? bash : is_program("/bin/bash") ? "/bin/bash" : "/bin/sh";
}

/* Runs a file without a #! line through the shell. Returns only if that fails. */
static void exec_as_script(const char *path, char **argv)
{
    struct list counters = {0};

    for (size_t i = 0; i < COUNT(shell_counters); i++)
        if (getenv(shell_counters[i]))
            list_add(&counters, text("%s=%s", shell_counters[i], getenv(shell_counters[i])));
    struct list words = LIST(shell_find(), path);
    if (counters.len > 0) {
        words = LIST(shell_find(), "-c", restoring_script, path);
        list_extend(&words, counters);
        list_add(&words, "--");
    }
    list_extend(&words, list_of((const char *const *)argv + 1));
    execv(words.at[0], (char **)words.at);
}

/* The kernel gives the same error for a missing interpreter as for a missing file. */
static void explain_missing_interpreter(const char *path)
{
    const char *name = path_name(path);
    FILE *file = fopen(path, "re");
    char line[256] = "";

    if (file && fgets(line, sizeof(line), file) && strncmp(line, "#!", 2) == 0) {
        line[strcspn(line, "\n")] = '\0';
        say("error: %s asks for %s, which is not in this image", name,
            line + 2 + strspn(line + 2, " \t"));
    } else {
        say("error: %s needs a loader that is not in this image", name);
    }
    if (file)
        fclose(file);
}

void program_exec(char **argv)
{
    const char *path = program_find(argv[0]);

    if (!path) {
        say("error: %s: command not found in this image", argv[0]);
        _exit(STATUS_NOT_FOUND);
    }
    execv(path, argv);
    if (errno == ENOEXEC)
        exec_as_script(path, argv);
    if (errno == ENOENT) {
        explain_missing_interpreter(path);
        _exit(STATUS_NOT_FOUND);
    }
    say("error: cannot run %s: %s", argv[0], strerror(errno));
    _exit(STATUS_CANNOT_RUN);
}
