/*
 * The sync container's main loop: it carries out the requests of wire/sync.h until its input ends.
 */
#include "inside/sync.h"
#include "inside/network.h"

enum { IDLE_SECONDS = 300, CHUNK = 64 << 10 };

struct request {
    int letter;
    char *path, *id;
    mode_t mode;
    size_t left; /* of its bytes */
};

static const char *first_error = "";

/* Exits on the idle alarm, so that a link which dies silently leaves no container behind. */
static void give_up(int number)
{
    _exit(STATUS_SIGNAL + number);
}

static char *read_field(void)
{
    char *field = NULL;

    if (getdelim(&field, &(size_t){0}, '\0', stdin) <= 0 || feof(stdin))
        exit(0);
    return field;
}

static size_t read_number(int base)
{
    char *field = read_field();
    size_t number = strtoull(field, NULL, base);

    free(field);
    return number;
}

/* Exits if the input is cut short, so a partial file is never put in place. */
static size_t read_bytes(struct request *request, char *data, size_t most)
{
    size_t len = request->left < most ? request->left : most;

    alarm(IDLE_SECONDS);
    if (fread(data, 1, len, stdin) != len)
        exit(0);
    request->left -= len;
    return len;
}

/* Writes the request's bytes to a draft in the volume of `near`. Returns its name, or NULL. */
static const char *receive_draft(struct request *request, const char *near, bool is_link)
{
    static char chunk[CHUNK];
    const char *draft = store_draft(near);

    if (is_link) {
        chunk[read_bytes(request, chunk, PATH_MAX)] = '\0';
        return symlink(chunk, draft) < 0 ? NULL : draft;
    }
    FILE *file = fopen(draft, "wxe");
    if (!file)
        return NULL;
    while (request->left > 0 && !ferror(file))
        fwrite(chunk, 1, read_bytes(request, chunk, sizeof(chunk)), file);
    bool has_failed = ferror(file) || fchmod(fileno(file), request->mode & 0777) < 0;
    if (fclose(file) == 0 && !has_failed)
        return draft;
    unlink(draft);
    return NULL;
}

/* An existing folder is no error: another run may have just uploaded the same workspace. */
static int check_out(const struct request *request)
{
    const char *draft =
        store_check_out(request->id, request->mode, request->path, request->letter == SYNC_LINK);
    bool is_workspace = strcmp(request->path, SYNC_FILES) == 0;

    if (!draft || (is_workspace && changes_take_for_known(draft) < 0))
        return -1;
    if (store_place(draft, request->path) < 0)
        return errno == ENOTEMPTY || errno == EEXIST ? 0 : -1;
    if (is_workspace)
        changes_commit();
    return 0;
}

static int carry_out(struct request *request)
{
    const char *draft, *path = request->path;

    switch (request->letter) {
    case SYNC_STORE:
        draft = receive_draft(request, SYNC_PROFILE, false);
        return draft ? store_add(request->id, request->mode, draft) : -1;
    case SYNC_COPY:
    case SYNC_LINK:
        return check_out(request);
    case SYNC_WRITE:
        draft = receive_draft(request, path, S_ISLNK(request->mode));
        return draft ? store_place(draft, path) : -1;
    case SYNC_MAKE:
        return store_make(path, request->mode);
    case SYNC_UNLINK:
        return store_unlink(path);
    case SYNC_REMOVE:
        store_remove(path);
        return 0;
    default:
        changes_commit();
        return 0;
    }
}

