#include "allocator/glibc/arenas.h"

#include "allocator/glibc/layout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BINS 127
#define NOT_CONTIGUOUS (2ULL << 32) /* in the word that has an arena's lock and flags */
#define MAX_ARENAS 65536
#define MAX_HEAPS (1U << 18)
#define MAX_COPIES 16 /* the dynamic loader has no more namespaces */
/* mp_ and main_arena come from one source file, so they lie close together. */
#define PARAMETERS_REACH 4096
#define MAPPED_COUNT_BEFORE_BREAK 36 /* mp_.n_mmaps, from 2.35 on */

/* The part of struct malloc_state that is the same in all versions. */
struct arena_tail {
    uint64_t top;
    uint64_t last_remainder;
    uint64_t bins[BINS][2];
    uint32_t bin_map[4];
    uint64_t next;
    uint64_t next_free;
    uint64_t attached_threads;
    uint64_t system_bytes;
    uint64_t most_system_bytes;
};

/* What comes before it: in 2.27 to 2.42, and from 2.43, which has no fast bins. */
static const uint64_t head_sizes[] = {16 + FAST_BINS * 8, 8};

/* The end of struct malloc_par. */
struct parameters {
    uint64_t mapped_bytes;
    uint64_t most_mapped_bytes;
    uint64_t break_base;
    uint64_t cache_bins;
    uint64_t cache_max_bytes;
    uint64_t cache_count;
};

struct heap_info {
    uint64_t arena;
    uint64_t previous;
    uint64_t size;
    uint64_t writable_size;
    uint64_t page_size; /* from 2.35 on, which makes the record 48 bytes instead of 32 */
};

/* The usual one, and four huge pages of each size under the tunable glibc.malloc.hugetlb. */
static const uint64_t heap_alignments[] = {64ULL << 20, 8ULL << 20, 128ULL << 20, 2ULL << 30,
                                           4ULL << 30};

bool mapping_may_hold_chunks(const struct maps_entry *mapping)
{
    return mapping_is_anonymous(mapping) ||
           (!mapping->is_shared && text_starts_with(mapping->path, "/anon_hugepage"));
}

uint64_t private_memory_end(const struct process_image *image, uint64_t address)
{
    const struct maps_entry *mapping = image_mapping_at(image, address);
    const struct maps_entry *end = image->mappings.items + image->mappings.count;

    if (!mapping || !mapping_may_hold_chunks(mapping))
        return 0;
    while (mapping + 1 < end && mapping[1].start == mapping->end &&
           mapping_may_hold_chunks(mapping + 1))
        mapping++;
    return mapping->end;
}

/* An empty bin points to itself, as if it were the links of a chunk. */
static bool is_empty_bin(const uint64_t *bin, uint64_t address)
{
    return bin[0] == address - GLIBC_CHUNK_HEADER && bin[1] == bin[0];
}

/* No size belongs in the last bin, so it is always empty. */
static bool read_tail(struct process_image *image, uint64_t address, struct arena_tail *tail)
{
    return !image_read(image, address, tail, sizeof(*tail)) &&
           is_empty_bin(tail->bins[BINS - 1],
                        address + offsetof(struct arena_tail, bins[BINS - 1]));
}

static struct arena arena_at(uint64_t address, uint64_t head_size)
{
    return (struct arena){address, address + head_size,
                          address + head_size + sizeof(struct arena_tail)};
}

static bool read_heap_info(struct process_image *image, uint64_t address, uint64_t arena,
                           struct heap_info *info)
{
    return address < MAX_ADDRESS && !image_read(image, address, info, sizeof(*info)) &&
           info->arena == arena && info->size && info->size % MIN_PAGE_SIZE == 0 &&
           info->size <= MIN(address & -address, 4ULL << 30);
}

