#include "allocator/mimalloc/arenas.h"

#include "bpf/allocator/mimalloc.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_DATA (64 << 20)
#define DATA_PIECE (128 << 10)
#define SMALLEST_ROOT (2 << 20) /* for addresses of 47 bits */
#define LARGEST_ROOT (4 << 20)
#define MAX_ARENAS 160
#define FEWEST_ARENA_SLICES 512
#define MOST_ARENA_SLICES (1 << 19)

typedef void data_visitor(uint64_t word, const uint64_t *following, void *context);

/* Visits the words that can be the address of a mapping. Two more words follow each. */
static void visit_data(struct process_image *image, const struct image_file *file,
                       data_visitor *visit, void *context)
{
    struct code_range range = file_data_range(image, file);
    uint64_t end = MIN(range.end, range.start + MAX_DATA);

    for (uint64_t at = range.start; at < end && !image_has_ended(image); at += DATA_PIECE) {
        struct data_copy data = data_copy_read(image, at, MIN(at + DATA_PIECE + 16, end));

        for (size_t i = 0; i + 2 < data.count; i++)
            if (data.words[i] && !(data.words[i] & (4095 | -ADDRESS_LIMIT)))
                visit(data.words[i], &data.words[i + 1], context);
        free(data.words);
    }
}

struct root_search {
    struct process_image *image;
    struct code_range root;
};

/* The root's origin is a static variable. The root's first entry points to its own end. */
static void look_for_root(uint64_t base, const uint64_t *following, void *context)
{
    struct root_search *search = context;

    if (search->root.end || (uint32_t)following[1] != ORIGIN_MAPPING ||
        following[0] < SMALLEST_ROOT || following[0] > 2 * LARGEST_ROOT)
        return;

    uint64_t end = image_word(search->image, base);
    if (end == base + SMALLEST_ROOT || end == base + LARGEST_ROOT)
        search->root = (struct code_range){base, end};
}

struct code_range mimalloc_find_root(struct process_image *image, const struct image_file *file)
{
    struct root_search search = {.image = image};

    visit_data(image, file, look_for_root, &search);
    return search.root;
}

struct arena_search {
    struct heap_walk *walk;
    const struct image_file *file;
    struct table seen;
    struct mimalloc_arenas arenas;
};

/* An arena starts with its origin and the address of a static record. From 3.2 on, its number
 * follows. Then come the counts of all its slices, and of those that its own records take. */
static void take_arena(struct arena_search *search, uint64_t start, const uint64_t *words)
{
    const uint64_t *counts = &words[words[4] < MAX_ARENAS ? 5 : 4];

    if (words[3] < search->file->start || words[3] >= search->file->end ||
        counts[0] < FEWEST_ARENA_SLICES || counts[0] > MOST_ARENA_SLICES || !counts[1] ||
        counts[1] >= counts[0] || search->arenas.list.count == MAX_ARENAS)
        return;

    struct code_range pages = {start + counts[1] * MIMALLOC_SLICE,
                               start + counts[0] * MIMALLOC_SLICE};
    /* An arena is made readable piece by piece, but all of it is mapped from the start. */
    if (image_mapping_at(search->walk->image, start) &&
        !image_mapping_at(search->walk->image, pages.end - 1))
        return;
    search->walk->add_range(search->walk, HEAP_RANGE_METADATA, start, pages.start);
    search->walk->add_range(search->walk, HEAP_RANGE_BLOCKS, pages.start, pages.end);

    size_t index = search->arenas.list.count;
    array_add(&search->arenas.list);
    for (struct code_range *list = search->arenas.list.items;; index--) {
        if (!index || list[index - 1].start < pages.start) {
            list[index] = pages;
            return;
        }
        list[index] = list[index - 1];
    }
}

/* The records of threads and heaps are in a list of slices. Each starts with a link and its origin.
 */
static bool is_slice_of_records(uint64_t address, const uint64_t *words)
{
    uint32_t kind = (uint32_t)words[3];

    return kind == ORIGIN_ARENA
               ? words[2] >> 32 == 1 && words[1] + (uint32_t)words[2] * MIMALLOC_SLICE == address
               : kind == ORIGIN_MAPPING && words[1] == address;
}

static void look_at_slice(uint64_t address, const uint64_t *following, void *context)
{
    struct arena_search *search = context;
    uint64_t words[7];

    (void)following;
    while (address % MIMALLOC_SLICE == 0 && address < ADDRESS_LIMIT &&
           !table_find(&search->seen, address)) {
        table_put(&search->seen, address);
        if (image_read(search->walk->image, address, words, sizeof(words)))
            return;
        if (!is_slice_of_records(address, words)) {
            take_arena(search, address, words);
            return;
        }
        search->walk->add_range(search->walk, HEAP_RANGE_METADATA, address,
                                address + MIMALLOC_SLICE);
        address = words[0];
    }
}

struct mimalloc_arenas mimalloc_report_arenas(struct heap_walk *walk, const struct image_file *file)
{
    struct arena_search search = {.walk = walk, .file = file, .seen = TABLE_OF(bool)};

    visit_data(walk->image, file, look_at_slice, &search);
    table_free(&search.seen);
    return search.arenas;
}
