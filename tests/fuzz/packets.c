/* A packet that the firewall has refused: its target is one address, as allow_hosts names it. */
#include "inside/refusals.c" /* for its reader, which is otherwise reached only by a socket */

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    size_t head = NLMSG_SPACE(sizeof(struct nfgenmsg));
    struct nlmsghdr *message = calloc(1, head + len);
    char target[RANGE_TEXT + sizeof("[]:65535")];
    struct destination destination;

    message->nlmsg_len = (uint32_t)(head + len);
    memcpy((char *)message + head, data, len);
    if (read_message(message, target, sizeof(target))) {
        assert(destination_parse(target, &destination));
        assert(!*destination.name && destination.range.bits == 128);
        assert(memmem(data, len, destination.range.bytes + RANGE_V4_AT,
                      sizeof(destination.range.bytes) - RANGE_V4_AT));
    }
    free(message);
    return 0;
}
