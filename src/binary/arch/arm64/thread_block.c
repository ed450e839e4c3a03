#include "binary/arch/thread_block.h"

/* The record has no pointer to itself, and its size differs among versions. These fields have kept
 * their places: the id, the distance from a robust mutex's link to its lock, the first block of
 * thread-specific data, and the table of such blocks, which starts with that one's address. */
#define RECORD_ALIGNMENT 16
#define THREAD_ID_OFFSET 208
#define LOCK_DISTANCE_OFFSET 232
#define LOCK_DISTANCE (-32)
#define FIRST_BLOCK_OFFSET 272
#define BLOCK_TABLE_OFFSET 784

#define WORDS_TO_TABLE ((BLOCK_TABLE_OFFSET - LOCK_DISTANCE_OFFSET) / sizeof(uint64_t))

const bool tls_follows_thread_record = true;

uint64_t thread_record_among(const uint64_t *words, size_t count, uint64_t address)
{
    uint64_t record = address - LOCK_DISTANCE_OFFSET, found = 0;

    for (size_t i = 0; i + WORDS_TO_TABLE < count; i++, record += sizeof(*words))
        if (record % RECORD_ALIGNMENT == 0 && words[i] == (uint64_t)LOCK_DISTANCE &&
            words[i + WORDS_TO_TABLE] == record + FIRST_BLOCK_OFFSET)
            found = record;
    return found;
}

uint64_t thread_id_address(uint64_t record)
{
    return record + THREAD_ID_OFFSET;
}
