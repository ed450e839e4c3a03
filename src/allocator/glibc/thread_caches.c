#include "allocator/glibc/thread_caches.h"

#include "allocator/glibc/layout.h"
#include "binary/arch/thread_block.h"
#include "process/threads.h"

#include <sys/param.h>

/* The variables `tcache` and `thread_arena` are at most this many words apart. */
#define REACH 24

/* The counts come first, and then the heads. */
static const struct cache_layout {
    uint64_t chunk_size;
    size_t bins;
    size_t count_size;
} layouts[] = {
    {0x300, MAX_CACHE_BINS, 2}, /* from 2.42 */
    {0x290, SMALL_CACHE_BINS, 2},
    {0x250, SMALL_CACHE_BINS, 1}, /* up to 2.29 */
};

struct search {
    const struct glibc_malloc *state;
    struct thread_caches *out;
    struct table arenas;
    struct table seen; /* threads' records, and caches */
    ARRAY(uint64_t) records;
};

bool may_be_listed(const struct glibc_malloc *state, uint64_t block)
{
    return block % CHUNK_ALIGNMENT == 0 &&
           (glibc_heap_at(state, block) ||
            (state->is_scattered && image_mapping_at(state->image, block)));
}

/* A cache has a page of its own if M_MMAP_THRESHOLD is very low. Then its size says nothing, but
 * the size of the chunk in its last list shows where the heads start. */
static const struct cache_layout *layout_in_page(const struct glibc_malloc *state, uint64_t block)
{
    uint64_t words[2 * SMALL_CACHE_BINS];
    size_t last = COUNT_OF(words) - 1;

    image_read(state->image, block, words, sizeof(words));
    while (last && !may_be_listed(state, words[last]))
        last--;

    uint64_t bin =
        (chunk_size(image_word(state->image, words[last] - 8)) - MIN_CHUNK) / CHUNK_ALIGNMENT;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].bins * layouts[i].count_size / 8 + bin == last)
            return &layouts[i];
    return NULL;
}

/* NULL if the block is no cache. */
static const struct cache_layout *layout_of(const struct glibc_malloc *state, uint64_t block)
{
    uint64_t header = image_word(state->image, block - 8), size = chunk_size(header);

    if (header & GLIBC_OWN_MAPPING)
        return size <= state->image->page_size ? layout_in_page(state, block) : NULL;
    /* malloc may leave on a chunk a rest that is too small to be one. */
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (size - layouts[i].chunk_size < MIN_CHUNK)
            return &layouts[i];
    return NULL;
}

/* Returns whether the block has the size and the contents of a cache. */
static bool add_cache(struct search *search, uint64_t block, bool is_guess)
{
    struct process_image *image = search->state->image;
    const struct cache_layout *layout = layout_of(search->state, block);
    uint64_t heads[MAX_CACHE_BINS];

    if (!layout)
        return false;

    struct thread_cache cache = {block - GLIBC_CHUNK_HEADER,
                                 block + layout->bins * layout->count_size, layout->bins, is_guess};
    image_read(image, cache.heads, heads, cache.bins * sizeof(*heads));
    for (size_t i = 0; i < cache.bins; i++)
        if (heads[i] % CHUNK_ALIGNMENT || (heads[i] && heads[i] < MIN_PAGE_SIZE))
            return false;
    if (!table_find(&search->seen, block))
        *array_add(&search->out->list) = cache;
    table_put(&search->seen, block);
    return true;
}

static void add_record(struct search *search, uint64_t record)
{
    if (!record || table_find(&search->seen, record))
        return;
    table_put(&search->seen, record);
    *array_add(&search->records) = record;
}

/* After a fork, the child has the stacks and the caches of all the parent's threads. */
static void list_records(struct search *search)
{
    struct process_image *image = search->state->image;

    array_each (thread, &image->threads) {
        add_record(search, thread->record);
        search->out->misses_threads |= !thread->record && !thread->has_exited;
    }
    array_each (mapping, &image->mappings)
        if (!glibc_heap_at(search->state, mapping->end - 1))
            add_record(search, image_stack_owner(image, mapping));
}

/* How far from every thread's record `thread_arena` lies, or 0. No other thread-local variable
 * holds an arena's address. A thread that has never allocated holds none, and beyond its variables
 * is other memory, so the nearest one in any thread is taken. */
static int64_t find_arena_offset(const struct search *search)
{
    struct process_image *image = search->state->image;
    uint64_t words[MIN_PAGE_SIZE / 8], limit = roundup(image->tls_bytes, 8) + sizeof(words);
    int64_t nearest = 0, step = tls_follows_thread_record ? 1 : -1;

    array_each (record, &search->records)
        for (uint64_t done = 0; done < limit && !image_has_ended(image); done += sizeof(words)) {
            size_t count = MIN(sizeof(words), limit - done) / 8;

            image_read(image, step > 0 ? *record + done + 8 : *record - done - 8 * count, words,
                       8 * count);
            for (size_t i = 1; i <= count && done + 8 * i <= limit; i++) {
                uint64_t word = words[step > 0 ? i - 1 : count - i];

                if (word && table_find(&search->arenas, word)) {
                    limit = done + 8 * i;
                    nearest = step * (int64_t)limit;
                }
            }
        }
    return nearest;
}

static void add_cache_near(struct search *search, uint64_t arena_variable)
{
    uint64_t words[2 * REACH + 1];

    if (image_read(search->state->image, arena_variable - sizeof(*words) * REACH, words,
                   sizeof(words)) &
        READ_SWAPPED)
        search->out->misses_threads = true;
    for (size_t i = 2; i < 2 * REACH + 2; i++) {
        uint64_t word = words[i % 2 ? REACH + i / 2 : REACH - i / 2];

        if ((may_be_listed(search->state, word) || word % MIN_PAGE_SIZE == GLIBC_CHUNK_HEADER) &&
            add_cache(search, word, false))
            return;
    }
}

void thread_caches_find(const struct glibc_malloc *state, struct thread_caches *out)
{
    struct search search = {state, out, .arenas = TABLE_OF(bool), .seen = TABLE_OF(bool)};

    *out = (struct thread_caches){0};
    array_each (arena, &state->arenas)
        table_put(&search.arenas, arena->address);
    list_records(&search);

    int64_t offset = find_arena_offset(&search);
    out->misses_threads |= !offset;
    array_each (record, &search.records)
        if (offset)
            add_cache_near(&search, *record + (uint64_t)offset);
    /* A cache is usually its arena's first chunk. This finds the main thread's in the child of
     * another thread. */
    array_each (heap, &state->heaps)
        add_cache(&search, heap->start + GLIBC_CHUNK_HEADER, true);
    array_free(&search.records);
    table_free(&search.arenas);
    table_free(&search.seen);
}
