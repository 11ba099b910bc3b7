/*
 * Preloaded into lowntfs-3g, which calls this to list every name in lower case when it ignores
 * case. A Mac lists a name as it was typed, and dbox's copy of a repository needs its `HEAD`.
 */
#include <stdint.h>

void ntfs_name_locase(uint16_t *name, uint32_t len, const uint16_t *table, uint32_t table_len)
{
    (void)name, (void)len, (void)table, (void)table_len;
}
