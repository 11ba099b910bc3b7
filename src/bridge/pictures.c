/* Tells whether a paste is nothing but the paths of pictures, and reads the clipboard's. */
#include "bridge/broker.h"

enum { PASTE_LIMIT = 16 << 10, PICTURES_AT_ONCE = 32 };

/* Opens a file if its first bytes are a picture's, and sets *type. Returns a descriptor, or -1. */
int picture_open(const char *path, int *type)
{
    static const char *const magic[] = {"\x89PNG\r\n\x1a\n", "\xff\xd8\xff", "GIF8", "RIFF"};
    int fd = path_is_file(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    char head[13] = "";
    struct stat info;

    if (fd < 0)
        return -1;
    (void)!pread(fd, head, sizeof(head) - 1, 0);
    for (*type = 0; *type < (int)COUNT(magic); ++*type) {
        if (!starts_with(head, magic[*type]) || (head[0] == 'R' && !streq(head + 8, "WEBP")))
            continue;
        if (fstat(fd, &info) == 0 && info.st_size <= PICTURE_LIMIT)
            return fd;
        warn("an image is not pasted, since it is past the limit of %d MiB", PICTURE_LIMIT >> 20);
    }
    close(fd);
    return -1;
}

/* Whether the text, which may be only the start of a paste, could be paths. */
bool could_name_pictures(const char *text, size_t len)
{
    size_t blanks = 0;

    while (blanks < len && text[blanks] == ' ')
        blanks++;
    len -= blanks;
    return len <= PASTE_LIMIT && blanks <= PASTE_LIMIT && !memchr(text + blanks, '\0', len) &&
           (len == 0 || strchr("/~'\"", text[blanks]) ||
            strncmp(text + blanks, "file:", len < 5 ? len : 5) == 0);
}

/*
 * Splits dragged paths, which terminals quote as a shell would. Only ASCII spaces separate them,
 * because macOS puts other spaces in the names of screenshots.
 */
static struct list words_of(const char *text)
{
    struct list words = {0};
    struct buf word = {0};
    int quote = 0;

    for (const char *c = text;; c++) {
        if (!*c || (!quote && strchr(" \t\r\n", *c))) {
            if (word.len > 0)
                list_add(&words, word.data);
            word = (struct buf){0};
        } else if (*c == quote || (!quote && (*c == '\'' || *c == '"'))) {
            quote = quote ? 0 : (unsigned char)*c;
        } else {
            c += *c == '\\' && quote != '\'' && c[1];
            buf_add(&word, c, 1);
        }
        if (!*c)
            return quote ? (struct list){0} : words;
    }
}

static const char *path_in(const struct host *host, const char *word)
{
    FOR_EACH_TEXT (prefix, LIST("file://localhost/", "file:///"))
        if (starts_with(word, prefix))
            return path_clean(url_unescape(word + strlen(prefix) - 1));
    return path_clean(host_expand_home(host, word));
}

/* A tool could plant a symlink to a private picture, and ask the user to paste its path. */
static bool leads_out_of_a_mount(const struct view *view, const char *path)
{
    for (const char *part = path; !streq(part, "/"); part = path_parent(part))
        if (path_is_link(part) && view_place_of(view, path_real(path_parent(part))))
            return !view_place_of(view, path_real(path));
    return false;
}

static bool is_masked(const struct view *view, const char *real)
{
    struct list masked = {0};

    if (!project_holds(view->spec, real))
        return false;
    FOR_EACH_VALUE (entry, view->spec, S_MASK)
        if (glob_matches(view->spec, entry, &masked, &(struct err){0}) < 0)
            return true;
    FOR_EACH_TEXT (path, masked)
        if (path_below(path_real(path), real))
            return true;
    return false;
}

static struct list all_pictures(const struct view *view, struct list words)
{
    struct list paths = {0};
    int type, fd;

    FOR_EACH_TEXT (word, words.len <= PICTURES_AT_ONCE ? words : paths) {
        const char *path = path_in(&view->spec->host, word);

        if (path[0] != '/' || !path_is_file(path) || leads_out_of_a_mount(view, path) ||
            is_masked(view, path_real(path)) || (fd = picture_open(path, &type)) < 0)
            return (struct list){0};
        close(fd);
        list_add(&paths, path_real(path));
    }
    return paths;
}

/*
 * Returns the real paths of the pictures that a paste names, or none if it has anything else. Some
 * terminals do not quote, so the whole text is tried as one path first.
 */
struct list pictures_named(const struct view *view, const char *text)
{
    const char *whole = text_trim(text);

    return all_pictures(view, path_is_file(path_in(&view->spec->host, whole)) && *whole
                                  ? LIST(whole)
                                  : words_of(text));
}

#ifndef __APPLE__
/* WSL hands Linux the clipboard's picture only as a BMP, which no agent takes. Windows has PNG. */
static const char windows_clipboard[] =
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; "
    "$image = [System.Windows.Forms.Clipboard]::GetImage(); "
    "if ($null -eq $image) { exit 1 }; "
    "$png = New-Object System.IO.MemoryStream; "
    "$image.Save($png, [System.Drawing.Imaging.ImageFormat]::Png); "
    "$png.WriteTo([Console]::OpenStandardOutput())";
#endif

/* osascript and PowerShell convert the whole picture before they write any of it. */
bool clipboard_is_slow(void)
{
#ifdef __APPLE__
    return true;
#else
    return env_value(WSL_VARIABLE);
#endif
}

/* Starts the program that writes the clipboard's picture to a file. Returns its id, or 0. */
pid_t clipboard_save(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), streams[] = {-1, fd, -1};
    pid_t pid = 0;

    if (fd < 0)
        return 0;
#ifdef __APPLE__
    struct list argv =
        LIST("osascript", "-e", "on run argv", "-e", "set pngData to the clipboard as «class PNGf»",
             "-e", "write pngData to POSIX file (item 1 of argv)", "-e", "end run", path);
    bool has_started = process_start(argv, streams, &pid) == 0;
#else
    bool has_started =
        (env_value(WSL_VARIABLE) &&
         process_start(LIST("powershell.exe", "-NoProfile", "-NonInteractive", "-STA", "-Command",
                            windows_clipboard),
                       streams, &pid) == 0) ||
        (env_value("WAYLAND_DISPLAY") &&
         process_start(LIST("wl-paste", "--type", "image"), streams, &pid) == 0) ||
        (env_value("DISPLAY") &&
         process_start(LIST("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
                       streams, &pid) == 0);
#endif
    close(fd);
    return has_started ? pid : 0;
}
