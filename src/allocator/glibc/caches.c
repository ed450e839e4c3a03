#include "allocator/glibc/caches.h"

#include "allocator/glibc/link_index.h"
#include "allocator/glibc/thread_caches.h"

#include <string.h>
#include <sys/param.h>

/* A list changes at its head while it is followed, so a try may go astray. */
#define TRIES 8
#define COSTLY_TRIES 2 /* those that read a whole arena */
/* A try has joined an earlier one once it has met this many of its chunks in a row. */
#define JOINED_AFTER 16
/* The start of a list has changed since an earlier list had the index built. */
#define FRESH_READS 512
#define BUSY_READS 1000
#define SPARE_REPEATS 100000
#define FIRST_WITH_PROTECTED_LINKS 32
#define HIGH_ADDRESS (1ULL << 46)
#define ANY_SIZE 0

struct list_entry {
    uint64_t chunk;
    uint64_t key;
};

struct list_reader {
    struct glibc_caches *caches;
    ARRAY(struct list_entry) entries; /* of the thread caches */
    /* Each chunk is in one list at most. This ends lists that have been joined into each other. */
    uint64_t repeats_left;
    uint64_t broken_key; /* of a chunk in a thread's cache whose link led nowhere */

    struct link_index index; /* of one arena, until a try fails */

    /* These serve one try at one list. */
    uint64_t reads;
    uint64_t index_after; /* that many reads */
    uint64_t head_field;  /* of a fast bin */
    uint64_t head;
    bool has_given_up;
    uint64_t last_chunk;
    uint64_t page_address; /* or 0 */
    unsigned char page[MIN_PAGE_SIZE + sizeof(struct chunk)];
};

struct list {
    uint64_t size;    /* of its chunks, or ANY_SIZE */
    bool is_fast_bin; /* its links lead to chunks; those of a thread's cache lead to blocks */
    bool may_join;
    uint64_t arena; /* of a fast bin, if it may be indexed */
};

static uint64_t mark_of(uint64_t chunk)
{
    return 1ULL << chunk % MARKED_BYTES / CHUNK_ALIGNMENT;
}

static struct chunk_marks *marks_for(struct glibc_caches *caches, uint64_t chunk)
{
    return table_put(&caches->marks, chunk / MARKED_BYTES);
}

static bool has_link(const struct glibc_caches *caches, uint64_t address, const struct chunk *chunk)
{
    uint64_t next = link_target(address, chunk->link, caches->has_plain_links);

    return !next || may_be_listed(caches->state, next);
}

/* A long fast bin that is in use is emptied sooner than it can be followed. But in a heap at high
 * addresses, no pointer passes for a protected link. So a chunk with one is free, or has not been
 * written to since its allocation. A scan of a running process allows for blocks that a walk has
 * missed, as it must for those that are younger. */
static bool links_will_do(const struct list_reader *reader)
{
    const struct glibc_malloc *state = reader->caches->state;

    return !reader->caches->has_plain_links && state->heaps.count &&
           state->heaps.items[0].start >= HIGH_ADDRESS &&
           image_word(state->image, reader->head_field) != reader->head;
}

/* A long list was often freed in the order of its addresses, so then a whole page is read. */
static bool read_chunk(struct list_reader *reader, struct list list, uint64_t address,
                       struct chunk *out)
{
    struct process_image *image = reader->caches->state->image;
    uint64_t page = address - address % MIN_PAGE_SIZE, last = reader->last_chunk;
    const struct indexed_link *indexed =
        reader->reads < FRESH_READS ? NULL : link_index_find(&reader->index, address, list.size);

    reader->last_chunk = address;
    if (indexed) {
        *out = (struct chunk){.header = list.size, .link = indexed->link};
        return true;
    }
    if (page != reader->page_address) {
        if (list.arena && ++reader->reads == reader->index_after)
            link_index_build(&reader->index, reader->caches->state, list.arena);
        if (list.arena && reader->reads % BUSY_READS == 0 &&
            (reader->has_given_up = links_will_do(reader)))
            return false;
        if (MAX(address, last) - MIN(address, last) > MIN_PAGE_SIZE / 4)
            return !(image_read(image, address, out, sizeof(*out)) & ~READ_ABSENT);
        image_read(image, page, reader->page, sizeof(reader->page));
        reader->page_address = page;
    }
    memcpy(out, reader->page + address % MIN_PAGE_SIZE, sizeof(*out));
    return true;
}

/* Returns whether the chunk was known already. */
static bool note_listed(struct list_reader *reader, struct list list, uint64_t address,
                        const struct chunk *chunk)
{
    struct chunk_marks *marks = marks_for(reader->caches, address);

    if (marks->listed & mark_of(address))
        return true;
    marks->listed |= mark_of(address);
    reader->repeats_left += TRIES;
    if (!list.is_fast_bin)
        *array_add(&reader->entries) = (struct list_entry){address, chunk->key};
    return false;
}

static bool belongs_in(struct list list, const struct chunk *chunk)
{
    uint64_t size = chunk_size(chunk->header);

    return !(chunk->header & GLIBC_OWN_MAPPING) &&
           (list.size ? size == list.size : size >= MIN_CHUNK);
}

