#include "allocator/glibc/mapped.h"

#include "allocator/glibc/chunks.h"

#include <sys/param.h>

#define PAGES_AT_ONCE 512
#define MAX_MOVED_LEAD (64U << 20)
#define HUGE_PAGES_FLAG 1 /* in `previous_size`, from 2.43 on */
/* The reads in other memory that a first search makes. After them it looks only at the start of
 * each mapping and behind each chunk, which is where most chunks are. */
#define FIRST_EFFORT 4096
/* A full search passes over this many untouched stretches of PAGES_AT_ONCE. That is 128 GiB, unless
 * the kernel can skip them. */
#define MAX_EMPTY_STRETCHES 65536

struct search {
    const struct glibc_malloc *state;
    struct process_image *image;
    struct mapped_chunks *out;
    uint64_t expected_bytes;
    uint64_t found_bytes;
    uint64_t effort_left;
    uint64_t empty_left;
    /* A huge page makes untouched memory resident. Reading through its zeroes is slow. */
    bool reads_zeroes;
};

/* `lead` is the distance from the mapping's start, which the chunk must state. */
static bool describe(uint64_t start, uint64_t lead, const uint64_t *words, struct mapped_chunk *out)
{
    uint64_t block = start + lead + GLIBC_CHUNK_HEADER, size = size_glibc(words[1], block);

    if ((words[0] & ~(uint64_t)HUGE_PAGES_FLAG) != lead || words[1] % 8 != GLIBC_OWN_MAPPING ||
        !size || size > UINT64_MAX / 4)
        return false;
    *out = (struct mapped_chunk){start, roundup(block + size, MIN_PAGE_SIZE), block, size, false};
    return true;
}

static bool describe_at(struct process_image *image, uint64_t block, struct mapped_chunk *chunk)
{
    uint64_t words[2], lead = block - GLIBC_CHUNK_HEADER - chunk->start;

    return !image_read(image, block - GLIBC_CHUNK_HEADER, words, sizeof(words)) &&
           describe(chunk->start, lead, words, chunk);
}

/* Gives the first resident page, or the end of the pages that were looked at. */
static uint64_t next_resident(struct process_image *image, uint64_t address, uint64_t end)
{
    uint8_t uses[PAGES_AT_ONCE];
    size_t count = MIN(sizeof(uses), (end - address) / image->page_size), i = 0;

    /* Most often it is the first, and one page is far quicker to look up. */
    image_pages(image, address, uses, 1);
    if (uses[0] != PAGE_ANONYMOUS)
        image_pages(image, address, uses, count);
    while (i < count && uses[i] != PAGE_ANONYMOUS)
        i++;
    return address + i * image->page_size;
}

static bool is_zero(struct process_image *image, uint64_t page)
{
    uint64_t words[MIN_PAGE_SIZE / 8], any = 0;

    for (uint64_t at = 0; !any && at < image->page_size; at += sizeof(words)) {
        image_read(image, page + at, words, sizeof(words));
        for (size_t i = 0; i < COUNT_OF(words); i++)
            any |= words[i];
    }
    return !any;
}

/* memalign writes a second header further on, and leaves the first and the bytes between them. */
static void find_aligned_block(const struct search *search, struct mapped_chunk *chunk)
{
    struct process_image *image = search->image;
    uint64_t words[MIN_PAGE_SIZE / 8], start = chunk->start, end = chunk->end;

    image_read(image, start, words, sizeof(words));
    for (uint64_t offset = MIN_CHUNK; offset <= sizeof(words); offset *= 2)
        if (describe(start, offset - GLIBC_CHUNK_HEADER, words + offset / 8 - 2, chunk))
            return;
    if (words[2] != words[COUNT_OF(words) - 1])
        return;
    for (uint64_t block = start + MIN_PAGE_SIZE; (block += block & -block) < end;)
        if (describe_at(image, block, chunk))
            return;
    /* realloc may have moved it, after which it is no longer aligned. */
    end = MIN(end, start + MAX_MOVED_LEAD);
    for (uint64_t from = start + image->page_size; from < end && !image_has_ended(image);) {
        uint64_t limit = MIN(end, from + PAGES_AT_ONCE * image->page_size);
        uint64_t page = next_resident(image, from, end);

        from = page < limit ? page + image->page_size : limit;
        if (page < limit && !(search->reads_zeroes && is_zero(image, page))) {
            describe_at(image, from, chunk);
            return;
        }
    }
}

static bool overlaps_heap(const struct glibc_malloc *state, const struct mapped_chunk *chunk)
{
    size_t below = array_count_while(heap, &state->heaps, heap->start < chunk->end);
    const struct arena_heap *last = below ? &state->heaps.items[below - 1] : NULL;

    return last && (last->is_open_ended ? last->start >= chunk->start : last->end > chunk->start);
}

