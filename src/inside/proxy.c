/* The sidecar's HTTP proxy. A connection carries one tunnel, or one plain request. */
#include "inside/network.h"

struct request {
    const char *method, *authority, *path, *version; /* a tunnel has no path */
    struct target target;
    char headers[HEAD_LIMIT]; /* those that go on */
    uint64_t body_len;
    bool is_open_ended; /* its head does not tell where it ends */
    bool upgrades;
};

static bool begins(const char *line, const char *name)
{
    return strncasecmp(line, name, strlen(name)) == 0;
}

/*
 * Collects the headers to pass on. It refuses a lone CR or LF, which would let the next hop see
 * other headers than are seen here.
 */
static bool read_headers(struct request *request, char *rest)
{
    char *end = request->headers;
    int lengths = 0;

    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        if (strcspn(line, "\r") + 1 != strlen(line) || line[strcspn(line, ": \t")] != ':')
            return false;
        if (begins(line, "content-length:") && lengths++ == 0)
            request->body_len = strtoull(strchr(line, ':') + 1, NULL, 10);
        request->upgrades |= begins(line, "upgrade:");
        request->is_open_ended |= request->upgrades || begins(line, "transfer-encoding:");
        if (!begins(line, "host:") && !begins(line, "connection:") && !begins(line, "proxy-") &&
            !begins(line, "keep-alive:"))
            end += sprintf(end, "%s\n", line);
    }
    return lengths <= 1;
}

static bool parse(struct request *request, char *head)
{
    char *line = strsep(&head, "\r");

    if (!head || *head++ != '\n' || strpbrk(line, "\n\t"))
        return false;
    request->method = strsep(&line, " ");
    const char *url = strsep(&line, " ");
    request->version = line;
    if (!line || strchr(line, ' '))
        return false;
    if (strcmp(request->method, "CONNECT") == 0)
        return target_parse(url, 0, &request->target);
    if (!begins(url, "http://"))
        return false;
    url += strlen("http://");
    request->authority = text("%.*s", (int)strcspn(url, "/?"), url);
    url += strlen(request->authority);
    request->path = *url == '/' ? url : text("/%s", url);
    return target_parse(request->authority, 80, &request->target) && read_headers(request, head);
}

static void refuse(int client, struct refusal refusal)
{
    const char *body = text("dbox: %s\n", refusal.reason);

    write_text(client,
               text("HTTP/1.1 %d %sContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                    "Connection: close\r\n\r\n%s",
                    refusal.status, text("dbox: %s\r\n", refusal.reason), strlen(body), body));
}

/*
 * Serves one connection. A company's proxy would take any bytes after the request for another
 * request, to any host. So it gets nothing past the body or, if that has no known length, a tunnel.
 */
void proxy_serve(int client, const char *unused)
{
    struct request request = {0};
    struct route route;
    char *head = read_head(with_timeouts(client));

    (void)unused;
    if (!head || !parse(&request, head)) {
        refuse(client, (struct refusal){400, "that is no request for an HTTP proxy"});
        return;
    }
    struct refusal refusal = policy_check(request.target, !request.path, &route);
    if (!refusal.status && route.proxy_headers && (!request.path || request.is_open_ended)) {
        const char *answer = dial_through(route.fd, request.target, route.proxy_headers);

        if (answer)
            refusal = (struct refusal){502, text("your proxy answered: %.200s", answer)};
        route.proxy_headers = NULL;
    }
    if (refusal.status) {
        refuse(client, refusal);
        return;
    }
    if (!request.path)
        write_text(client, "HTTP/1.1 200 Connection established\r\n\r\n");
    else
        write_text(route.fd,
                   text("%s %s%s %s\r\nHost: %s\r\nConnection: %s\r\n%s%s\r\n", request.method,
                        route.proxy_headers ? text("http://%s", request.authority) : "",
                        request.path, request.version, request.authority,
                        request.upgrades ? "Upgrade" : "close",
                        route.proxy_headers ? route.proxy_headers : "", request.headers));
    relay(client, client, route.fd, route.proxy_headers ? request.body_len : UINT64_MAX);
}
