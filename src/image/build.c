/* One pull or one build, with its progress shown and its failure explained. */
#include "image/recipe.h"

enum { KEPT_OUTPUT = 8192, TRIMMED_AT = 2 * KEPT_OUTPUT, SHORT_ID = 12, BUILD_TRIES = 10 };

/* What has been learned from a build's output so far. */
struct build_log {
    const struct recipe *recipe;
    bool quiet;
    size_t runs;       /* RUN steps begun */
    struct buf output; /* the end of the current step's output */
    bool at_from;
    struct buf layer, stages; /* image ids: this stage's newest, and each earlier stage's last */
    struct buf container;     /* the id of the current step's container */
    long newest_step;         /* this and the rest are for BuildKit */
    bool in_summary;
    int failed_line;
    struct buf failure;
};

int build_pull(struct engine *engine, const char *name, struct err *err)
{
    note("pulling %s", name);
    int result = image_pull(engine, name, "", err);
    progress_end();
    if (result == 0)
        return 0;
    err->message = fmt("cannot pull %s: %s", name, err->message);
    /* The engine passes a registry's refusal on as a failure of its own. */
    bool is_explained = err->hint && err->http_status != 500;
    return is_explained ? -1
                        : with_hint(err, "check the name and the network; for a private image, "
                                         "`docker login` first");
}

static const char *without_colours(const char *line)
{
    struct buf plain = {0};

    while (*line) {
        if (starts_with(line, "\033[")) {
            line += 2 + strspn(line + 2, "0123456789;?");
            line += *line != '\0';
        } else {
            buf_add(&plain, line++, 1);
        }
    }
    return buf_text(&plain);
}

static const char *current_step(const struct build_log *log)
{
    struct list steps = log->recipe->steps;

    return log->runs > 0 && log->runs <= steps.len ? steps.at[log->runs - 1] : NULL;
}

/* Records the last image of a stage or a failed build. It has no tag, so collect.c needs its id. */
static void end_stage(struct build_log *log)
{
    buf_fmt(&log->stages, " %s", buf_text(&log->layer));
    buf_drop(&log->layer, log->layer.len);
}

/* Docker prints " ---> Running in ID" before a step and " ---> ID" after it; Podman "--> ID". */
static void on_arrow(struct build_log *log, const char *line)
{
    const char *id = strrchr(line, ' ') + 1;
    bool is_container = starts_with(line, "---> Running in ");
    struct buf *noted = is_container ? &log->container : &log->layer;

    if (log->at_from || starts_with(line, "---> Removed ") || id[strspn(id, "0123456789abcdef")])
        return;
    buf_drop(noted, noted->len);
    buf_str(noted, id);
}

static void on_step(struct build_log *log, const char *line)
{
    bool is_run = strstr(line, ": RUN ") != NULL;

    buf_drop(&log->output, log->output.len);
    log->runs += is_run;
    log->at_from = strstr(text_upper(line), ": FROM ") != NULL;
    if (log->at_from)
        end_stage(log);
    if (is_run && current_step(log))
        note("  build.%s", current_step(log));
    else if (!log->recipe->steps.len && !log->quiet && !strstr(line, ": LABEL \"dbox") &&
             !strstr(line, ": LABEL dbox"))
        note("  %.100s", line);
}

static void keep_output(struct build_log *log, const char *line)
{
    buf_fmt(&log->output, "%s\n", line);
    if (log->output.len > TRIMMED_AT)
        buf_drop(&log->output, log->output.len - KEPT_OUTPUT);
}

static void on_build_line(void *user, const char *raw)
{
    struct build_log *log = user;
    const char *line = without_colours(raw), *trimmed = text_trim(line);

    if (starts_with(line, "Step ") || starts_with(line, "STEP ") || strstr(line, "] STEP ")) {
        on_step(log, line);
    } else if (starts_with(trimmed, "---> ") || starts_with(trimmed, "--> ")) {
        on_arrow(log, trimmed);
    } else if (*trimmed && !starts_with(line, "Removing intermediate container")) {
        keep_output(log, line);
        progress(trimmed);
    }
}

