/*
 * Runs the commands of on_create, such as a devcontainer.json's, once. They get a container like
 * the run's own, with its guards and network. What they leave outside the mounts becomes an image.
 */
#include "run/run.h"

enum { SHOWN_LINES = 20 };

/* The command that dbox-inside has named as the hook that failed, or NULL. */
static const struct entry *find_failed(const struct spec *spec, const char *output)
{
    FOR_EACH_VALUE (entry, spec, S_ON_CREATE)
        if (strstr(output, fmt("hook on_create.%s failed", entry->key)))
            return entry;
    return NULL;
}

/* The project's file is often somebody else's, so the way on is a line in the user's own. */
static const char *way_on(const struct spec *spec, const struct entry *failed)
{
    return fmt("it has the run's guards and no root; what needs root can be a `build` step\n"
               "to go on without this command, add this line to %s/projects.lua:\n"
               "  if dbox.under %s then %s = nil end",
               path_short(spec->host.tree), lua_quoted(path_short(spec->host.repo)),
               entry_name(failed));
}

static int explain(const struct spec *spec, int status, struct buf output, struct err *err)
{
    const struct entry *failed = find_failed(spec, buf_text(&output));
    struct list lines = list_lines(buf_text(&output));

    for (size_t i = lines.len > SHOWN_LINES ? lines.len - SHOWN_LINES : 0; i < lines.len; i++)
        fprintf(stderr, "  | %s\n", text_printable(lines.at[i]));
    err_set(err, "a command for creation failed with status %d", status);
    if (!failed)
        return -1;
    if (failed->layer == L_PROJECT)
        err->hint = way_on(spec, failed);
    return with_origin(err, failed->origin);
}

/* dbox-inside stays until the link closes, so the container is still there to be committed. */
static int run_and_commit(struct session *session, struct err *err)
{
    struct container *container = session->container;
    struct buf output = {0};

    session->outcome.started = true;
    reaper_tell(NEWS_STARTED);
    int status = bridge_ask(&session->link, &session->request, INT64_MAX,
                            "running the commands for creation", &output, err);
    if (status >= 0 && watch_container(container, true, err) < 0)
        status = -1;
    if (status == 0)
        status = container_commit(container->engine, container->slot.container,
                                  container->images.pending, err);
    progress_end();
    return status > 0 ? explain(container->spec, status, output, err) : status;
}

/* The commands often overwrite a file of the project, so they can be undone like any run. */
static int create(const struct container *real, struct err *err)
{
    struct container container = *real;
    struct spec *spec = container.spec = memcpy(NEW(struct spec), real->spec, sizeof(*real->spec));

    spec->mode = MODE_COMMAND;
    view_freshen_hooks(&container.view);
    container.slot = slot_named(spec, random_hex());
    note("running the commands of %s for creation, this once",
         path_short(entry_in_force(spec->first_of[S_ON_CREATE])->origin.file));
    if (container_make_slot(&container, NULL, err) < 0)
        return -1;

    struct session session = {.container = &container,
                              .open_link = session_start_container,
                              .converse = run_and_commit,
                              .purpose = TO_CREATE,
                              .record = record_make(&container, fmt("creation-%.5s", random_hex())),
                              .owner = &container.slot};
    return session_run(&session, err) < 0 ? -1 : signals_fatal() ? fail(err, "interrupted") : 0;
}

/* One process runs them; the others wait here, and then find the image. */
int creation_ensure(struct container *container, struct err *err)
{
    if (!container->images.pending)
        return 0;
    const char *path = fmt("%s/%s.lock", container->engine->state_dir, container->images.pending);
    if (dir_make(path_parent(path), 0700, err) < 0 || file_write(path, "", 0600, err) < 0)
        return -1;
    int lock = file_lock_unless_interrupted(path), result = container_find_images(container, err);
    if (result == 0 && container->images.pending)
        result = create(container, err);
    unlink(path);
    close(lock);
    /* They may have made files that a guard has to cover. */
    if (result < 0 || container_find_images(container, err) < 0 ||
        container_plan(container, err) < 0 || binds_make_sources(&container->view, err) < 0)
        return -1;
    collect_note_created(container->engine, container->spec, container_files(container),
                         container->images.tool);
    return 0;
}
