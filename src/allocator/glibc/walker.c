#include "allocator/glibc/walker.h"

#include "allocator/glibc/heaps.h"
#include "allocator/glibc/mapped.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BANNER "release version 2."
#define MAX_LIBRARY_BYTES (8U << 20)

/* What is kept from one walk to the next. */
struct known_version {
    uint64_t arena;
    unsigned minor; /* 0 if it is not known */
};

/* The shared library has a banner that it prints when it is run. A static program has none. */
static unsigned read_version(const struct process_image *image, uint64_t arena)
{
    const struct image_file *file = image_file_at(image, arena);
    char text[16384];

    if (!file || !module_is_c_library(file->module))
        return 0;

    uint64_t size = MIN(object_size(file->module->object), MAX_LIBRARY_BYTES);
    for (uint64_t offset = 0; offset < size; offset += sizeof(text) - 2 * sizeof(BANNER)) {
        size_t length = MIN(sizeof(text) - 1, size - offset);

        if (!object_read(file->module->object, offset, text, length))
            break;
        text[length] = '\0';

        const char *found = memmem(text, length, BANNER, strlen(BANNER));
        if (found && found + sizeof(BANNER) + 2 < text + length)
            return (unsigned)MIN(strtoul(found + strlen(BANNER), NULL, 10), 999);
    }
    return 0;
}

static unsigned version_of(struct heap_walk *walk, const struct glibc_malloc *state)
{
    struct known_version *known = walk->memory ? walk->memory : memory_new(1, sizeof(*known));
    uint64_t arena = state->arenas.items[0].address;

    if (known->arena != arena)
        *known = (struct known_version){arena, read_version(walk->image, arena)};
    walk->memory = known;
    return known->minor;
}

static void give_mapped(struct heaps_walk *heaps, const struct mapped_chunk *chunk)
{
    struct heap_walk *walk = heaps->walk;

    if (chunk->is_doubtful || chunk->start < heaps->floor) {
        heaps_walk_skip(heaps, chunk->start, chunk->end);
        return;
    }
    walk->add_range(walk, HEAP_RANGE_BLOCKS, chunk->start, chunk->end);
    walk->add_blocks(walk,
                     (struct block_run){chunk->block, chunk->size, 1,
                                        (uint32_t)MIN(chunk->block - chunk->start, UINT32_MAX)});
    heaps->floor = chunk->end;
}

/* Goes through three sorted lists at once, since blocks must be given by rising address. */
static void walk_in_order(struct heaps_walk *heaps, const struct glibc_malloc *state,
                          const struct mapped_chunks *mapped)
{
    for (size_t h = 0, c = 0, s = 0;;) {
        uint64_t heap = h < state->heaps.count ? state->heaps.items[h].start : UINT64_MAX;
        uint64_t chunk = c < mapped->list.count ? mapped->list.items[c].start : UINT64_MAX;
        uint64_t segment = s < mapped->segments.count ? mapped->segments.items[s] : UINT64_MAX;

        if (segment < MIN(heap, chunk)) {
            struct arena_heap candidate = {state->arenas.items[0], .start = segment,
                                           .end = private_memory_end(state->image, segment),
                                           .is_open_ended = true};

            heaps_walk_if_segment(heaps, &candidate, MIN(heap, chunk));
            s++;
        } else if (chunk < heap) {
            give_mapped(heaps, &mapped->list.items[c++]);
        } else if (h < state->heaps.count) {
            uint64_t next =
                h + 1 < state->heaps.count ? state->heaps.items[h + 1].start : UINT64_MAX;

            heaps_walk_one(heaps, &state->heaps.items[h++], MIN(next, chunk));
        } else {
            return;
        }
    }
}

/* `top` and the bins point to chunks, and so into the last word of the block before each. */
static void give_records(struct heap_walk *walk, const struct glibc_malloc *state)
{
    const struct arena *main = &state->arenas.items[0];

    walk->add_range(walk, HEAP_RANGE_METADATA, main->address, main->end);
    array_each (heap, &state->heaps)
        if (heap->info)
            walk->add_range(walk, HEAP_RANGE_METADATA, heap->info, heap->start);
}

/* A heap that was made during the walk may lie below the blocks that have been given. */
static void skip_new_heaps(struct heaps_walk *heaps, const struct glibc_malloc *state)
{
    struct glibc_malloc now = {state->image, .break_field = state->break_field};

    *array_add(&now.arenas) = state->arenas.items[0];
    glibc_malloc_list(&now);
    array_each (heap, &now.heaps) {
        const struct arena_heap *old = glibc_heap_at(state, heap->start);

        if (!old || old->start != heap->start)
            heaps_walk_skip(heaps, heap->start, heap->end);
    }
    glibc_malloc_free(&now);
}

