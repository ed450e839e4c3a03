#include "allocator/jemalloc/thread_caches.h"

#include <stdlib.h>
#include <sys/param.h>

/* The first words of a thread's state, which hold all that is needed of it in every layout. */
#define STATE_WORDS 235
#define LAST_RUNNING_STATUS 2
#define NO_LEAF_KEY 1
#define MAX_THREADS 65536

#define BIN_WORDS 3
#define CACHE_WORDS 725
#define MAX_BINS 235
#define MAX_BIN_SLOTS 8192
#define TABLE_ENTRIES 4094
/* A thread's bins have about 4,000 slots by default, and 10,000 with pages of 64 KiB. */
#define SLOTS_PER_THREAD 16384
#define SPARE_SLOTS (1 << 20)

struct bin_stack {
    uint64_t start;
    uint64_t end;
    unsigned size_class;
};

static bool is_pointer(uint64_t word)
{
    return word >= JEMALLOC_SMALLEST_PAGE && word < JEMALLOC_ADDRESS_END && word % 8 == 0;
}

static bool decode_state(const struct jemalloc_layout *layout, uint64_t address,
                         const uint64_t *words, struct thread_state *out)
{
    const uint64_t *pairs = words + layout->leaf_cache / 8, *link = words + layout->ring_link / 8;
    const uint8_t *bytes = (const uint8_t *)words;

    if (bytes[layout->status] > LAST_RUNNING_STATUS || bytes[layout->cache_is_enabled] > 1 ||
        !is_pointer(link[0]) || !is_pointer(link[1]))
        return false;
    *out = (struct thread_state){
        .address = address,
        .cache = bytes[layout->cache_is_enabled] ? address + layout->cache : 0,
        .arena_table = layout->arena_table ? words[layout->arena_table / 8] : 0};

    /* Each pair has a leaf's first page and its address. */
    for (size_t i = 0; i < LEAF_CACHE_SIZE / 8; i += 2) {
        bool is_used = pairs[i] % layout_leaf_span(layout) == 0 && is_pointer(pairs[i + 1]);

        if (is_used && !out->leaf) {
            out->leaf_first_page = pairs[i];
            out->leaf = pairs[i + 1];
        }
        if (!is_used && (pairs[i] != NO_LEAF_KEY || pairs[i + 1]))
            return false;
    }
    return true;
}

const struct jemalloc_layout *thread_state_layout(struct process_image *image, uint64_t address,
                                                  unsigned page_shift)
{
    uint64_t words[STATE_WORDS];
    struct thread_state state;

    image_read(image, address, words, sizeof(words));
    for (const struct jemalloc_layout *layout = jemalloc_layouts; layout->version; layout++)
        if (layout->page_shift == page_shift && decode_state(layout, address, words, &state) &&
            image_word(image, words[layout->ring_link / 8] + layout->ring_link + 8) == address)
            return layout;
    return NULL;
}

bool thread_states_read(struct process_image *image, const struct jemalloc_layout *layout,
                        uint64_t first, struct thread_states *out)
{
    uint64_t words[STATE_WORDS], address = first, previous = 0;
    const uint64_t *link = words + layout->ring_link / 8;
    struct thread_state state;

    out->list.count = 0;
    /* The check of each link back keeps a loop from closing anywhere but at the first. */
    while (out->list.count < MAX_THREADS) {
        image_read(image, address, words, sizeof(words));
        if (!decode_state(layout, address, words, &state) || (previous && link[1] != previous))
            return false;
        *array_add(&out->list) = state;
        previous = address;
        address = link[0];
        if (address == first)
            return true;
    }
    return false;
}

/* A stack grows down from a fixed end. 5.2 has that end and a count, and 5.3 has the top and the
 * low 16 bits of the end. */
static struct bin_stack decode_bin(const struct jemalloc_layout *layout, const uint64_t *cache,
                                   unsigned size_class)
{
    unsigned small = layout_small_classes(layout);
    const uint64_t *bin =
        size_class < small
            ? cache + layout->small_bins / 8 + (size_t)size_class * BIN_WORDS
            : cache + layout->large_bins / 8 + (size_t)(size_class - small) * BIN_WORDS;

    if (!layout->is_5_2)
        return (struct bin_stack){bin[0], bin[0] + (uint16_t)((bin[2] >> 32) - bin[0]), size_class};

    /* The count is -1 for a moment when a thread finds the bin empty. */
    uint64_t count = bin[0] >> 32 < MAX_BIN_SLOTS ? bin[0] >> 32 : 0;
    return (struct bin_stack){bin[2] - count * 8, bin[2], size_class};
}