/* BuildKit puts the seconds since a step began before each line of its output. */
static const char *without_time(const char *line)
{
    size_t len = strspn(line, "0123456789.");

    return len > 0 && line[len] == ' ' ? line + len + 1 : line;
}

/*
 * Steps run side by side, and each line begins with its step's "#NUMBER". After a failure come the
 * end of that step's output between two rules, "DOCKERFILE:LINE", and "ERROR: REASON".
 */
static void on_buildkit_line(void *user, const char *raw)
{
    struct build_log *log = user;
    const char *line = without_colours(raw);
    char *rest;

    if (streq(line, "------")) {
        log->in_summary = !log->in_summary;
    } else if (log->in_summary) {
        keep_output(log, without_time(line));
    } else if (line[0] == '#') {
        long step = strtol(line + 1, &rest, 10);
        if (step > log->newest_step && starts_with(rest, " [") && !strstr(rest, "internal] "))
            note(" %.100s", rest);
        log->newest_step = step > log->newest_step ? step : log->newest_step;
        progress(without_time(text_trim(rest)));
    } else if (starts_with(line, RECIPE_DOCKERFILE ":")) {
        log->failed_line = (int)strtol(strchr(line, ':') + 1, NULL, 10);
    } else if (*text_trim(line) && !starts_with(log->failure.data, "ERROR: ")) {
        buf_drop(&log->failure, log->failure.len);
        buf_str(&log->failure, line);
    }
}

static int run_classic(struct engine *engine, struct build build, struct build_log *log,
                       struct err *err)
{
    if (recipe_archive(log->recipe, &build.tar, err) < 0)
        return -1;
    int result = image_build(engine, &build, on_build_line, log, err);
    fclose(build.tar);
    return result;
}

/* The CLI's last line is its result, as JSON. */
static void on_devcontainer_line(void *user, const char *line)
{
    struct build_log *log = user;
    const cJSON *result = *line == '{' ? cJSON_Parse(line) : NULL;

    if (result) {
        buf_str(&log->failure, json_text(result, "message"));
    } else if (*text_trim(line) && !starts_with(line, "    at ")) {
        keep_output(log, line);
        progress(line);
    }
}

/* Builds with buildx or the devcontainer CLI, which need the context as a folder. */
static int run_program(struct engine *engine, struct build build, struct build_log *log,
                       struct err *err)
{
    const char *contexts = path_join(engine->state_dir, "contexts");

    /* A dbox that was interrupted has left its context behind, and no longer holds its lock. */
    FOR_EACH_TEXT (name, dir_names(contexts))
        if (!file_is_locked(fmt("%s/%s.lock", path_parent(contexts), name)))
            tree_remove(path_join(contexts, name));
    build.dir = path_join(contexts, build.tag);
    int status = recipe_copy(log->recipe, build.dir, err) < 0 ? -1
                 : log->recipe->builder == BY_BUILDKIT
                     ? buildx_build(engine, &build, on_buildkit_line, log, err)
                     : devcontainer_build(engine, &build, on_devcontainer_line, log, err);
    tree_remove(build.dir);

    const char *failure = log->failure.data;
    if (status > 0)
        return fail(err, "%s", failure + (starts_with(failure, "ERROR: ") ? strlen("ERROR: ") : 0));
    return status;
}

static bool proxy_is_on_loopback(const struct engine *engine)
{
    FOR_EACH_TEXT (variable, proxies_for_build(engine))
        if (!starts_with(text_upper(variable), "NO_PROXY=") &&
            (strstr(variable, "localhost:") || strstr(variable, "127.0.0.1:")))
            return true;
    return false;
}

/* Shortens a long error. Engines quote the whole step before the cause, so keep both ends. */
static const char *without_middle(const char *message)
{
    size_t len = strlen(message), kept = 200;

    return len <= 2 * kept ? message : fmt("%.*s ... %s", (int)kept, message, message + len - kept);
}

