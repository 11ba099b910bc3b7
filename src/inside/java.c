/*
 * Java reads neither https_proxy nor SSL_CERT_FILE. Where dbox has set those, this tells it the
 * same through JAVA_TOOL_OPTIONS, which every JVM reads.
 */
#include "inside/inside.h"

#define OPTIONS "JAVA_TOOL_OPTIONS"
#define TRUST_STORE "/dev/shm/dbox-roots.jks"
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"

/* Decodes in place, up to the dash that ends a PEM block, and returns the length. */
static size_t base64_decode(char *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned bits = 0, count = 0;
    size_t len = 0;

    for (const char *at = bytes; *at && *at != '-'; at++) {
        const char *digit = strchr(digits, *at);

        if (!digit)
            continue;
        bits = bits << 6 | (unsigned)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            bytes[len++] = (char)(bits >> count);
        }
    }
    return len;
}

static void put_number(FILE *file, uint64_t number, int size)
{
    while (size-- > 0)
        putc((int)(number >> 8 * size & 0xff), file);
}

static void put_name(FILE *file, const char *name)
{
    put_number(file, strlen(name), 2);
    fputs(name, file);
}

/* The JKS format, which every Java reads. It needs no closing digest, since it has no password. */
static void put_trust_store(FILE *file, char *pem)
{
    enum { VERSION = 2, TRUSTED_CERTIFICATE = 2 };
    size_t count = 0;

    for (const char *at = pem; (at = strstr(at, PEM_BEGIN)); at++)
        count++;
    put_number(file, 0xfeedfeed, 4);
    put_number(file, VERSION, 4);
    put_number(file, count, 4);
    for (char *at = pem; (at = strstr(at, PEM_BEGIN));) {
        at += strlen(PEM_BEGIN);
        size_t len = base64_decode(at);

        put_number(file, TRUSTED_CERTIFICATE, 4);
        put_name(file, text("dbox%zu", count--));
        put_number(file, 0, 8); /* when it was added */
        put_name(file, "X.509");
        put_number(file, len, 4);
        fwrite(at, 1, len, file);
        at += len;
    }
}

/*
 * Writes the trust store, and returns the option for it. Commands in one service share the file, so
 * it is replaced by a rename.
 */
static const char *trust_option(void)
{
    const char *roots = getenv("SSL_CERT_FILE");

    if (!roots || (!streq(roots, SIDECAR_ROOTS) && !starts_with(roots, "/sandbox/")))
        return "";
    const char *partial = text(TRUST_STORE ".%d", (int)getpid());
    char *pem = read_whole(roots, &(size_t){0});
    FILE *file = pem ? fopen(partial, "we") : NULL;

    if (file)
        put_trust_store(file, pem);
    if (file && fclose(file) == 0 && rename(partial, TRUST_STORE) == 0)
        return "-Djavax.net.ssl.trustStore=" TRUST_STORE " ";
    unlink(partial);
    say("warning: cannot write " TRUST_STORE ", so Java will not trust %s", roots);
    return "";
}

/* Java adds the loopback addresses to nonProxyHosts by itself. */
static const char *proxy_options(void)
{
    const char *proxy = getenv("https_proxy");
    char hostname[256] = "localhost";

    if (!proxy || !streq(proxy, text("http://127.0.0.1:%d", PROXY_PORT)))
        return "";
    gethostname(hostname, sizeof(hostname) - 1);
    return text("-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%d -Dhttps.proxyHost=127.0.0.1 "
                "-Dhttps.proxyPort=%d -Dhttp.nonProxyHosts=%s ",
                PROXY_PORT, PROXY_PORT, hostname);
}

/*
 * Options from the image or the user come last, and so win. If the config unsets the variable, it
 * stays unset.
 */
void java_configure(const struct exec_request *request)
{
    const char *own = getenv(OPTIONS);

    FOR_EACH_ITEM (step, request->setup.variables)
        if (step->kind == STEP_UNSET && streq(step->text, OPTIONS) && !own)
            return;
    /* A command that joins a run has that run's options already. */
    if (request->take_variables)
        return;
    const char *options = text("%s%s", proxy_options(), trust_option());
    if (*options)
        setenv(OPTIONS, text("%s%s", options, own ? own : ""), 1);
}