static bool refresh_main_heap(struct process_image *image, struct arena_heap *heap)
{
    struct arena_tail tail;

    if (!read_tail(image, heap->arena.top_field, &tail))
        return false;
    heap->top = tail.top;
    if (image_word(image, heap->arena.address) & NOT_CONTIGUOUS)
        heap->is_open_ended = true;
    /* The count starts at the first break, which is less than one alignment before `start`. */
    if (!heap->is_open_ended && tail.system_bytes < MAX_ADDRESS)
        heap->end = (heap->start + tail.system_bytes) & -(uint64_t)CHUNK_ALIGNMENT;
    return true;
}

bool arena_heap_refresh(struct process_image *image, struct arena_heap *heap)
{
    struct heap_info info;

    if (!heap->info) {
        if (!refresh_main_heap(image, heap))
            return false;
    } else {
        heap->top = image_word(image, heap->arena.top_field);
        if (!read_heap_info(image, heap->info, heap->arena.address, &info))
            return false;
        heap->end = heap->info + info.size;
    }
    if (heap->top < heap->start || heap->top >= heap->end)
        heap->top = 0;
    return true;
}

static void add_main_heap(struct glibc_malloc *state)
{
    uint64_t base = image_word(state->image, state->break_field);
    struct arena_heap heap = {.arena = state->arenas.items[0],
                              .start = roundup(base, CHUNK_ALIGNMENT),
                              .end = private_memory_end(state->image, base)};

    if (!base || base >= MAX_ADDRESS || !arena_heap_refresh(state->image, &heap))
        return;
    state->is_scattered = heap.is_open_ended;
    if (heap.start < heap.end)
        *array_add(&state->heaps) = heap;
}

/* The newest heap has the top chunk. Gives 0 if it is not found. */
static uint64_t newest_heap(struct process_image *image, struct arena arena)
{
    struct heap_info info;

    /* A second try is for a heap that was unmapped or shrunk between the two reads. */
    for (size_t i = 0; i < 2 * COUNT_OF(heap_alignments); i++) {
        uint64_t top = image_word(image, arena.top_field);
        uint64_t address = top & -heap_alignments[i % COUNT_OF(heap_alignments)];

        if (read_heap_info(image, address, arena.address, &info) && top - address < info.size)
            return address;
    }
    return 0;
}

/* The arena itself follows the heap_info of its oldest heap. Returns whether that was reached. */
static bool add_heaps(struct glibc_malloc *state, struct arena arena, struct table *seen)
{
    uint64_t info_size = arena.address % MIN_PAGE_SIZE;
    struct heap_info info;

    for (uint64_t address = newest_heap(state->image, arena);
         state->heaps.count < MAX_HEAPS && !table_find(seen, address) &&
         read_heap_info(state->image, address, arena.address, &info);
         address = info.previous) {
        bool is_oldest = address + info_size == arena.address;

        table_put(seen, address);
        *array_add(&state->heaps) = (struct arena_heap){
            .arena = arena,
            .info = address,
            .start = is_oldest ? roundup(arena.end, CHUNK_ALIGNMENT) : address + info_size,
            .end = address + info.size,
        };
        if (is_oldest)
            return true;
    }
    return false;
}

static bool is_other_arena(struct process_image *image, struct arena arena, struct arena_tail *tail)
{
    uint64_t info_size = arena.address % MIN_PAGE_SIZE;

    return (info_size == 32 || info_size == 48) && read_tail(image, arena.top_field, tail) &&
           image_word(image, arena.address - info_size) == arena.address;
}

static int compare_heaps(const void *first, const void *second)
{
    const struct arena_heap *a = first, *b = second;

    return (a->start > b->start) - (a->start < b->start);
}

