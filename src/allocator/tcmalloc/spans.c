#include "allocator/tcmalloc/spans.h"

#include "allocator/tcmalloc/extension.h"

#include <stdlib.h>
#include <sys/param.h>

#define TRIES 4
/* Spans are read in batches. Small ones keep a span's record and its free list close in time. */
#define BATCH_PAGES 32
#define ENTRIES_AT_ONCE 512

struct found_span {
    uint64_t record;
    struct tcmalloc_span span;
};

struct span_walker {
    const struct tcmalloc_statics *statics;
    struct read_cache *reads;
    struct slots *slots;
    struct tcmalloc_metadata *metadata;
    const uint64_t *root;
    uint64_t page; /* the first that is not yet accounted for */
    /* The pages since the last span that have entries, but belong to no span that can be read. */
    struct code_range unread;
    uint64_t free_bytes;
    struct extension_search extension;
    struct found_span batch[BATCH_PAGES];
    size_t batch_count;
};

static uint64_t span_start(const struct tcmalloc_span *span)
{
    return span->first_page * TCMALLOC_PAGE;
}

static uint64_t span_end(const struct tcmalloc_span *span)
{
    return (span->first_page + span->pages) * TCMALLOC_PAGE;
}

static bool is_divided(const struct tcmalloc_span *span)
{
    return span->class && !(span->flags & SPAN_IS_FREE);
}

static uint64_t slot_count(const struct span_walker *walker, const struct tcmalloc_span *span)
{
    return span->pages * TCMALLOC_PAGE / walker->statics->classes.sizes[span->class];
}

static uint64_t map_entry(struct span_walker *walker, uint64_t page)
{
    uint64_t leaf = walker->root[page / LEAF_ENTRIES], record = 0;

    if (leaf)
        read_cache_read(walker->reads, leaf + 8 * (page % LEAF_ENTRIES), &record, sizeof(record));
    return record;
}

/* A record counts only if the entries of its first and last pages both lead to it. */
static bool read_span(struct span_walker *walker, uint64_t page, struct found_span *out)
{
    const struct tcmalloc_span *span = &out->span;

    out->record = map_entry(walker, page);
    return out->record < ADDRESS_LIMIT &&
           !read_cache_read(walker->reads, out->record, &out->span, sizeof(out->span)) &&
           span->first_page == page && span->pages &&
           span->pages <= ROOT_ENTRIES * LEAF_ENTRIES - page &&
           map_entry(walker, page + span->pages - 1) == out->record &&
           (!is_divided(span) ||
            (span->class < walker->statics->class_count && slot_count(walker, span) &&
             slot_count(walker, span) <= MAX_SLOTS && span->taken <= slot_count(walker, span)));
}

static void begin_slots(struct span_walker *walker, const struct tcmalloc_span *span)
{
    slots_begin(walker->slots, span_start(span), walker->statics->classes.sizes[span->class],
                (uint16_t)slot_count(walker, span));
}

static bool follow_free_list(struct span_walker *walker, const struct tcmalloc_span *span)
{
    struct slots *slots = walker->slots;

    begin_slots(walker, span);
    return slots_follow(slots, span->free_list) && slots->free_count + span->taken == slots->count;
}

/* A sampled block has a span to itself, but its usable size is still that of its class. */
static uint64_t large_block_size(struct span_walker *walker, const struct tcmalloc_span *span)
{
    const struct tcmalloc_statics *statics = walker->statics;
    uint64_t whole = span->pages * TCMALLOC_PAGE, requested;

    if (!(span->flags & SPAN_IS_SAMPLED) ||
        read_cache_read(walker->reads, span->free_list, &requested, sizeof(requested)))
        return whole;
    for (uint32_t class = 1; class < statics->class_count; class ++)
        if (statics->classes.sizes[class] >= requested)
            return MIN(statics->classes.sizes[class], whole);
    return whole;
}

/* Returns false, and reports nothing, if its free list does not agree with its record. */
static bool report_span(struct span_walker *walker, const struct tcmalloc_span *span)
{
    struct heap_walk *walk = walker->slots->walk;

    if (span->flags & SPAN_IS_FREE) {
        walker->free_bytes += span->flags & SPAN_IS_RETURNED ? 0 : span->pages * TCMALLOC_PAGE;
    } else if (!span->class) {
        walk->add_blocks(
            walk, (struct block_run){span_start(span), large_block_size(walker, span), 1, 0});
    } else if (span->taken) {
        if (!follow_free_list(walker, span))
            return false;
        tcmalloc_set_extension_aside(&walker->extension, walker->statics->file, walker->slots);
        slots_report(walker->slots);
    }
    return true;
}

static void report_span_again(struct span_walker *walker, const struct tcmalloc_span *span)
{
    struct slots *slots = walker->slots;
    bool has_changed = false;
    struct found_span now;

    for (int i = 0; i < TRIES; i++) {
        read_cache_expire(walker->reads);
        if (!read_span(walker, span->first_page, &now) || now.span.pages != span->pages) {
            /* It has been freed and merged, so none of its blocks was in use throughout. */
            slots_report_unread(slots, span_start(span), span_end(span));
            return;
        }
        has_changed |= now.span.free_list != span->free_list || now.span.taken != span->taken;
        slots_copy(slots, span_start(span), span_end(span));
        if (report_span(walker, &now.span))
            return;
    }
    slots->faults.changing_lists += has_changed;
    slots->faults.broken_lists += !has_changed;
    begin_slots(walker, span);
    slots_report(slots);
}

