#include "allocator/glibc/heaps.h"

#include <sys/param.h>

/* A chunk is read this often before it counts as unsound. */
#define TRIES 4
/* A heap may need this many recoveries, and one more for each BYTES_PER_RECOVERY. */
#define SPARE_RECOVERIES 256
#define BYTES_PER_RECOVERY 16384
/* A block in a heap is seldom larger, since it would get a mapping of its own. */
#define MAX_SEARCHED_BLOCK (32U << 20)
/* Free chunks below this size are taken to be resident. */
#define LARGE_HOLE (64U << 10)
/* The residence of a larger one is estimated from this many stretches of it. */
#define MAX_SAMPLES 32

/* Chunks in use of one size that follow each other. */
struct chunk_run {
    uint64_t start;
    uint64_t size;
    uint64_t count;
};

static void give_run(struct heap_walk *walk, struct chunk_run run)
{
    if (run.count)
        walk->add_blocks(walk, (struct block_run){run.start + GLIBC_CHUNK_HEADER, run.size - 8,
                                                  (uint32_t)run.count, 8});
}

static uint64_t resident_bytes(struct process_image *image, uint64_t start, uint64_t pages)
{
    uint8_t uses[512];
    uint64_t step = MAX(sizeof(uses), pages / MAX_SAMPLES), resident = 0;

    for (uint64_t done = 0; done < pages; done += step) {
        uint64_t share = MIN(step, pages - done), count = MIN(sizeof(uses), share), found = 0;

        image_pages(image, start + done * image->page_size, uses, count);
        for (size_t i = 0; i < count; i++)
            found += uses[i] != PAGE_UNUSED;
        resident += count < share ? found * share / sizeof(uses) : found;
    }
    return resident * image->page_size;
}

static void add_free(struct heaps_walk *heaps, uint64_t start, uint64_t size, bool is_top)
{
    struct process_image *image = heaps->reader.image;
    uint64_t mask = image->page_size - 1, first = (start + MIN_CHUNK + mask) & ~mask;
    uint64_t last = (start + size) & ~mask, whole = last > first ? last - first : 0;
    uint64_t rest = size - whole;

    if (size >= LARGE_HOLE)
        whole = resident_bytes(image, first, whole / image->page_size);
    *(is_top ? &heaps->free.tops : &heaps->free.whole_pages) += whole;
    *(is_top ? &heaps->free.tops : &heaps->free.small_holes) += rest;
    heaps->free.outside_main += heaps->reader.heap.info ? whole + rest : 0;
}

/* Returns whether the chunk is in use, and accounts for it if it is not. */
static bool judge_chunk(struct heaps_walk *heaps, uint64_t address, struct chunk chunk,
                        bool is_free)
{
    uint64_t size = chunk_size(chunk.header);

    if (is_free) {
        add_free(heaps, address, size, false);
        return false;
    }

    enum chunk_use use = glibc_caches_judge(heaps->caches, address, &chunk);
    if (use == CHUNK_CACHED)
        heaps->free.cached += size;
    else if (use == CHUNK_RECORD)
        heaps->walk->add_range(heaps->walk, HEAP_RANGE_METADATA, address + 8, address + size + 8);
    return use == CHUNK_IN_USE;
}

/* Gives each chunk that the next one bears out. Returns the address and the header of the first
 * that is not, or that is not an ordinary one. */
static uint64_t walk_sound_chunks(struct heaps_walk *heaps, uint64_t address, uint64_t limit,
                                  uint64_t *header)
{
    struct chunk_reader *reader = &heaps->reader;
    const struct arena_heap *heap = &reader->heap;
    struct chunk chunk = chunk_at(reader, address);
    enum chunk_kind kind = chunk_kind_of(heap, address, chunk.header);
    struct chunk_run run = {0};

    while (kind == CHUNK_ORDINARY) {
        uint64_t size = chunk_size(chunk.header), end = address + size;
        struct chunk next = chunk_at(reader, end);
        bool is_free = !(next.header & PREVIOUS_IN_USE);

        kind = chunk_kind_of(heap, end, next.header);
        if (kind == CHUNK_INVALID || end >= limit || !chunks_agree(heap, chunk.header, &next))
            break;

        bool is_in_use = (!is_free && glibc_caches_exclude(heaps->caches, address, &chunk)) ||
                         judge_chunk(heaps, address, chunk, is_free);
        if (!is_in_use || size != run.size || run.count == UINT32_MAX) {
            give_run(heaps->walk, run);
            run = (struct chunk_run){is_in_use ? address : end, size, 0};
        }
        run.count += is_in_use;
        address = end;
        chunk = next;
    }
    give_run(heaps->walk, run);
    *header = chunk.header;
    return address;
}