/* Prints the failed step's last output, and rewrites the error to name the step or line. */
static int explain(const struct engine *engine, const struct spec *spec,
                   const struct build_log *log, struct err *err)
{
    const char *step = current_step(log), *code = engine_step_result(err);

    FOR_EACH_TEXT (line, list_lines(buf_text(&log->output)))
        fprintf(stderr, "  | %s\n", text_printable(line));
    if (!err->hint && !log->quiet && proxy_is_on_loopback(engine) &&
        !streq(spec_text(spec, S_NETWORK), "host"))
        err->hint = "your proxy is on this machine's loopback, which a build reaches only with "
                    "network = \"host\"";
    if (step) {
        err->message = fmt("build.%s failed: %s", step, code ? fmt("it %s", code) : err->message);
        return with_origin(err, spec_entry(spec, S_BUILD, step)->origin);
    }
    err->message = fmt("the build failed: %s", without_middle(err->message));
    if (log->quiet && log->runs > 0 && !err->hint && err->kind != ERR_PASSING)
        err->hint = "an image needs a POSIX sh at /bin/sh, with mkdir, chown and rm";
    err->origin = log->recipe->origin;
    err->origin.line = recipe_own_line(log->recipe, log->failed_line);
    return -1;
}

/* dbox's own kinds of network confine only the tool. Its build downloads over the engine's bridge.
 */
static const char *build_network(const struct spec *spec)
{
    const char *network = spec_text(spec, S_NETWORK);

    return list_has(LIST("internet", "bridge", "none", "restricted"), network) ? NULL : network;
}

static int build_once(struct engine *engine, const struct spec *spec, const struct recipe *recipe,
                      const char *tag, bool no_cache, struct err *err)
{
    bool is_user = streq(recipe->kind, "user");
    struct build_log log = {.recipe = recipe, .quiet = is_user};
    struct build build = {.tag = tag,
                          .network = is_user ? "none" : build_network(spec),
                          .dockerfile = recipe->builder == BY_DEVCONTAINER ? recipe->texts.at[0]
                                                                           : RECIPE_DOCKERFILE,
                          .target = recipe->target,
                          .args = recipe->args,
                          .proxies = proxies_for_build(engine),
                          .parents = recipe->borrowed,
                          .no_cache = no_cache};

    if (is_user)
        progress("adding you to the image");
    else if (streq(recipe->kind, "portable"))
        note("building what %s brings to any image", spec->tool.name);
    else if (streq(recipe->kind, "addition"))
        note("building the same for the running %s", spec->tool.name);
    else if (streq(recipe->kind, "depot"))
        note("building the image that carries files to the engine");
    else
        note("building %s", !recipe->origin.file ? fmt("the image of %s", spec->tool.name)
                                                 : path_short(recipe->origin.file));
    /* Allocate these now: lines_flush releases whatever a line handler allocates. */
    buf_str(&log.output, "");
    buf_str(&log.layer, "");
    buf_str(&log.stages, "");
    buf_str(&log.container, "");
    buf_str(&log.failure, "");
    int result =
        (recipe->builder == BY_ENGINE ? run_classic : run_program)(engine, build, &log, err);
    progress_end();
    if (result < 0)
        end_stage(&log);
    if (result < 0 && err->kind == ERR_ENGINE_LOST && log.container.len == SHORT_ID)
        collect_note_container(engine, buf_text(&log.container));
    collect_note_use(engine, spec, fmt("%s cache", recipe->kind), text_trim(buf_text(&log.stages)));
    return result < 0 ? explain(engine, spec, &log, err) : 0;
}

int build_recipe(struct engine *engine, const struct spec *spec, const struct recipe *recipe,
                 const char *tag, bool no_cache, struct err *err)
{
    for (int tries = 1; build_once(engine, spec, recipe, tag, no_cache, err) < 0; tries++)
        if (tries == BUILD_TRIES || err->kind != ERR_PASSING)
            return -1;
    return 0;
}
