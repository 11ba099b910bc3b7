/* Changes the running containers of this project, for --allow-host and --install. */
#include "cli/cli.h"

struct changing {
    const struct spec *spec;
    container_change change;
    struct list words;
    struct list changed;
    bool has_failed;
};

static void count(struct changing *changing, const char *name, int result, struct err *err)
{
    if (result > 0)
        list_add(&changing->changed, name);
    if (result >= 0)
        return;
    err->message = fmt("%s has to be restarted for it: %s", name, err->message);
    report_warning(err);
    changing->has_failed = true;
}

/* A command in a service has no container of its own. */
static void change_run(struct changing *changing, const struct run *run)
{
    const struct spec *spec = changing->spec;
    struct engine engine;
    struct slot slot;
    struct err err;

    if (!run_is_ours(&spec->host, run) || !run->cwd || !project_holds(spec, run->cwd) ||
        (!run->slot && run->state != RUN_AWAY))
        return;
    const char *dir = run->slot ? run->slot : file_peek(kept_slot_note(run->kept));
    if (!dir)
        return;
    int result = slot_connect(spec, dir, &slot, &engine, &err);
    if (result >= 0 && !slot.is_guest)
        result = changing->change(&engine, &spec->host, &slot, run->tool, changing->words, &err);
    count(changing, run->name, result, &err);
}

/* A service belongs to the project in which it was started. */
static void change_service(struct changing *changing, const char *dir)
{
    const struct spec *spec = changing->spec;
    struct engine engine;
    struct slot slot;
    struct err err;
    cJSON *info;

    if (slot_connect(spec, dir, &slot, &engine, &err) < 0 ||
        container_inspect(&engine, slot.container, &info, &err) <= 0)
        return;
    const cJSON *labels = json_at(info, "Config/Labels");
    if (!streq(json_text(labels, "dbox.home"), path_real(spec->host.tree)) ||
        !streq(path_name(json_text(labels, "dbox.stage")), slot.id) ||
        !project_holds(spec, json_text(labels, "dbox.cwd")))
        return;
    const char *name =
        fmt("%s-%s", json_text(labels, "dbox.tool"), json_text(labels, "dbox.profile"));
    count(changing, name,
          changing->change(&engine, &spec->host, &slot, name, changing->words, &err), &err);
}

/* Says which ones are `outcome` now, such as "open". Returns the verb's exit status. */
int running_change(const struct host *host, container_change change, struct list words,
                   const char *outcome)
{
    struct tool nobody = catalog_tool(host, "shell", "default");
    struct changing changing = {
        .spec = spec_new(host, &nobody, MODE_COMMAND), .change = change, .words = words};
    const char *services = slots_dir(host, MODE_SERVICE);

    FOR_EACH_RUN (run, host)
        change_run(&changing, run);
    FOR_EACH_TEXT (id, dir_names(services))
        change_service(&changing, path_join(services, id));
    if (changing.changed.len > 0)
        note("%s now in %s", outcome, list_join(changing.changed, ", "));
    return changing.has_failed ? 1 : 0;
}