static void list_names(const char *path, FILE *answer)
{
    DIR *stream = opendir(path);

    for (const struct dirent *entry; stream && (entry = readdir(stream));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            fwrite(entry->d_name, 1, strlen(entry->d_name) + 1, answer);
    if (stream)
        closedir(stream);
}

static void probe_one(char *address, int port, FILE *answer)
{
    const char *target = target_text((struct target){address, port});

    if (strncmp(address, "127.", 4) != 0 && is_reachable(target))
        fwrite(target, 1, strlen(target) + 1, answer);
}

/* Tries the API server and the name servers, which every cluster has. */
static void probe(FILE *answer)
{
    char *settings = read_whole("/etc/resolv.conf", &(size_t){0}), address[64];
    char *server = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");

    if (server && port)
        probe_one(server, (int)strtol(port, NULL, 10), answer);
    for (char *rest = settings, *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "nameserver %63[0-9a-f.:]", address) == 1)
            probe_one(address, 53, answer);
    free(settings);
}

static int look_up(struct request *request, FILE *answer)
{
    char id[ID_LEN + 1] = "";

    if (request->letter == SYNC_NAMES)
        list_names(request->path, answer);
    if (request->letter == SYNC_PROBE)
        probe(answer);
    while (request->letter == SYNC_LACKS && read_bytes(request, id, ID_LEN) > 0)
        fputc(store_has(id) ? '0' : '1', answer);
    return request->letter == SYNC_LIST ? changes_list(request->path, answer) : 0;
}

static void note_failure(const struct request *request)
{
    first_error = text("%s%s%s", request->path, *request->path ? ": " : "", strerror(errno));
}

static void begin_answer(long long size)
{
    printf("%s%c%lld%c", first_error, '\0', size, '\0');
}

static void answer_in_memory(struct request *request)
{
    char *bytes = NULL;
    size_t len = 0;
    FILE *answer = open_memstream(&bytes, &len);

    if (!answer)
        die("allocate memory");
    if (!*first_error && look_up(request, answer) < 0)
        note_failure(request);
    fclose(answer);
    begin_answer((long long)len);
    fwrite(bytes, 1, len, stdout);
    free(bytes);
}

/* A file that shrinks meanwhile is padded. It has a new stamp by then, and is fetched again. */
static void answer_with_file(const struct request *request)
{
    static char chunk[CHUNK];
    int fd = store_open(request->path, S_ISLNK(request->mode) ? O_PATH : O_RDONLY);
    struct stat info = {0};

    if ((fd < 0 || fstat(fd, &info) < 0) && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        note_failure(request);
    off_t left = (info.st_mode & S_IFMT) == (request->mode & S_IFMT) ? info.st_size : -1;
    begin_answer(left);
    for (size_t len; left > 0; left -= (off_t)len) {
        len = left < CHUNK ? (size_t)left : CHUNK;
        alarm(IDLE_SECONDS);
        if ((S_ISLNK(info.st_mode) ? readlinkat(fd, "", memset(chunk, 0, len), len)
                                   : read(fd, memset(chunk, 0, len), len)) < 0)
            die(text("read %s", request->path));
        fwrite(chunk, 1, len, stdout);
    }
    close(fd);
    changes_note_sent(request->path);
}

int sync_serve(void)
{
    static const char silent[] = {SYNC_STORE,  SYNC_COPY,   SYNC_LINK,   SYNC_WRITE, SYNC_MAKE,
                                  SYNC_REMOVE, SYNC_UNLINK, SYNC_COMMIT, 0};
    static char dropped[CHUNK];

    signal(SIGALRM, give_up);
    signal(SIGPIPE, give_up);
    store_prepare();
    for (struct request request; alarm(IDLE_SECONDS), (request.letter = getchar()) != EOF;) {
        request.path = read_field();
        request.id = read_field();
        request.mode = (mode_t)read_number(8);
        request.left = read_number(10);
        if (request.letter == SYNC_GET)
            answer_with_file(&request);
        else if (!strchr(silent, request.letter))
            answer_in_memory(&request);
        else if (!*first_error && carry_out(&request) < 0)
            note_failure(&request);
        while (read_bytes(&request, dropped, sizeof(dropped)) > 0)
            continue;
        fflush(stdout);
        free(request.path);
        free(request.id);
    }
    return 0;
}