/* Whether it has so many free blocks that a copy is cheaper than reading their links. */
static bool is_worth_copying(const struct span_walker *walker, const struct tcmalloc_span *span)
{
    return is_divided(span) && (slot_count(walker, span) - span->taken) * BYTES_PER_LINK_READ >=
                                   span->pages * TCMALLOC_PAGE;
}

/* Copies the span at that index, with those that follow it and are worth copying too. */
static void copy_from(struct span_walker *walker, size_t first)
{
    const struct found_span *batch = walker->batch;
    size_t end = first + 1;

    while (end < walker->batch_count && is_worth_copying(walker, &batch[end].span) &&
           span_start(&batch[end].span) == span_end(&batch[end - 1].span))
        end++;
    slots_copy(walker->slots, span_start(&batch[first].span), span_end(&batch[end - 1].span));
}

static void report_batch(struct span_walker *walker)
{
    for (size_t i = 0; i < walker->batch_count; i++) {
        const struct tcmalloc_span *span = &walker->batch[i].span;

        if (is_worth_copying(walker, span) && span_end(span) > walker->slots->copy_end)
            copy_from(walker, i);
        if (!report_span(walker, span))
            report_span_again(walker, span);
    }
    walker->batch_count = 0;
    read_cache_expire(walker->reads);
}

static void report_unread(struct span_walker *walker)
{
    slots_report_unread(walker->slots, walker->unread.start, walker->unread.end);
    walker->unread = (struct code_range){0};
}

/* Each page that tcmalloc has lies in a span, so an entry that follows one span begins another,
 * unless spans are being split or merged. */
static void visit_entry(struct span_walker *walker)
{
    struct found_span *found = &walker->batch[walker->batch_count];
    bool is_span = read_span(walker, walker->page, found);

    if (!is_span && !walker->unread.end) {
        read_cache_expire(walker->reads);
        is_span = read_span(walker, walker->page, found);
    }
    if (!is_span) {
        if (!walker->unread.end)
            walker->unread.start = walker->page * TCMALLOC_PAGE;
        walker->unread.end = ++walker->page * TCMALLOC_PAGE;
        return;
    }
    report_unread(walker);
    tcmalloc_metadata_add(walker->metadata, found->record, found->record + sizeof(found->span));
    tcmalloc_metadata_add_span(walker->metadata, span_start(&found->span), span_end(&found->span));
    walker->page += found->span.pages;
    walker->batch_count++;
    if (walker->page - walker->batch[0].span.first_page >= BATCH_PAGES)
        report_batch(walker);
}

/* Returns how many pages from the present one on have no entry, up to the end of a piece. */
static size_t count_empty_entries(struct span_walker *walker, uint64_t leaf, bool *is_swapped)
{
    size_t count = ENTRIES_AT_ONCE - walker->page % ENTRIES_AT_ONCE, empty = 0;
    uint64_t entries[ENTRIES_AT_ONCE];

    *is_swapped |= read_cache_read(walker->reads, leaf + 8 * (walker->page % LEAF_ENTRIES), entries,
                                   count * sizeof(*entries)) &
                   READ_SWAPPED;
    while (empty < count && !entries[empty])
        empty++;
    return empty;
}

static void walk_leaf(struct span_walker *walker, uint64_t index)
{
    struct heap_walk *walk = walker->slots->walk;
    uint64_t leaf = walker->root[index];
    bool is_swapped = false;

    tcmalloc_metadata_add(walker->metadata, leaf, leaf + LEAF_BYTES);
    if (walker->page < index * LEAF_ENTRIES) {
        report_unread(walker);
        walker->page = index * LEAF_ENTRIES;
    }
    while (walker->page / LEAF_ENTRIES == index && !image_has_ended(walk->image)) {
        if (map_entry(walker, walker->page))
            visit_entry(walker);
        else
            walker->page += count_empty_entries(walker, leaf, &is_swapped);
    }
    if (is_swapped)
        snprintf(walk->gap, sizeof(walk->gap),
                 "a part of the page map of %s is swapped out, so its spans were not walked",
                 walk->title);
}

/* tcmalloc clears a new leaf, so it has been written. No two leaves overlap. */
static bool is_leaf(struct process_image *image, uint64_t leaf, struct table *seen)
{
    if (leaf % 8 || leaf >= ADDRESS_LIMIT || table_find(seen, leaf / LEAF_BYTES))
        return false;
    table_put(seen, leaf / LEAF_BYTES);
    return resident_bytes(image, leaf, leaf + LEAF_BYTES);
}

uint64_t tcmalloc_walk_spans(const struct tcmalloc_statics *statics, struct slots *slots,
                             struct tcmalloc_metadata *metadata)
{
    struct heap_walk *walk = slots->walk;
    uint64_t *root = memory_resize(NULL, ROOT_ENTRIES, sizeof(*root));
    bool is_whole = !(image_read(walk->image, statics->root, root, ROOT_BYTES) & ~READ_ABSENT);
    struct read_cache reads = read_cache_open(walk->image, LONG_LINE);
    struct span_walker walker = {statics, &reads, slots, metadata, root, .page = 1};
    struct table seen = TABLE_OF(bool);

    for (uint64_t index = 0; index < ROOT_ENTRIES; index++) {
        if (root[index] && is_leaf(walk->image, root[index], &seen))
            walk_leaf(&walker, index);
        else if (root[index])
            is_whole = false;
    }
    report_batch(&walker);
    report_unread(&walker);
    if (!is_whole && !image_has_ended(walk->image))
        snprintf(
            walk->gap, sizeof(walk->gap),
            "a part of the page map of %s is corrupt or swapped out, so its spans were not walked",
            walk->title);
    table_free(&seen);
    read_cache_close(&reads);
    free(root);
    return walker.free_bytes;
}
