/* SHA-256 digests and random ids, in hex. */
#include "base/base.h"

#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <nettle/version.h>
#include <sys/random.h>

enum { SHORT_BYTES = 8 };

static const char *hex(const uint8_t *bytes, size_t len)
{
    char *text = arena_alloc(BASE16_ENCODE_LENGTH(len) + 1);

    base16_encode_update(text, len, bytes);
    return text;
}

static const char *finish(struct digest digest, size_t len)
{
    uint8_t sum[SHA256_DIGEST_SIZE];

#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&digest.sha, sum);
#else
    sha256_digest(&digest.sha, sizeof(sum), sum);
#endif
    return hex(sum, len);
}

struct digest digest_new(void)
{
    struct digest digest;

    sha256_init(&digest.sha);
    return digest;
}

void digest_bytes(struct digest *digest, const void *data, size_t len)
{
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
    return finish(digest, SHA256_DIGEST_SIZE);
}

const char *digest_short(struct digest digest)
{
    return finish(digest, SHORT_BYTES);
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
    return finish(digest, SHA256_DIGEST_SIZE);
}

/* The id that git gives a file with these bytes, in a repository of either kind. */
const char *git_blob_id(struct buf bytes, bool is_sha256)
{
    struct buf blob = {0};
    struct sha1_ctx sha1;
    uint8_t sum[SHA1_DIGEST_SIZE];

    buf_fmt(&blob, "blob %zu", bytes.len);
    buf_add(&blob, "", 1);
    buf_add(&blob, buf_text(&bytes), bytes.len);
    if (is_sha256) {
        struct digest digest = digest_new();

        digest_bytes(&digest, blob.data, blob.len);
        return finish(digest, SHA256_DIGEST_SIZE);
    }
    sha1_init(&sha1);
    sha1_update(&sha1, blob.len, (const uint8_t *)blob.data);
#if NETTLE_VERSION_MAJOR >= 4
    sha1_digest(&sha1, sum);
#else
    sha1_digest(&sha1, sizeof(sum), sum);
#endif
    return hex(sum, sizeof(sum));
}

const char *random_hex(void)
{
    uint8_t bytes[SHORT_BYTES];

    if (getentropy(bytes, sizeof(bytes)) < 0)
        abort();
    return hex(bytes, sizeof(bytes));
}

const char *base64_of(const char *text)
{
    char *encoded = arena_alloc(BASE64_ENCODE_RAW_LENGTH(strlen(text)) + 1);

    base64_encode_raw(encoded, strlen(text), (const uint8_t *)text);
    return encoded;
}