/* Returns whether the list came to its end. With `is_trial`, it notes nothing. */
static bool follow(struct list_reader *reader, struct list list, uint64_t next, bool is_trial)
{
    uint64_t waypoint = 0, known = 0;
    struct chunk chunk;

    reader->page_address = reader->last_chunk = reader->reads = 0;
    for (uint64_t steps = 1; next; steps++) {
        uint64_t address = list.is_fast_bin ? next : next - GLIBC_CHUNK_HEADER;

        if (address == waypoint || !reader->repeats_left || address % CHUNK_ALIGNMENT ||
            !read_chunk(reader, list, address, &chunk) || !belongs_in(list, &chunk))
            return false;
        if (!has_link(reader->caches, address, &chunk)) {
            if (!list.is_fast_bin && !is_trial)
                reader->broken_key = chunk.key;
            return false;
        }
        known = is_trial || note_listed(reader, list, address, &chunk) ? known + 1 : 0;
        reader->repeats_left -= known > 0;
        if (list.may_join && known == JOINED_AFTER)
            return true;
        /* A loop comes back to the waypoint once the steps between two of them outnumber it. */
        if (powerof2(steps))
            waypoint = address;
        next = link_target(address, chunk.link, reader->caches->has_plain_links);
    }
    return true;
}

static struct list fast_list(size_t bin)
{
    return (struct list){.size = MIN_CHUNK + CHUNK_ALIGNMENT * bin, .is_fast_bin = true};
}

/* Two tries must end, since a chunk that moves can lead one into another list and to its end. */
static bool read_fast_bin(struct list_reader *reader, uint64_t field, struct list list)
{
    struct process_image *image = reader->caches->state->image;

    for (int i = 0, costly = 0; i < TRIES && costly < COSTLY_TRIES; i++) {
        reader->head_field = field;
        reader->head = image_word(image, field);
        if (!follow(reader, list, reader->head, false)) {
            if (reader->has_given_up)
                return false;
            reader->index.links.count = 0;
            costly += reader->reads >= reader->index_after;
            continue;
        }
        if (list.may_join)
            break;
        list.may_join = true;
    }
    return list.may_join;
}

static void read_fast_bins(struct list_reader *reader, struct arena arena)
{
    uint64_t heads[FAST_BINS], first = arena.top_field - sizeof(heads);

    reader->index.links.count = 0;
    image_read(reader->caches->state->image, first, heads, sizeof(heads));
    for (size_t i = 0; i < FAST_BINS; i++) {
        struct list list = fast_list(i);

        if (!heads[i] || reader->caches->linked_bins >> i & 1)
            continue;
        list.arena = arena.address;
        reader->has_given_up = false;
        reader->index_after = link_index_break_even(reader->caches->state, arena.address);
        if (read_fast_bin(reader, first + 8 * i, list))
            continue;
        if (!reader->has_given_up)
            reader->caches->doubt = "a fast bin of glibc could not be followed to its end";
        /* A plain link cannot be told from a pointer of the program's. */
        if (!reader->caches->has_plain_links)
            reader->caches->linked_bins |= 1ULL << i;
    }
}

static struct list cache_list(size_t bin)
{
    return (struct list){.size =
                             bin < SMALL_CACHE_BINS ? MIN_CHUNK + CHUNK_ALIGNMENT * bin : ANY_SIZE};
}

/* The bins for large chunks share the last bit. */
static uint64_t bin_bit(uint64_t bin)
{
    return 1ULL << MIN(bin, SMALL_CACHE_BINS - 1);
}

/* It must have a list, and all its lists must be sound. */
static bool is_proven(struct list_reader *reader, const struct thread_cache *cache,
                      const uint64_t *heads)
{
    bool has_list = false;

    for (size_t i = 0; i < cache->bins; i++) {
        if (!follow(reader, cache_list(i), heads[i], true))
            return false;
        has_list |= heads[i] != 0;
    }
    return has_list;
}

/* Returns whether all its lists came to their ends. */
static bool read_thread_cache(struct list_reader *reader, const struct thread_cache *cache)
{
    struct glibc_caches *caches = reader->caches;
    struct process_image *image = caches->state->image;
    uint64_t heads[MAX_CACHE_BINS], later[MAX_CACHE_BINS];
    bool is_whole = true;

    image_read(image, cache->heads, heads, 8 * cache->bins);
    if (cache->is_guess && !is_proven(reader, cache, heads))
        return true;
    marks_for(caches, cache->chunk)->records |= mark_of(cache->chunk);
    for (size_t i = 0; i < cache->bins; i++) {
        bool has_ended = follow(reader, cache_list(i), heads[i], false);

        caches->keyed_bins |= has_ended ? 0 : bin_bit(i);
        for (int tries = 1; !has_ended && tries < TRIES; tries++)
            has_ended =
                follow(reader, cache_list(i), image_word(image, cache->heads + 8 * i), false);
        is_whole &= has_ended;
    }
    image_read(image, cache->heads, later, 8 * cache->bins);
    for (size_t i = 0; i < cache->bins; i++)
        caches->keyed_bins |= later[i] == heads[i] ? 0 : bin_bit(i);
    return is_whole;
}