static void explain_gap(struct heap_walk *walk, const struct glibc_malloc *state,
                        const struct heaps_walk *heaps, uint64_t missing_bytes)
{
    const char *reason = NULL;
    uint64_t bytes = heaps->unread_bytes + missing_bytes;

    if (state->is_scattered && state->main_bytes > heaps->main_bytes + CHUNK_ALIGNMENT)
        bytes += state->main_bytes - heaps->main_bytes;
    if (image_has_ended(walk->image))
        reason =
            walk->image->is_gone ? "the process ended during the walk" : "the walk was stopped";
    else if (state->has_broken_list)
        reason =
            "glibc's list of arenas and heaps is corrupt or swapped out, so some may be missing";
    else if (state->other_copies)
        reason =
            "the process has several copies of glibc's malloc, and only the largest was walked";

    if (reason)
        snprintf(walk->gap, sizeof(walk->gap), "%s", reason);
    else if (bytes)
        snprintf(walk->gap, sizeof(walk->gap),
                 "%.20s of glibc's heap could not be walked, since %s",
                 words_bytes((double)bytes).text,
                 heaps->reader.gaps & READ_SWAPPED
                     ? "it is partly swapped out"
                     : "it changed meanwhile or its chunk headers are not sound");
}

static void explain_free_memory(struct heap_walk *walk, const struct free_memory *free,
                                size_t arenas)
{
    const struct {
        uint64_t bytes;
        const char *place;
        const char *remedy;
    } parts[] = {
        {free->small_holes, "in holes that share their pages with blocks in use",
         "malloc can reuse them, but not even malloc_trim can return them to the system"},
        {free->whole_pages, "in whole pages between blocks in use",
         "glibc returns those only when the program calls malloc_trim, and a lower "
         "M_MMAP_THRESHOLD keeps large blocks from leaving such holes"},
        {free->tops, "at the top of the heap",
         "a lower M_TRIM_THRESHOLD or M_TOP_PAD makes glibc return it sooner"},
        {free->cached, "in small blocks that wait in thread caches and fast bins",
         "malloc_trim merges those in the fast bins, and the tunables glibc.malloc.mxfast and "
         "glibc.malloc.tcache_count limit them"},
    };
    uint64_t total = 0;
    size_t most = 0;
    char spread[128] = "";

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        total += parts[i].bytes;
        most = parts[i].bytes > parts[most].bytes ? i : most;
    }
    if (!total)
        return;
    if (arenas > 2 && free->outside_main > total / 2)
        snprintf(spread, sizeof(spread),
                 "; its %zu arenas cannot use each other's free memory, and MALLOC_ARENA_MAX "
                 "limits their number",
                 arenas);
    snprintf(walk->free_meaning, sizeof(walk->free_meaning), "%s of it is %s; %s%s",
             words_share((double)parts[most].bytes, (double)total).text, parts[most].place,
             parts[most].remedy, spread);
}

static void walk_found(struct heap_walk *walk, struct glibc_malloc *state)
{
    struct heaps_walk *heaps = memory_new_aligned(sizeof(*heaps));
    struct mapped_chunks mapped;
    struct glibc_caches caches;

    walk->is_found = true;
    state->version = version_of(walk, state);
    snprintf(walk->title, sizeof(walk->title), state->version ? "glibc 2.%u" : "glibc",
             state->version);
    /* This comes first, since it depends most on the list of mappings being recent. */
    mapped_chunks_find(state, &mapped);
    glibc_caches_read(state, &caches);
    heaps->walk = walk;
    heaps->caches = &caches;
    heaps->reader.image = walk->image;
    give_records(walk, state);
    walk_in_order(heaps, state, &mapped);
    skip_new_heaps(heaps, state);

    explain_gap(walk, state, heaps, mapped.missing_bytes);
    explain_free_memory(walk, &heaps->free, state->arenas.count);
    if (state->other_copies && state->is_scattered)
        caches.doubt = "the segments of several copies of glibc's malloc look alike";
    if (caches.doubt)
        snprintf(walk->doubt, sizeof(walk->doubt), "%s", caches.doubt);
    glibc_caches_free(&caches);
    mapped_chunks_free(&mapped);
    free(heaps);
}

static void walk_glibc(struct heap_walk *walk)
{
    struct glibc_malloc state;

    if (glibc_malloc_find(walk->image, &state))
        walk_found(walk, &state);
    else if (state.has_unknown_layout)
        snprintf(walk->gap, sizeof(walk->gap),
                 "glibc's main arena is corrupt, or of a version before 2.27 or after 2.43");
    glibc_malloc_free(&state);
}

const struct heap_walker glibc_walker = {walk_glibc, free};