/* An address in the block that holds the cache's stacks, or 0 if it is no cache. */
static uint64_t find_stacks(struct process_image *image, const struct jemalloc_layout *layout,
                            uint64_t address, const uint64_t *cache)
{
    uint64_t slow[2];

    if (!layout->is_5_2)
        return is_pointer(cache[0]) &&
                       !image_read(image, cache[0] + layout->stacks, slow, sizeof(slow)) &&
                       slow[1] == address
                   ? slow[0]
                   : 0;

    /* The stacks follow each other. */
    uint64_t first_end = decode_bin(layout, cache, 0).end, end = first_end;
    for (unsigned i = 1; i < layout_small_classes(layout); i++) {
        uint64_t next = decode_bin(layout, cache, i).end;

        if (!is_pointer(end) || next <= end || next - end > MAX_BIN_SLOTS * 8ULL)
            return 0;
        end = next;
    }
    return first_end - 8;
}

/* Neighbouring stacks are read together. */
static void read_stacks(struct process_image *image, const struct bin_stack *stacks, size_t count,
                        struct cache_contents *contents)
{
    size_t limit = SPARE_SLOTS + image->threads.count * SLOTS_PER_THREAD;
    uint64_t slots[MAX_BIN_SLOTS];

    for (size_t first = 0, end = 1; first < count; first = end++) {
        uint64_t start = stacks[first].start;

        while (end < count && stacks[end].start >= stacks[end - 1].end &&
               stacks[end].end - start <= sizeof(slots))
            end++;
        if (contents->regions.count > limit) {
            contents->is_partial = true;
            return;
        }
        if (image_read(image, start, slots, stacks[end - 1].end - start) & ~READ_ABSENT)
            contents->is_partial = true;
        for (const struct bin_stack *stack = stacks + first; stack < stacks + end; stack++)
            for (uint64_t slot = stack->start; slot < stack->end; slot += 8)
                *array_add(&contents->regions) =
                    (struct cached_region){slots[(slot - start) / 8], stack->size_class};
    }
}

bool cache_read(struct process_image *image, const struct jemalloc_layout *layout, uint64_t address,
                struct cache_contents *contents)
{
    size_t size = layout->large_bins + (size_t)layout->large_bin_count * BIN_WORDS * 8, count = 0;
    struct bin_stack stacks[MAX_BINS];
    uint64_t cache[CACHE_WORDS];

    if (image_read(image, address, cache, size) & READ_SWAPPED)
        contents->is_partial = true;

    uint64_t own_block = find_stacks(image, layout, address, cache);
    if (!own_block)
        return false;
    *array_add(&contents->own_blocks) = own_block;
    for (unsigned i = 0; i < layout_small_classes(layout) + layout->large_bin_count; i++) {
        struct bin_stack stack = decode_bin(layout, cache, i);

        if (is_pointer(stack.start) && is_pointer(stack.end) && stack.start < stack.end)
            stacks[count++] = stack;
    }
    read_stacks(image, stacks, count, contents);
    return true;
}

void cache_table_read(struct process_image *image, const struct jemalloc_layout *layout,
                      uint64_t table, struct cache_contents *contents)
{
    uint64_t entries[TABLE_ENTRIES];
    bool has_cache = false;

    image_read(image, table, entries, sizeof(entries));
    for (size_t i = 0; i < TABLE_ENTRIES; i++) {
        /* An unused entry is 0, 1 or a link to another. */
        if (entries[i] <= 1 || entries[i] - table < sizeof(entries))
            continue;
        if (is_pointer(entries[i]) && cache_read(image, layout, entries[i], contents))
            has_cache = true;
        else if (!has_cache)
            return;
    }
}

void cache_contents_free(struct cache_contents *contents)
{
    array_free(&contents->regions);
    array_free(&contents->own_blocks);
}
