/* SHA-256 digests, git's ids and random ids. */
#include "base/base.h"

#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/version.h>
#include <sys/random.h>

enum { SHORT_BYTES = 8 };

const char *hex_of(const uint8_t *bytes, size_t len)
{
    char *text = arena_alloc(BASE16_ENCODE_LENGTH(len) + 1);

    base16_encode_update(text, len, bytes);
    return text;
}

/* Nettle 4 has dropped the length from its digest functions. */
#if NETTLE_VERSION_MAJOR >= 4
#define SUM(function, state, size, sum) function(state, sum)
#else
#define SUM(function, state, size, sum) function(state, size, sum)
#endif

/* Writes the sum, and returns its length. */
size_t digest_sum(struct digest digest, uint8_t sum[DIGEST_MOST])
{
    if (digest.is_sha1)
        SUM(sha1_digest, &digest.sha1, SHA1_DIGEST_SIZE, sum);
    else
        SUM(sha256_digest, &digest.sha, SHA256_DIGEST_SIZE, sum);
    return digest.is_sha1 ? SHA1_DIGEST_SIZE : SHA256_DIGEST_SIZE;
}

struct digest digest_new(void)
{
    struct digest digest = {0};

    sha256_init(&digest.sha);
    return digest;
}

/* A digest of the kind that a repository uses. With a `type`, it begins as an object's id does. */
struct digest digest_for_git(bool is_sha256, const char *type, uint64_t size)
{
    struct digest digest = digest_new();
    char head[64];

    if ((digest.is_sha1 = !is_sha256))
        sha1_init(&digest.sha1);
    if (type) {
        snprintf(head, sizeof(head), "%.20s %ju", type, (uintmax_t)size);
        digest_text(&digest, head);
    }
    return digest;
}

void digest_bytes(struct digest *digest, const void *data, size_t len)
{
    if (digest->is_sha1)
        sha1_update(&digest->sha1, len, data);
    else
        sha256_update(&digest->sha, len, data);
}

/* The terminator goes in too, so that "a", "bc" differs from "ab", "c". */
void digest_text(struct digest *digest, const char *text)
{
    text = text ? text : "";
    digest_bytes(digest, text, strlen(text) + 1);
}

const char *digest_whole(struct digest digest)
{
    uint8_t sum[DIGEST_MOST];

    return hex_of(sum, digest_sum(digest, sum));
}

const char *digest_short(struct digest digest)
{
    return text_copy(digest_whole(digest), (size_t)2 * SHORT_BYTES);
}

struct id digest_id(struct digest digest)
{
    uint8_t sum[DIGEST_MOST];
    struct id id;

    digest_sum(digest, sum);
    memcpy(id.bytes, sum, ID_SIZE);
    return id;
}

const char *id_text(struct id id)
{
    return hex_of(id.bytes, ID_SIZE);
}

const char *digest_of(struct list texts)
{
    struct digest digest = digest_new();

    FOR_EACH_TEXT (text, texts)
        digest_text(&digest, text);
    return digest_short(digest);
}

const char *sha256_hex(const char *text)
{
    struct digest digest = digest_new();

    digest_bytes(&digest, text, strlen(text));
    return digest_whole(digest);
}

/* The id that git gives a file with these bytes, in a repository of either kind. */
const char *git_blob_id(struct buf bytes, bool is_sha256)
{
    struct digest digest = digest_for_git(is_sha256, "blob", bytes.len);

    digest_bytes(&digest, buf_text(&bytes), bytes.len);
    return digest_whole(digest);
}

const char *random_hex(void)
{
    uint8_t bytes[SHORT_BYTES];

    if (getentropy(bytes, sizeof(bytes)) < 0)
        abort();
    return hex_of(bytes, sizeof(bytes));
}

const char *base64_of(const char *text)
{
    char *encoded = arena_alloc(BASE64_ENCODE_RAW_LENGTH(strlen(text)) + 1);

    base64_encode_raw(encoded, strlen(text), (const uint8_t *)text);
    return encoded;
}
