#include "allocator/jemalloc/resident.h"

#include <stdlib.h>
#include <sys/param.h>

static enum page_use use_at(struct resident_reader *reader, uint64_t address)
{
    uint64_t page = reader->image->page_size;

    if (address >= reader->uses_end) {
        reader->uses_start = address & -page;

        size_t count = MIN(howmany(reader->end - reader->uses_start, page), PIECE_LOOKAHEAD);
        image_pages(reader->image, address, reader->uses, count);
        reader->uses_end = reader->uses_start + count * page;
    }
    return reader->uses[(address - reader->uses_start) / page];
}

bool resident_next(struct resident_reader *reader)
{
    uint64_t page = reader->image->page_size;

    while (reader->next < reader->end && !image_has_ended(reader->image) &&
           use_at(reader, reader->next) == PAGE_UNUSED)
        reader->next = (reader->next & -page) + page;
    if (reader->next >= reader->end || image_has_ended(reader->image)) {
        free(reader->words);
        reader->words = NULL;
        return false;
    }

    uint64_t limit = MIN(reader->end, reader->next + PIECE_WORDS * sizeof(uint64_t));
    reader->address = reader->next;
    while (reader->next < limit && use_at(reader, reader->next) != PAGE_UNUSED)
        reader->next = MIN(limit, (reader->next & -page) + page);
    if (!reader->words)
        reader->words = memory_new_aligned(PIECE_WORDS * sizeof(uint64_t));
    reader->count = (reader->next - reader->address) / sizeof(uint64_t);
    reader->gaps |=
        image_read(reader->image, reader->address, reader->words, reader->next - reader->address);
    return true;
}
