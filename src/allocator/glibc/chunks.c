#include "allocator/glibc/chunks.h"

#include <sys/param.h>

#define FIRST_SPAN 1024
/* A read costs about as much as copying this many bytes. */
#define READ_COST 8192
/* Inside a heap, other bytes next to never pass for this many chunks. */
#define SOUND_CHAIN 8
/* Somebody else's memory could hold anything, so a segment must show more, or reach its end. */
#define SOUND_SEGMENT 4096
/* What a search may spend on chains that fail, in chunks. It earns one for each byte that it passes
 * over, and a read costs as much as many chunks. */
#define SPARE_EFFORT (1U << 23)
#define READ_EFFORT 512
#define FENCE_SIZE 16

void chunk_reader_load(struct chunk_reader *reader, uint64_t address)
{
    bool follows = reader->length && address - (reader->start + reader->length) < READ_COST;
    uint64_t end = address + sizeof(struct chunk);

    reader->span = follows ? MIN(4 * reader->span, WINDOW_BYTES) : FIRST_SPAN;
    /* The kernel copies a page's length at a time, and looks up two pages if that is not aligned.
     */
    reader->start = follows ? address - address % MIN_PAGE_SIZE : address;
    end = MAX(end, MIN(reader->start + reader->span, reader->heap.end));
    reader->gaps |= image_read(reader->image, reader->start, reader->window, end - reader->start);
    reader->length = end - reader->start - sizeof(struct chunk) + 1;
}

void chunk_reader_forget(struct chunk_reader *reader)
{
    reader->length = 0;
}

enum chunk_kind chunk_kind_at_end(const struct arena_heap *heap, uint64_t address, uint64_t header)
{
    uint64_t size = chunk_size(header), after = heap->end - address - size;
    uint64_t to_page = -address % MIN_PAGE_SIZE;
    bool is_last = heap->is_open_ended
                       ? address == heap->top && (address + size) % MIN_PAGE_SIZE == 0
                       : !after;

    if (size >= MIN_CHUNK && is_last)
        return (header & (PREVIOUS_IN_USE | NOT_MAIN_ARENA)) == PREVIOUS_IN_USE ? CHUNK_TOP
                                                                                : CHUNK_INVALID;
    /* It was the top, which has moved on. */
    if (size >= MIN_CHUNK && after >= MIN_CHUNK)
        return CHUNK_ORDINARY;
    if (heap->info)
        return size && size <= MIN_CHUNK && after == FENCE_SIZE && !(header & NOT_MAIN_ARENA)
                   ? CHUNK_FENCE
                   : CHUNK_INVALID;
    /* There are two stubs before the end of a page, and a third if little was left of the top. */
    return size == FENCE_SIZE && (to_page == 2UL * FENCE_SIZE || to_page == 3UL * FENCE_SIZE)
               ? CHUNK_FENCE
               : CHUNK_INVALID;
}

bool chunk_may_start_segment(const struct chunk *chunk)
{
    return !chunk->previous_size && chunk->header % CHUNK_ALIGNMENT == PREVIOUS_IN_USE &&
           chunk->header > MIN_CHUNK;
}

/* Leaves the window where it is. */
static struct chunk probe(struct chunk_reader *reader, uint64_t address, uint64_t *effort)
{
    struct chunk chunk;

    ++*effort;
    if (address - reader->start < reader->length)
        return chunk_at(reader, address);
    *effort += READ_EFFORT;
    image_read(reader->image, address, &chunk, sizeof(chunk));
    return chunk;
}

static bool starts_chain(struct chunk_reader *reader, uint64_t address, uint64_t header, int length,
                         uint64_t *effort)
{
    const struct arena_heap *heap = &reader->heap;

    for (int i = 0; i < length; i++) {
        enum chunk_kind kind = chunk_kind_of(heap, address, header);

        /* The top leaves its header behind when it moves back. */
        if (kind == CHUNK_TOP)
            return address >= heap->top;
        if (kind != CHUNK_ORDINARY)
            return kind == CHUNK_FENCE && (i || heap->info);
        if (address == heap->top && i)
            return true;
        address += chunk_size(header);

        struct chunk next = probe(reader, address, effort);
        if (!chunks_agree(heap, header, &next))
            return false;
        header = next.header;
    }
    return chunk_kind_of(heap, address, header) != CHUNK_INVALID;
}

/* Gives the start of the next resident page, or `to`. */
static uint64_t skip_absent(struct process_image *image, uint64_t address, uint64_t to)
{
    uint8_t uses[512];

    while (address < to && !image_has_ended(image)) {
        size_t count = MIN(sizeof(uses), (to - address) / image->page_size + 1);

        image_pages(image, address, uses, count);
        for (size_t i = 0; i < count; i++) {
            if (uses[i] == PAGE_ANONYMOUS || uses[i] == PAGE_OF_FILE)
                return address;
            address += image->page_size - address % image->page_size;
        }
    }
    return to;
}

uint64_t chunks_find(struct chunk_reader *reader, uint64_t from, uint64_t to, bool is_segment)
{
    int length = is_segment ? SOUND_SEGMENT : SOUND_CHAIN;

    /* A corrupt end could be anywhere, so the search keeps to memory that is known to be there. */
    if (!reader->heap.info)
        to = MIN(to, private_memory_end(reader->image, reader->heap.start));
    for (uint64_t address = from; address < to; address += CHUNK_ALIGNMENT) {
        if (address - reader->start >= reader->length &&
            (address = skip_absent(reader->image, address, to)) >= to)
            break;

        struct chunk chunk = chunk_at(reader, address);
        uint64_t effort = 0;

        reader->search_debt -= MIN(reader->search_debt, CHUNK_ALIGNMENT);
        if (!chunk.header || (is_segment && !chunk_may_start_segment(&chunk)))
            continue;
        if (starts_chain(reader, address, chunk.header, length, &effort))
            return address;
        if ((reader->search_debt += effort) > SPARE_EFFORT)
            break;
    }
    return 0;
}

bool chunks_reach_end(struct chunk_reader *reader, uint64_t *address)
{
    const struct arena_heap *heap = &reader->heap;
    uint64_t header = chunk_at(reader, *address).header;
    enum chunk_kind kind;

    while ((kind = chunk_kind_of(heap, *address, header)) == CHUNK_ORDINARY &&
           *address != heap->top) {
        struct chunk next = chunk_at(reader, *address + chunk_size(header));

        if (!chunks_agree(heap, header, &next) ||
            chunk_kind_of(heap, *address + chunk_size(header), next.header) == CHUNK_INVALID)
            return false;
        *address += chunk_size(header);
        header = next.header;
    }
    return kind != CHUNK_INVALID;
}
