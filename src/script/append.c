/* Adds lines to projects.local.lua, which the user edits too. */
#include "script/vm.h"

/* Compiles a text, and runs nothing of it. */
static bool compiles(const char *text)
{
    lua_State *L = luaL_newstate();
    bool is_sound = L && luaL_loadbufferx(L, text, strlen(text), "", "t") == LUA_OK;

    if (L)
        lua_close(L);
    return is_sound;
}

/* Sets `addition` to those of the lines that the file lacks. */
static int plan_addition(const char *path, struct list lines, struct buf *addition, struct err *err)
{
    struct buf bytes = {0};
    const char *text;

    if (file_read(path, &bytes, err) < 0 || text_from_saved(bytes, &text, err) < 0)
        return -1;
    if (*text && !ends_with(buf_text(&bytes), "\n"))
        buf_str(addition, "\n");
    struct list present = list_lines(text);
    FOR_EACH_TEXT (line, lines) {
        if (!list_has(present, line))
            buf_fmt(addition, "%s\n", line);
        list_add(&present, line);
    }
    /* The file may be in UTF-16, or end in a `return` or in the middle of something. */
    if (strlen(buf_text(&bytes)) == bytes.len && compiles(fmt("%s\n%s", text, buf_text(addition))))
        return 0;
    err_set(err, "%s would not be valid Lua with another line at its end", path);
    return with_hint(err, "add this yourself:\n%s", list_join(lines, "\n"));
}

static struct list lines_for_project(const struct host *host, struct list statements)
{
    const char *project = lua_quoted(path_real(host->repo));
    struct list lines = {0};

    FOR_EACH_TEXT (statement, statements)
        list_add(&lines, fmt("if dbox.under %s then %s end", project, statement));
    return lines;
}

/* It appends, so the file keeps its bytes, its mode and any symlink that leads to it. */
int projects_append(const struct host *host, struct list statements, struct err *err)
{
    const char *path = path_join(host->tree, "projects.local.lua");
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    struct buf addition = {0};

    if (fd < 0)
        return fail_errno(err, "cannot write %s", path);
    flock(fd, LOCK_EX);
    off_t size = lseek(fd, 0, SEEK_END);
    int result = plan_addition(path, lines_for_project(host, statements), &addition, err);
    if (result == 0 && write_all(fd, buf_text(&addition), addition.len) < 0) {
        result = fail_errno(err, "cannot write %s", path);
        (void)!ftruncate(fd, size); /* half a line would stop every run */
    }
    close(fd);
    return result;
}