/* From 2.34 on, the key is one random number. It is what most of the listed chunks hold, since
 * some may have been allocated meanwhile. Before that it is an address, or there is none. */
static void learn_key(struct list_reader *reader)
{
    struct glibc_caches *caches = reader->caches;
    uint64_t key = 0, lead = 0;

    array_each (entry, &reader->entries) {
        key = lead ? key : entry->key;
        lead = entry->key == key ? lead + 1 : lead - 1;
    }
    if (!lead || key <= UINT32_MAX || may_be_listed(caches->state, key))
        return;
    caches->key = key;
    array_each (entry, &reader->entries)
        if (entry->key == key)
            marks_for(caches, entry->chunk)->keyed |= mark_of(entry->chunk);
}

/* A list comes to its end only if its links are read in the right form. Returns whether it proves
 * them protected. It only suggests the plain form, since a block that was allocated meanwhile may
 * start with a null pointer. */
static bool try_links(struct list_reader *reader, struct list list, uint64_t head, bool *seem_plain)
{
    if (!head)
        return false;
    list.may_join = true;
    reader->caches->has_plain_links = true;
    *seem_plain |= follow(reader, list, head, true);
    reader->caches->has_plain_links = false;
    return follow(reader, list, head, true);
}

/* The version does not settle this, since distributions have protected the links of older ones. */
static bool has_plain_links(struct list_reader *reader, const struct thread_caches *found)
{
    const struct glibc_malloc *state = reader->caches->state;
    uint64_t heads[MAX_CACHE_BINS];
    bool seem_plain = false;

    if (state->version >= FIRST_WITH_PROTECTED_LINKS || !state->has_fast_bins)
        return false;
    array_each (cache, &found->list) {
        image_read(state->image, cache->heads, heads, 8 * cache->bins);
        for (size_t i = 0; i < cache->bins; i++)
            if (try_links(reader, cache_list(i), heads[i], &seem_plain))
                return false;
    }
    array_each (arena, &state->arenas) {
        image_read(state->image, arena->top_field - 8UL * FAST_BINS, heads, 8UL * FAST_BINS);
        for (size_t i = 0; i < FAST_BINS; i++)
            if (try_links(reader, fast_list(i), heads[i], &seem_plain))
                return false;
    }
    return seem_plain;
}

void glibc_caches_read(const struct glibc_malloc *state, struct glibc_caches *out)
{
    struct list_reader reader = {out, .repeats_left = SPARE_REPEATS};
    struct thread_caches found;
    bool is_whole = true;

    *out = (struct glibc_caches){.state = state, .marks = TABLE_OF(struct chunk_marks)};
    thread_caches_find(state, &found);
    out->has_plain_links = reader.index.has_plain_links = has_plain_links(&reader, &found);
    array_each (cache, &found.list)
        is_whole &= read_thread_cache(&reader, cache);
    learn_key(&reader);
    /* From 2.43 on, a thread that exits clears the key. */
    if (!state->has_fast_bins)
        out->keyed_bins = UINT64_MAX;
    /* The key stands in for a list that could not be followed, but only where links are intact. */
    if (!is_whole && (!out->key || reader.broken_key == out->key))
        out->doubt = "a thread's cache in glibc could not be followed to its end";
    if (found.misses_threads)
        out->doubt = "glibc's cache was not found for every thread";
    array_each (arena, &state->arenas)
        if (state->has_fast_bins)
            read_fast_bins(&reader, *arena);
    array_free(&reader.index.links);
    array_free(&reader.entries);
    array_free(&found.list);
}

void glibc_caches_free(struct glibc_caches *caches)
{
    table_free(&caches->marks);
}

enum chunk_use glibc_caches_judge(struct glibc_caches *caches, uint64_t address,
                                  const struct chunk *chunk)
{
    const struct chunk_marks *marks = &caches->last_marks;
    uint64_t bin = bin_bit((chunk_size(chunk->header) - MIN_CHUNK) / CHUNK_ALIGNMENT);
    bool has_key = chunk->key == caches->key && caches->key, is_listed;

    if (address / MARKED_BYTES != caches->last_slot) {
        const struct chunk_marks *found = table_find(&caches->marks, address / MARKED_BYTES);

        caches->last_slot = address / MARKED_BYTES;
        caches->last_marks = found ? *found : (struct chunk_marks){0};
    }
    if (marks->records & mark_of(address))
        return CHUNK_RECORD;
    /* malloc clears the key. But a thread that exits leaves it in the chunks that it gives back,
     * so the key alone counts only where a list cannot. */
    if (marks->listed & mark_of(address))
        is_listed = has_key || !(marks->keyed & mark_of(address));
    else
        is_listed = (has_key && caches->keyed_bins & bin) || caches->linked_bins & bin;
    return is_listed && has_link(caches, address, chunk) ? CHUNK_CACHED : CHUNK_IN_USE;
}
