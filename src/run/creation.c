/*
 * Runs the commands that a devcontainer.json has for creation, once. They get a container like the
 * run's own, with its guards and network, and what they leave outside the mounts becomes an image.
 */
#include "run/run.h"
#include "term/term.h"

#include <time.h>
#include <unistd.h>

enum { SHOWN_LINES = 20 };

static int explain(const struct run *run, int status, struct buf output, struct err *err)
{
    struct list lines = list_lines(buf_text(&output));

    for (size_t i = lines.len > SHOWN_LINES ? lines.len - SHOWN_LINES : 0; i < lines.len; i++)
        fprintf(stderr, "  | %s\n", text_printable(lines.at[i]));
    err_set(err, "a command for creation failed with status %d", status);
    if (strstr(buf_text(&output), "sudo"))
        err->hint = "there is no root in the container; move that step into a Dockerfile";
    return with_origin(err, ((struct origin){run->spec->devcontainer->file, 0}));
}

static void move_companions(struct run *companions, const struct run *beside)
{
    for (struct run *companion = companions; companion; companion = companion->next)
        companion->beside = beside;
}

/* The commands often overwrite a file of the project, so they can be undone like any run. */
static int start(struct run *run, struct link *link, struct stream *to_sidecar, struct err *err)
{
    if (link_attach(link, &run->engine, run->slot.container, err) < 0 ||
        container_start(&run->engine, run->slot.container, err) < 0 ||
        (run->slot.has_egress &&
         egress_brief(&run->engine, &run->slot, run->briefing, to_sidecar, err) < 0) ||
        companions_start(run, err) < 0 || record_begin(run, err) < 0)
        return -1;
    return record_await(run, err);
}

/* dbox-inside stays until the link closes, so the container is still there to be committed. */
static int attend(struct run *run, struct err *err)
{
    struct stream to_sidecar = {0};
    struct buf errand, output = {0};
    struct link link;

    if (errand_make(run, TO_CREATE, &errand, err) < 0 || run_create(run, false, err) < 0)
        return -1;
    int status = start(run, &link, &to_sidecar, err);
    if (status == 0)
        status =
            bridge_ask(&link, errand, INT64_MAX, "running the commands for creation", &output, err);
    if (status >= 0 && watch_run(run, true, err) < 0)
        status = -1;
    if (status == 0)
        status = container_commit(&run->engine, run->slot.container, run->uncreated, err);
    progress_end();
    companions_end(run);
    link_close(&link);
    stream_close(&to_sidecar);
    container_remove(&run->engine, run->slot.container, &(struct err){0});
    remote_collect(run, &run->slot, true);
    audit_report(&run->view.audit, &run->spec->host, &run->slot, true);
    egress_report(run->spec, &run->slot, 0);
    record_end(run);
    return status > 0 ? explain(run, status, output, err) : status;
}

static int create(const struct run *real, struct err *err)
{
    struct run run = *real;

    run.spec = memcpy(NEW(struct spec), real->spec, sizeof(*real->spec));
    run.spec->mode = MODE_COMMAND;
    run.slot = slot_named(run.spec, random_hex());
    run.started = (double)time(NULL);
    run.name = fmt("creation-%.5s", random_hex());
    note("running the commands of %s for creation, this once",
         path_short(run.spec->devcontainer->file));
    if (run_make_slot(&run, err) < 0)
        return -1;
    move_companions(run.companions, &run);
    int result = attend(&run, err);
    move_companions(run.companions, real);
    slot_release(&run.engine, &run.spec->host, &run.slot, &(struct err){0});
    close(run.slot.lock);
    return result;
}

/* One process runs them; the others wait here, and then find the image. */
int creation_ensure(struct run *run, struct err *err)
{
    if (!run->uncreated)
        return 0;
    const char *path = fmt("%s/%s.lock", run->engine.state_dir, run->uncreated);
    if (dir_make(path_parent(path), 0700, err) < 0 || file_write(path, "", 0600, err) < 0)
        return -1;
    int lock = file_lock(path, true), result = run_find_image(run, IMAGE_ENSURE, err);
    if (result == 0 && run->uncreated)
        result = create(run, err);
    unlink(path);
    close(lock);
    /* They may have made files that a guard has to cover. */
    if (result < 0 || run_prepare(run, err) < 0 || binds_make_sources(&run->view, err) < 0)
        return -1;
    collect_note_created(&run->engine, run->spec,
                         run->workspace.name ? run->workspace.files : run->spec->host.repo,
                         run->image);
    return 0;
}
