#include "allocator/glibc/link_index.h"

#include "allocator/glibc/layout.h"

#include <stdlib.h>
#include <sys/param.h>

#define BYTES_PER_READ 16384 /* that cost as much in bulk as one read of a chunk */
#define FEWEST_READS 1024
#define MAX_LINKS (1U << 21)
#define STRETCH (256U << 10)

/* A corrupt end could be anywhere, so this keeps to memory that is known to be there. */
static uint64_t end_of(const struct glibc_malloc *state, const struct arena_heap *heap)
{
    return MAX(heap->start, MIN(heap->end, private_memory_end(state->image, heap->start)));
}

uint64_t link_index_break_even(const struct glibc_malloc *state, uint64_t arena)
{
    uint64_t bytes = 0;

    array_each (heap, &state->heaps)
        bytes += heap->arena.address == arena ? end_of(state, heap) - heap->start : 0;
    return FEWEST_READS + bytes / BYTES_PER_READ;
}

static void index_heap(struct link_index *index, const struct glibc_malloc *state,
                       const struct arena_heap *heap, uint64_t *words)
{
    struct process_image *image = state->image;
    uint64_t end = end_of(state, heap), at = heap->start - heap->start % MIN_PAGE_SIZE;

    for (; at < end && !image_has_ended(image); at += STRETCH) {
        size_t count = MIN(STRETCH, end - at) / 8;

        image_read(image, at, words, 8 * count);
        for (size_t i = 0; i + 2 < count && index->links.count < MAX_LINKS; i += 2)
            if (chunk_size(words[i + 1]) - MIN_CHUNK < FAST_BINS * CHUNK_ALIGNMENT &&
                is_aligned_address(link_target(at + 8 * i, words[i + 2], index->has_plain_links)))
                *array_add(&index->links) = (struct indexed_link){
                    at + 8 * i + chunk_size(words[i + 1]) / CHUNK_ALIGNMENT, words[i + 2]};
    }
}

void link_index_build(struct link_index *index, const struct glibc_malloc *state, uint64_t arena)
{
    uint64_t *words = memory_new_aligned(STRETCH);

    index->links.count = 0;
    array_each (heap, &state->heaps)
        if (heap->arena.address == arena && index->links.count < MAX_LINKS)
            index_heap(index, state, heap, words);
    free(words);
}

const struct indexed_link *link_index_find(const struct link_index *index, uint64_t chunk,
                                           uint64_t size)
{
    uint64_t key = chunk + size / CHUNK_ALIGNMENT;
    size_t below = array_count_while(link, &index->links, link->chunk < key);

    return below < index->links.count && index->links.items[below].chunk == key
               ? &index->links.items[below]
               : NULL;
}
