/*
 * Decides which builder gets a Dockerfile. Docker's classic builder silently ignores some newer
 * syntax, so it gets only files that are known to mean the same to it as to BuildKit. It would
 * run a heredoc as an empty step, for example, and succeed.
 */
#include "image/dockerfile.h"

/* The first release that supports each feature. Old builders reject unlisted ones themselves. */
static const struct {
    const char *feature;
    int docker_api, podman; /* as in struct engine */
} newcomers[] = {
    {"a heredoc", 42, 408},
    {"COPY --link", 42, 506},
    {"ADD --link", 42, 506},
    {"this `# syntax=`", 0, INT_MAX},
};

/* The arguments that only BuildKit sets, such as TARGETARCH. */
static const char *platform_arg_in(struct list words)
{
    FOR_EACH_TEXT (word, words)
        FOR_EACH_TEXT (name, list_split(word, "=${}:-+/\"'"))
            FOR_EACH_TEXT (side, LIST("TARGET", "BUILD"))
                if (starts_with(name, side) &&
                    list_has(LIST("PLATFORM", "OS", "OSVERSION", "ARCH", "VARIANT", "STAGE"),
                             name + strlen(side)))
                    return name;
    return NULL;
}

/* The classic builder would download the address as one file. */
static bool is_git_address(const char *word)
{
    return starts_with(word, "git@") || starts_with(word, "git://") ||
           starts_with(word, "ssh://") ||
           (strstr(word, "://") && (ends_with(word, ".git") || strstr(word, ".git#")));
}

/* What an instruction uses that the classic builder lacks. */
static struct list features_of(const struct instruction *instruction)
{
    const char *keyword = instruction->keyword;
    struct list features = {0};

    if (instruction->has_heredoc)
        list_add(&features, "a heredoc");
    if ((streq(keyword, "ARG") || streq(keyword, "FROM")) && platform_arg_in(instruction->words))
        list_add(&features, platform_arg_in(instruction->words));
    FOR_EACH_TEXT (flag, instruction->flags) {
        const char *name = text_before(flag, "=");

        if (platform_arg_in(LIST(flag)))
            list_add(&features, platform_arg_in(LIST(flag)));
        else if (!streq(keyword, "HEALTHCHECK") &&
                 !list_has(LIST("--from", "--chown", "--platform"), name))
            list_add(&features, fmt("%s %s", keyword, name));
    }
    FOR_EACH_TEXT (word, instruction->words)
        if (streq(keyword, "ADD") && is_git_address(word))
            list_add(&features, "ADD of a git repository");
    return features;
}

/* Docker's own syntax adds features, and changes the meaning of none. */
static bool is_dockers_syntax(const char *syntax)
{
    const char *name = text_before(syntax, ":@");

    name += starts_with(name, "docker.io/") ? strlen("docker.io/") : 0;
    return streq(name, "docker/dockerfile") || streq(name, "docker/dockerfile-upstream");
}

/* With `has_syntax`, BuildKit fetches the parser that the file names, so its age is no limit. */
static int check_feature(const struct engine *engine, const char *feature, bool has_syntax,
                         bool has_buildx, struct err *err)
{
    for (size_t i = 0; i < COUNT(newcomers); i++) {
        int podman = newcomers[i].podman;

        if (!streq(newcomers[i].feature, feature))
            continue;
        if (engine->podman && podman == INT_MAX)
            return fail(err, "%s needs Docker's BuildKit; Podman would ignore it", feature);
        if (engine->podman && engine->podman < podman)
            return fail(err, "%s needs Podman %d.%d or later", feature, podman / 100, podman % 100);
        if (!engine->podman && engine->newest_api < newcomers[i].docker_api && !has_syntax) {
            err_set(err, "%s needs the BuildKit of Docker 23 or later", feature);
            return with_hint(err, "or begin the file with: # syntax=docker/dockerfile:1");
        }
    }
    if (engine->podman || has_buildx)
        return 0;
    err_set(err, "%s needs BuildKit, and `docker buildx` does not run here", feature);
    return with_hint(err, "install the docker client and its buildx plugin (the package "
                          "docker-buildx or docker-buildx-plugin)");
}

/* Sets *buildkit, or fails with the first line that no builder here can build. */
int builder_choose(const struct engine *engine, const char *text, struct origin origin,
                   bool *buildkit, struct err *err)
{
    struct dockerfile dockerfile = dockerfile_parse(text);
    bool is_modern = dockerfile.syntax != NULL;

    for (const struct instruction *at = dockerfile.first; at; at = at->next)
        is_modern |= features_of(at).len > 0;
    *buildkit = is_modern && !engine->podman && buildx_is_installed();

    origin.line = dockerfile.syntax_line;
    if (dockerfile.syntax && !is_dockers_syntax(dockerfile.syntax) &&
        check_feature(engine, "this `# syntax=`", true, *buildkit, err) < 0)
        return with_origin(err, origin);
    for (const struct instruction *at = dockerfile.first; at; at = at->next) {
        origin.line = at->line;
        FOR_EACH_TEXT (feature, features_of(at))
            if (check_feature(engine, feature, dockerfile.syntax != NULL, *buildkit, err) < 0)
                return with_origin(err, origin);
    }
    return 0;
}
