#include "binary/arch/thread_block.h"

/* The ABI has the first word point to itself. glibc aligns the block, and repeats that address in
 * the third word. */
#define BLOCK_ALIGNMENT 64
#define THREAD_ID_OFFSET 0x2d0

const bool tls_follows_thread_record = false;

uint64_t thread_record_among(const uint64_t *words, size_t count, uint64_t address)
{
    uint64_t found = 0;

    for (size_t i = 0; i + 2 < count; i++, address += sizeof(*words))
        if (address % BLOCK_ALIGNMENT == 0 && words[i] == address && words[i + 2] == address &&
            words[i + 1] != address)
            found = address;
    return found;
}

uint64_t thread_id_address(uint64_t record)
{
    return record + THREAD_ID_OFFSET;
}