void glibc_malloc_list(struct glibc_malloc *state)
{
    struct arena main = state->arenas.items[0];
    struct table seen = TABLE_OF(bool);
    struct arena_tail tail;

    state->arenas.count = 1;
    state->heaps.count = 0;
    state->has_broken_list = !read_tail(state->image, main.top_field, &tail);
    state->main_bytes = tail.system_bytes;
    add_main_heap(state);
    state->has_broken_list |= state->main_bytes && !state->heaps.count && !state->is_scattered;
    while (tail.next != main.address) {
        struct arena arena = arena_at(tail.next, main.top_field - main.address);

        if (state->arenas.count == MAX_ARENAS || table_find(&seen, arena.address) ||
            !is_other_arena(state->image, arena, &tail)) {
            state->has_broken_list = true;
            break;
        }
        table_put(&seen, arena.address);
        *array_add(&state->arenas) = arena;
        state->has_broken_list |= !add_heaps(state, arena, &seen);
    }
    table_free(&seen);
    if (state->heaps.count)
        qsort(state->heaps.items, state->heaps.count, sizeof(*state->heaps.items), compare_heaps);
}

/* The largest cached size and the number of bins are set together. */
static bool are_cache_settings(const struct parameters *found)
{
    uint64_t bins = MIN(found->cache_max_bytes / CHUNK_ALIGNMENT, 64);

    return found->cache_bins && found->cache_bins <= 64 && found->cache_bins - bins + 1 <= 2 &&
           found->cache_max_bytes <= 8U << 20 && found->cache_count <= UINT16_MAX;
}

static bool are_parameters(const struct process_image *image, const struct parameters *found,
                           const struct arena_tail *main, bool is_contiguous)
{
    if (found->mapped_bytes % CHUNK_ALIGNMENT || found->most_mapped_bytes % CHUNK_ALIGNMENT ||
        !are_cache_settings(found))
        return false;
    if (!main->system_bytes)
        return !found->break_base && found->cache_bins == 64;
    if (!is_contiguous)
        return private_memory_end(image, found->break_base) &&
               (found->cache_bins == 64 || found->cache_count);
    /* The top may be moving, but never past the most that was counted. */
    return found->break_base && found->break_base <= main->top &&
           main->top - found->break_base <= main->most_system_bytes;
}

/* Gives the address of mp_.sbrk_base, or 0. */
static uint64_t find_break_field(struct process_image *image, struct arena main,
                                 const struct arena_tail *tail)
{
    uint64_t words[(2 * PARAMETERS_REACH + sizeof(*tail)) / 8];
    uint64_t start = main.top_field - PARAMETERS_REACH;
    bool is_contiguous = !(image_word(image, main.address) & NOT_CONTIGUOUS);
    struct parameters found;

    image_read_loaded(image, start, words, sizeof(words));
    for (size_t i = 0; i + sizeof(found) / 8 <= COUNT_OF(words); i++) {
        uint64_t field = start + 8 * i + offsetof(struct parameters, break_base);

        memcpy(&found, words + i, sizeof(found));
        if ((field < main.address || field >= main.end) &&
            are_parameters(image, &found, tail, is_contiguous))
            return field;
    }
    return 0;
}

uint64_t glibc_mapped_bytes(const struct glibc_malloc *state)
{
    return state->other_mapped_bytes +
           image_word(state->image, state->break_field - offsetof(struct parameters, break_base));
}

bool glibc_mapped_chunks_agree(const struct glibc_malloc *state, uint64_t counted_bytes,
                               uint64_t bytes, size_t count)
{
    uint32_t counted;

    if (bytes >= counted_bytes || state->has_fast_bins)
        return bytes == counted_bytes;
    /* glibc 2.43 counts a header too much each time that it resizes a mapping. */
    return !image_read(state->image, state->break_field - MAPPED_COUNT_BEFORE_BREAK, &counted,
                       sizeof(counted)) &&
           counted == count;
}

static uint64_t bytes_in_heaps(const struct glibc_malloc *state)
{
    uint64_t bytes = state->main_bytes;

    array_each (heap, &state->heaps)
        bytes += heap->info ? heap->end - heap->info : 0;
    return bytes;
}

static void keep_larger(struct glibc_malloc *kept, struct glibc_malloc found)
{
    if (!kept->arenas.count) {
        *kept = found;
        return;
    }

    struct glibc_malloc other = found;
    if (bytes_in_heaps(&found) > bytes_in_heaps(kept)) {
        other = *kept;
        *kept = found;
    }
    kept->other_copies += other.other_copies + (bytes_in_heaps(&other) > 0);
    kept->other_mapped_bytes += glibc_mapped_bytes(&other);
    glibc_malloc_free(&other);
}

