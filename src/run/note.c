/* /sandbox/NOTE.md tells an agent where it is, in under 300 words and with no variable's value. */
#include "run/run.h"

enum { WORDS_A_LIST = 10 };

/* Adds a line with as many of the names as fit in WORDS_A_LIST. */
static void add_list(struct buf *note, const char *heading, struct list names)
{
    size_t words = 0, named = 0;

    if (names.len == 0)
        return;
    buf_fmt(note, "- %s:", heading);
    FOR_EACH_TEXT (name, names) {
        if ((words += list_split(name, " \t").len) > WORDS_A_LIST)
            break;
        buf_fmt(note, "%s `%s`", named++ ? "," : "",
                text_printable(list_join(list_split(name, "\n"), "?")));
    }
    if (named < names.len)
        buf_fmt(note, " and %zu more", names.len - named);
    buf_str(note, ".\n");
}

static void add_files(struct buf *note, const struct view *view)
{
    struct list writable = {0}, scratch = {0}, readonly = view_guarded_places(view, false);

    FOR_EACH_MOUNT (mount, view->mounts)
        if (mount->entry && !mount->text && !entry_is_stand_in(mount->entry) &&
            !list_has(readonly, mount->target))
            list_add(mount->readonly            ? &readonly
                     : mount->kind == V_SCRATCH ? &scratch
                                                : &writable,
                     mount->target);
    add_list(note,
             view->is_workspace ? "A private copy of the project, and your own files; changes last"
                                : "The user's own files, where changes last",
             writable);
    add_list(note, "Kept between runs, apart from the user's", scratch);
    add_list(note, "Your own dependencies, not the user's; install them",
             stand_in_paths(view->spec));
    add_list(note, "Read-only", readonly);
    add_list(note, "Masked, so they only look empty", view_guarded_places(view, true));
    if (!view->is_workspace)
        add_list(note, "The user's masks; creating a file that one matches ends the run",
                 spec_keys(view->spec, S_MASK));
    buf_str(note, "- All else ends with the container. There is no root, `sudo` or `docker`.\n");
    if (view->git_dir)
        buf_str(note, "- Git's hooks and config are guarded. Upstreams and `git config --global` "
                      "work; adding a remote does not. Going around that ends the run.\n");
    if (spec_keys(view->spec, S_REVIEW).len > 0)
        buf_str(note, "- Changes to hooks, and to editors' or agents' settings, last only if the "
                      "user approves them afterwards.\n");
}

/* A cluster keeps its own policy. */
static bool has_firewall(const struct spec *spec)
{
    const char *engine = spec_text(spec, S_ENGINE);

    return spec_is_internet(spec) && !(engine && starts_with(engine, "kubernetes://"));
}

static void add_network(struct buf *note, const struct spec *spec)
{
    if (spec_is_restricted(spec)) {
        buf_str(note, "- The network is closed, but for an HTTP proxy in `https_proxy`.\n");
        add_list(note, "Hosts that it allows", spec_keys(spec, S_ALLOW_HOSTS));
    } else if (streq(spec_text(spec, S_NETWORK), "none")) {
        buf_str(note, "- There is no network.\n");
    } else if (has_firewall(spec)) {
        buf_str(note, "- The internet is open, but not the user's machine or private addresses. "
                      "`localhost` is this container.\n");
    } else {
        buf_fmt(note, "- The network is open%s.\n",
                streq(spec_text(spec, S_NETWORK), "host") ? ""
                                                          : ", but `localhost` is this container");
    }
}

static void add_requests(struct buf *note, const struct spec *spec)
{
    buf_str(note, "\nDo not work around these limits. Ask the user to run:\n\n"
                  "- A Debian package: `d --install NAME`\n");
    if (spec_is_restricted(spec) || has_firewall(spec))
        buf_str(note, "- A host: `d --allow-host HOST`\n");
    buf_fmt(note,
            "\nOr to add a line to `%s/profile.lua`, and restart you:\n\n"
            "- A folder: `mounts[\"/path\"] = dir \"/path\"`\n"
            "- A browser: `require(\"dbox\").browser()`\n"
            "- Another container: `with = { \"TOOL\" }`\n"
            "- A login for `gh`: `env.GH_TOKEN = secret { command = { \"gh\", \"auth\", \"token\" "
            "} }`\n"
            "- A port: `forward = { 3000 }`, `allow_localhost = { 5432 }`\n"
            "- Without a guard: `protect[\"path\"] = nil`, `mask[\"path\"] = nil`. One that the "
            "project sets has to be lifted in `%s/projects.lua`\n",
            text_printable(path_short(spec->tool.profile_dir)),
            text_printable(path_short(spec->host.tree)));
}

const char *note_text(const struct view *view)
{
    const struct spec *spec = view->spec;
    struct list hidden = {0};
    struct buf note = {0};

    buf_str(
        &note,
        "# Where you are\n\nYou run in a dbox container, without the user's home or logins.\n\n");
    add_files(&note, view);
    add_network(&note, spec);
    FOR_EACH_VALUE (entry, spec, S_ENV)
        if (entry->value->hosts.len > 0)
            list_add(&hidden, entry->key);
    add_list(&note, "Placeholders, which work in headers sent through `https_proxy`", hidden);
    add_list(&note, "Your ports that the user reaches", spec_keys(spec, S_FORWARD));
    add_list(&note, "The user's ports on your `localhost`", spec_keys(spec, S_ALLOW_LOCALHOST));
    add_list(&note, "Services on your `localhost`, for this run", spec_keys(spec, S_WITH));
    add_list(&note, "Commands that run on the host", spec_keys(spec, S_HOST_COMMANDS));
    add_requests(&note, spec);
    return note.data;
}