/* Only memory whose chunks were followed is claimed, so never what somebody else took by sbrk. The
 * last block reaches one word into the next chunk. */
static void claim(struct heaps_walk *heaps, uint64_t end)
{
    if (heaps->sound_from < end)
        heaps->walk->add_range(heaps->walk, HEAP_RANGE_BLOCKS, heaps->sound_from, end);
    heaps->sound_from = heaps->floor = MAX(heaps->floor, end);
}

void heaps_walk_skip(struct heaps_walk *heaps, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    heaps->walk->add_range(heaps->walk, HEAP_RANGE_UNREAD, start, end);
    heaps->unread_bytes += end - start;
}

static void claim_blocks_before(struct heaps_walk *heaps, uint64_t chunk)
{
    if (heaps->sound_from < chunk)
        claim(heaps, chunk + 8);
}

static uint64_t resume_at(struct heaps_walk *heaps, uint64_t chunk)
{
    heaps->sound_from = chunk;
    return chunk;
}

/* The first chunk of a chain may be a stray number that happens to lead to a true header. */
static uint64_t after_first(struct chunk_reader *reader, uint64_t address)
{
    uint64_t header = chunk_at(reader, address).header;

    return chunk_kind_of(&reader->heap, address, header) == CHUNK_ORDINARY
               ? address + chunk_size(header)
               : address;
}

static uint64_t give_up(struct heaps_walk *heaps, uint64_t address, uint64_t limit)
{
    const struct arena_heap *heap = &heaps->reader.heap;
    uint64_t end = MIN(heap->end, limit);

    /* The top bounds an end that is corrupt. */
    if (!heap->info && !heap->is_open_ended)
        end = MIN(end, MAX(heap->top, private_memory_end(heaps->reader.image, heap->start)));
    claim_blocks_before(heaps, address);
    heaps_walk_skip(heaps, address, end);
    heaps->floor = MAX(heaps->floor, end);
    return 0;
}

/* These give the chunk to go on from, or 0. */
static uint64_t resynchronise(struct heaps_walk *heaps, uint64_t address, uint64_t limit)
{
    struct chunk_reader *reader = &heaps->reader;
    uint64_t found = chunks_find(reader, address + MIN_CHUNK, MIN(reader->heap.end, limit), false);

    if (!found || (found = after_first(reader, found)) >= limit)
        return give_up(heaps, address, limit);
    claim_blocks_before(heaps, address);
    heaps_walk_skip(heaps, address, found + 8);
    return resume_at(heaps, found);
}

/* Whether a block in use has something in it that could start a segment. Then its own header may be
 * foreign data that leads to a true chunk by accident. */
static bool holds_other_start(struct chunk_reader *reader, uint64_t first, uint64_t second)
{
    uint64_t end = MIN(second, first + MAX_SEARCHED_BLOCK);

    if (!(chunk_at(reader, second).header & PREVIOUS_IN_USE))
        return false;
    for (uint64_t address = first + CHUNK_ALIGNMENT; address < end; address += CHUNK_ALIGNMENT) {
        struct chunk chunk = chunk_at(reader, address);

        if (chunk_may_start_segment(&chunk) &&
            chunk_kind_of(&reader->heap, address, chunk.header) == CHUNK_ORDINARY)
            return true;
    }
    return false;
}

/* Nothing records where the main arena goes on after the memory that somebody else took by sbrk. */
static uint64_t next_segment(struct heaps_walk *heaps, uint64_t from, uint64_t limit)
{
    struct chunk_reader *reader = &heaps->reader;
    const struct maps_entry *mapping = image_mapping_at(reader->image, from);
    uint64_t end = MIN(reader->heap.end, limit);

    if (reader->heap.is_open_ended && !(mapping && text_starts_with(mapping->path, "[heap]")))
        return 0;

    uint64_t found = chunks_find(reader, from, end, true);
    if (!found)
        return reader->heap.is_open_ended ? 0 : give_up(heaps, resume_at(heaps, from), limit);

    uint64_t sure = found, second;
    while ((second = after_first(reader, sure)) < end && holds_other_start(reader, sure, second))
        sure = second;
    if (sure > found)
        heaps_walk_skip(heaps, found, sure + 8);
    return resume_at(heaps, sure);
}