static bool is_chunk_address(uint64_t word)
{
    return word >= MIN_PAGE_SIZE && word < MAX_ADDRESS && word % 8 == 0;
}

/* The arenas form a ring, and where it leads shows how long the head of each is. Returns whether
 * it is a main arena. */
static bool consider_arena(struct glibc_malloc *state, uint64_t top_field)
{
    struct process_image *image = state->image;
    struct arena_tail tail, other;

    if (!read_tail(image, top_field, &tail) || !is_chunk_address(tail.top))
        return false;
    /* If this bin is not the last, the words before the true first one show it. */
    for (size_t i = 0; i < BINS; i++)
        if (!is_empty_bin(tail.bins[i], top_field + offsetof(struct arena_tail, bins) + 16 * i) &&
            !(is_chunk_address(tail.bins[i][0]) && is_chunk_address(tail.bins[i][1])))
            return false;
    for (size_t i = 0; i < COUNT_OF(head_sizes); i++) {
        struct arena main = arena_at(top_field - head_sizes[i], head_sizes[i]);
        struct glibc_malloc found = {.image = image, .has_fast_bins = !i};

        if (tail.next != main.address &&
            !is_other_arena(image, arena_at(tail.next, head_sizes[i]), &other))
            continue;
        found.break_field = find_break_field(image, main, &tail);
        if (!found.break_field)
            break;
        *array_add(&found.arenas) = main;
        glibc_malloc_list(&found);
        keep_larger(state, found);
        return true;
    }
    state->has_unknown_layout = true;
    return false;
}

/* Looks for an empty bin that no other follows, which the last of an arena is. */
static void search_data(struct glibc_malloc *state, const struct maps_entry *data, unsigned *copies)
{
    uint64_t words[MIN_PAGE_SIZE + 4];

    for (uint64_t at = data->start; at < data->end && !image_has_ended(state->image);
         at += sizeof(words) - 32) {
        size_t count = MIN(COUNT_OF(words), (data->end - at) / 8 + 4);

        image_read(state->image, at, words, 8 * count);
        for (size_t i = 0; i + 4 < count && *copies < MAX_COPIES; i++)
            if (is_empty_bin(words + i, at + 8 * i) &&
                !is_empty_bin(words + i + 2, at + 8 * i + 16))
                *copies +=
                    consider_arena(state, at + 8 * i - offsetof(struct arena_tail, bins[BINS - 1]));
    }
}

/* The C library, its debugging malloc, or a static program. */
static bool may_hold_main_arena(const struct process_image *image, const struct maps_entry *mapping)
{
    const struct image_file *file = image_file_at(image, mapping->start);
    const char *name = strrchr(mapping->path, '/');

    if (!name || !mapping->is_writable || mapping->is_shared)
        return false;
    return text_starts_with(name, "/libc.so") || text_starts_with(name, "/libc-") ||
           text_starts_with(name, "/libc_malloc_debug.so") ||
           (file && !strstr(name, ".so") && !object_interpreter(file->module->object));
}

bool glibc_malloc_find(struct process_image *image, struct glibc_malloc *out)
{
    unsigned copies = 0;

    *out = (struct glibc_malloc){.image = image};
    array_each (mapping, &image->mappings)
        if (may_hold_main_arena(image, mapping))
            search_data(out, mapping, &copies);
    return out->arenas.count;
}

void glibc_malloc_free(struct glibc_malloc *state)
{
    array_free(&state->arenas);
    array_free(&state->heaps);
}

const struct arena_heap *glibc_heap_at(const struct glibc_malloc *state, uint64_t address)
{
    size_t below = array_count_while(heap, &state->heaps, heap->start <= address);

    return below && address < state->heaps.items[below - 1].end ? &state->heaps.items[below - 1]
                                                                : NULL;
}
