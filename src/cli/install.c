/* --install: builds Debian packages into this project's images, and adds them to its running runs.
 */
#include "cli/cli.h"

/* Debian's rule for a name. apt would take a trailing hyphen as a request to remove the package. */
static bool is_package_name(const char *word)
{
    return strlen(word) >= 2 && isalnum((unsigned char)word[0]) && !ends_with(word, "-") &&
           !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789+.-")];
}

/* The call of dbox.install, as it follows "dbox." or `require("dbox").`. */
static const char *call_for(struct list packages)
{
    struct list quoted = {0};

    FOR_EACH_TEXT (package, packages)
        list_add(&quoted, lua_quoted(package));
    return fmt("install { %s }", list_join(quoted, ", "));
}

static struct invocation invocation_with(struct list packages)
{
    return (struct invocation){.overrides = LIST(fmt("srequire('dbox').%s", call_for(packages)))};
}

/* Builds the project's image, which is that of `d shell`. */
static int build_image(struct command shell, struct list packages, struct engine *engine,
                       struct err *err)
{
    struct images images;
    struct spec *spec;

    shell.word = "shell";
    shell.invocation = invocation_with(packages);
    if (load_word(&shell, &spec, err) < 0 || engine_open(engine, spec, NULL, err) < 0)
        return -1;
    return images_find(engine, spec, spec->host.repo, IMAGE_ENSURE, &images, err);
}

/* A container_change. The step runs on the container's own image, whatever its config says today.
 */
static int add_packages(struct engine *engine, const struct host *host, const struct slot *slot,
                        const char *tool, struct list packages, struct err *err)
{
    struct invocation invocation = invocation_with(packages);
    struct spec *spec = resolve_word(host, tool, &invocation, err);

    if (!spec)
        return -1;
    scripts_release(spec);

    /* The call sets no step for a tool that does not mount the project. */
    const struct entry *step = spec->last_of[S_BUILD];
    if (!step || step->layer != L_COMMAND_LINE || !step->value)
        return 0;
    int result = image_add_to_container(engine, spec, step, slot->container, err);
    return result < 0 ? with_origin(err, (struct origin){0}) : result;
}

int verb_install(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct list packages = LIST(command->word);
    struct engine engine;

    list_extend(&packages, command->invocation.args);
    FOR_EACH_TEXT (package, packages)
        if (!is_package_name(package)) {
            err_set(err, "'%s' is not the name of a Debian package", package);
            return with_hint(err, "--install takes names alone, as in: d --install imagemagick");
        }
    if (host_need_cwd(host, err) < 0)
        return -1;

    /* The line is saved only once it has built, since a wrong one would stop every later run. */
    if (build_image(*command, packages, &engine, err) < 0) {
        if (!streq(err->origin.file, "--set"))
            return -1;
        *err = (struct err){.message = fmt("cannot install %s", list_join(packages, ", ")),
                            .hint = err->hint};
        return err->hint ? -1 : with_hint(err, "the reason is above; nothing has changed");
    }
    if (tree_ensure(host, err) < 0 ||
        projects_append(host, LIST(fmt("dbox.%s", call_for(packages))), err) < 0)
        return -1;
    note("installed %s under %s, in %s/projects.local.lua", list_join(packages, ", "),
         path_short(path_real(host->repo)), path_short(host->tree));

    int status = running_change(host, add_packages, packages, "installed");
    collect_images(&engine, false);
    return status;
}