static uint64_t end_at_fence(struct heaps_walk *heaps, uint64_t address, uint64_t limit)
{
    uint64_t end = roundup(address, MIN_PAGE_SIZE);

    claim(heaps, MIN(end, limit));
    heaps->recoveries--; /* this was none, and each segment takes a page of its own */
    return heaps->reader.heap.info ? 0 : next_segment(heaps, end, limit);
}

static uint64_t end_at_top(struct heaps_walk *heaps, uint64_t address, uint64_t end, uint64_t limit)
{
    end = MIN(end, limit);
    /* Only the mappings can confirm the size of the main arena's top. */
    if (!heaps->reader.heap.info)
        end = MIN(end, MAX(address + 8, private_memory_end(heaps->reader.image, address)));
    if (address < end)
        add_free(heaps, address, end - address, true);
    claim(heaps, MAX(end, address + 8));
    return 0;
}

/* malloc does that only to a heap that is all free. */
static bool was_unmapped(const struct chunk_reader *reader)
{
    uint64_t word;

    return reader->heap.info &&
           image_read(reader->image, reader->heap.info, &word, sizeof(word)) == READ_ABSENT;
}

/* Gives the chunk to go on from, or 0 at the end. Whatever stops the walk is read again, with the
 * heap's present bounds, before it is believed. */
static uint64_t walk_stretch(struct heaps_walk *heaps, uint64_t address, uint64_t limit)
{
    struct chunk_reader *reader = &heaps->reader;
    struct arena_heap *heap = &reader->heap;
    uint64_t header;

    for (int tries = 0; tries < TRIES;) {
        if (!arena_heap_refresh(reader->image, heap))
            return was_unmapped(reader) ? end_at_top(heaps, address, address, limit)
                                        : give_up(heaps, address, limit);
        if (++heaps->recoveries > SPARE_RECOVERIES + (address - heap->start) / BYTES_PER_RECOVERY)
            return give_up(heaps, address, limit);
        chunk_reader_forget(reader);

        uint64_t from = address;
        address = walk_sound_chunks(heaps, from, limit, &header);
        tries = address == from ? tries + 1 : 0;

        enum chunk_kind kind = chunk_kind_of(heap, address, header);
        if (kind == CHUNK_FENCE)
            return end_at_fence(heaps, address, limit);
        /* The heap may have grown during a long stretch, but hardly during a short one. */
        if (kind == CHUNK_TOP && address >= heap->top && address - from < WINDOW_BYTES)
            return end_at_top(heaps, address, address + chunk_size(header), limit);
        /* The top has moved back over this place. */
        if (tries && heap->top && address > heap->top && !heap->is_open_ended &&
            chunk_kind_of(heap, heap->top, chunk_at(reader, heap->top).header) == CHUNK_TOP)
            return end_at_top(heaps, address, heap->end, limit);
    }
    return resynchronise(heaps, address, limit);
}

void heaps_walk_one(struct heaps_walk *heaps, const struct arena_heap *heap, uint64_t limit)
{
    if (heap->start < heaps->floor) {
        heaps_walk_skip(heaps, heaps->floor, MIN(heap->end, limit));
        return;
    }
    heaps->reader.heap = *heap;
    heaps->recoveries = 0;
    heaps->floor = heap->start;
    for (uint64_t address = resume_at(heaps, heap->start); address;)
        address = walk_stretch(heaps, address, limit);
    heaps->main_bytes += heap->info ? 0 : heaps->floor - heap->start;
}

void heaps_walk_if_segment(struct heaps_walk *heaps, const struct arena_heap *heap, uint64_t limit)
{
    struct chunk_reader *reader = &heaps->reader;
    uint64_t end = heap->start;

    if (heap->start < MAX(heaps->floor, heaps->refuted_to))
        return;
    for (int i = 0; i < TRIES; i++) {
        reader->heap = *heap;
        chunk_reader_forget(reader);
        if (arena_heap_refresh(reader->image, &reader->heap) && chunks_reach_end(reader, &end)) {
            heaps_walk_one(heaps, heap, limit);
            return;
        }
    }
    heaps->refuted_to = end;
}
