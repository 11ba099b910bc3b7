/* A name server's answer to the firewall: every address that is taken from it stands in it. */
#include "inside/resolver.c" /* for its reader, which is otherwise reached only by a socket */

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct queries queries = {0};
    struct destinations found = {0};

    add_query(&queries, (struct destination){.port = 22}, "a.test", TYPE_A);
    memcpy(queries.at->bytes, "id", 2);
    read_answer(&queries, data, len, &found);
    assert(found.len == 0 || queries.unanswered == 0);
    for (size_t i = 0; i < found.len; i++) {
        const uint8_t *end = found.at[i].range.bytes + RANGE_V4_AT;

        assert(found.at[i].port == 22 && found.at[i].range.bits == 128);
        assert(memmem(data, len, end, sizeof(found.at[i].range.bytes) - RANGE_V4_AT));
    }
    free(queries.at);
    free(found.at);
    return 0;
}