/* Gives the end of the chunk that starts at a page, or 0. */
static uint64_t examine(struct search *search, uint64_t page)
{
    struct mapped_chunk chunk;
    struct chunk first;

    image_read(search->image, page, &first, sizeof(first));
    if (search->state->is_scattered && chunk_may_start_segment(&first))
        *array_add(&search->out->segments) = page;
    if (!describe(page, 0, (const uint64_t[]){first.previous_size, first.header}, &chunk))
        return 0;
    find_aligned_block(search, &chunk);
    if (chunk.end - page > search->expected_bytes || overlaps_heap(search->state, &chunk))
        return 0;
    /* It is false, or it has grown since the mappings were read. */
    chunk.is_doubtful = chunk.end > private_memory_end(search->image, page);
    *array_add(&search->out->list) = chunk;
    search->found_bytes += chunk.end - page;
    return chunk.end;
}

static bool spend(uint64_t *left)
{
    return *left && (*left)--;
}

/* Gives where it ended, which a chunk may have carried into a later mapping. */
static uint64_t search_mapping(struct search *search, uint64_t address, uint64_t end)
{
    uint64_t page_size = search->image->page_size;

    while (address < end && !image_has_ended(search->image)) {
        const struct arena_heap *heap = glibc_heap_at(search->state, address + page_size - 1);
        const struct address_range *reserved = image_reserved_at(search->image, address);
        uint64_t chunk_end;

        if (heap && !heap->is_open_ended) {
            address = roundup(heap->end, page_size);
        } else if (reserved) {
            address = roundup(MIN(reserved->end, end), page_size);
        } else if ((chunk_end = examine(search, address))) {
            address = roundup(chunk_end, page_size);
        } else {
            uint64_t from = address + page_size, stretch = PAGES_AT_ONCE * page_size;

            do {
                if (address == from)
                    from = image_skip_unused(search->image, from, end);
                if (from >= end || !spend(&search->effort_left))
                    return end;
                address = next_resident(search->image, from, end);
            } while (address == (from += stretch) && spend(&search->empty_left));
            if (address == from)
                return end;
        }
    }
    return address;
}

static void search_all(struct search *search, uint64_t effort)
{
    uint64_t address = 0;

    mapped_chunks_free(search->out);
    search->expected_bytes = glibc_mapped_bytes(search->state);
    search->found_bytes = 0;
    search->effort_left = effort;
    search->empty_left = MAX_EMPTY_STRETCHES;
    if (!search->expected_bytes && !search->state->is_scattered)
        return;
    array_each (mapping, &search->image->mappings)
        if (mapping->is_readable && mapping_may_hold_chunks(mapping))
            address = search_mapping(search, MAX(address, mapping->start), mapping->end);
}

/* Chunks that were freed during the search would make the sum too large. */
static void drop_freed(struct search *search)
{
    size_t kept = 0;

    array_each (chunk, &search->out->list) {
        struct mapped_chunk now = *chunk;

        if (describe_at(search->image, chunk->block, &now) && now.end == chunk->end)
            search->out->list.items[kept++] = *chunk;
        else
            search->found_bytes -= chunk->end - chunk->start;
    }
    search->out->list.count = kept;
}

/* Some are other memory that looks like a chunk. If the excess is the size of a chunk, then it is
 * one of that size. Otherwise it could be any. */
static void doubt_excess(struct search *search)
{
    uint64_t excess = search->found_bytes - search->expected_bytes;
    bool is_one = false;

    array_each (chunk, &search->out->list)
        is_one |= chunk->end - chunk->start == excess;
    array_each (chunk, &search->out->list)
        chunk->is_doubtful |= !is_one || chunk->end - chunk->start == excess;
}

static bool agrees_with(const struct search *search, uint64_t counted_bytes)
{
    return glibc_mapped_chunks_agree(search->state, counted_bytes, search->found_bytes,
                                     search->out->list.count);
}

void mapped_chunks_find(const struct glibc_malloc *state, struct mapped_chunks *out)
{
    struct search search = {.state = state, .image = state->image, .out = out};

    *out = (struct mapped_chunks){0};
    search_all(&search, state->is_scattered ? UINT64_MAX : FIRST_EFFORT);
    if (!agrees_with(&search, search.expected_bytes) && !search.effort_left)
        search_all(&search, UINT64_MAX);
    if (search.found_bytes < MIN(search.expected_bytes, glibc_mapped_bytes(state)) &&
        !agrees_with(&search, search.expected_bytes)) {
        search.reads_zeroes = true;
        search_all(&search, UINT64_MAX);
    }
    if (search.found_bytes > search.expected_bytes)
        drop_freed(&search);

    /* The count may have changed meanwhile, and any sum between its two values is sound. */
    uint64_t before = search.expected_bytes, after = glibc_mapped_bytes(state);
    search.expected_bytes = MAX(before, after);
    if (agrees_with(&search, before) || agrees_with(&search, after)) {
        array_each (chunk, &out->list)
            chunk->is_doubtful = false;
    } else if (search.found_bytes > search.expected_bytes) {
        doubt_excess(&search);
    } else if (search.found_bytes < MIN(before, after)) {
        out->missing_bytes = MIN(before, after) - search.found_bytes;
    }
}

void mapped_chunks_free(struct mapped_chunks *chunks)
{
    array_free(&chunks->list);
    array_free(&chunks->segments);
}
