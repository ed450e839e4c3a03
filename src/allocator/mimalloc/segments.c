#include "allocator/mimalloc/segments.h"

#include <stdlib.h>
#include <sys/param.h>

#define SLICES (MIMALLOC_SEGMENT / MIMALLOC_SLICE)
#define HEADER_WORDS 56
/* A mapping is searched until this many aligned addresses in a row have no segment. */
#define FIRST_MISSES 4
#define MISSES_ONCE_FOUND 1024
#define TRIES 4
#define MAX_DELAYED (1 << 20)
#define MAX_HEAP_BYTES 4096

/* Versions differ in these. The layout is chosen by how many descriptors agree with it. */
struct segment_layout {
    size_t descriptor_size;
    struct page_fields fields;
    uint8_t heap; /* an offset too, as are the next three */
    uint8_t block_size;
    uint8_t first_block;                      /* or 0, if it follows from `padding` */
    uint16_t delayed_free;                    /* in a heap */
    uint64_t (*padding)(uint64_t block_size); /* before the first block */
    const char *setting;
};

static uint64_t fixed_padding(uint64_t block_size)
{
    return block_size <= MIMALLOC_SMALL_BLOCK ? MIMALLOC_SMALL_PAGE_PADDING : 0;
}

static uint64_t padding_of_blocks(uint64_t block_size)
{
    return block_size <= 64 ? 3 * block_size : block_size <= 512 ? block_size : 0;
}

static const struct segment_layout layouts[] = {
    /* 2.0.9 */
    {MIMALLOC_DESCRIPTOR_SIZE,
     {12, 10, 24, 16, 32, 40},
     48,
     MIMALLOC_PAGE_BLOCK_SIZE,
     0,
     2840,
     fixed_padding,
     "MIMALLOC_DECOMMIT_DELAY"},
    /* 2.1.2 */
    {MIMALLOC_DESCRIPTOR_SIZE,
     {12, 10, 24, 16, 32, 40},
     48,
     MIMALLOC_PAGE_BLOCK_SIZE,
     0,
     2840,
     padding_of_blocks,
     "MIMALLOC_PURGE_DELAY"},
    /* From 2.1.4 on. */
    {96, {12, 10, 32, 16, 24, 56}, 64, 40, 48, 8, NULL, "MIMALLOC_PURGE_DELAY"},
};

/* The header's length varies. It ends with the counts of all slices and of its own, whether it is
 * huge, the count of descriptors and its thread. The first descriptor is for the header itself. */
static bool is_header_end(const uint64_t *words)
{
    uint64_t slices = words[0], descriptors = MIN(slices, SLICES);
    uint32_t is_huge = (uint32_t)words[2];

    return slices > 1 && slices < ADDRESS_LIMIT / MIMALLOC_SLICE && words[1] == 1 &&
           (is_huge ? is_huge == 1 : slices == SLICES) &&
           (words[3] == descriptors || words[3] == descriptors - 1) && words[5] == 1 &&
           (words[8] >> 32 == MIMALLOC_SLICE || words[10] == MIMALLOC_SLICE);
}

/* The header of a huge segment that was freed stays in its arena, where other segments may now
 * follow it. Its one page then has room for no block. */
static bool is_freed(struct process_image *image, const struct mimalloc_segment *segment)
{
    for (const struct segment_layout *layout = layouts; layout < layouts + COUNT_OF(layouts);
         layout++) {
        struct mimalloc_page page;

        image_read(image, segment->descriptors + layout->descriptor_size, page.bytes,
                   sizeof(page.bytes));
        if (descriptor_field(&page, MIMALLOC_PAGE_SLICES, 4) == segment->slices - 1)
            return !descriptor_field(&page, layout->fields.reserved, 2);
    }
    return true;
}

static bool read_segment(struct process_image *image, uint64_t address,
                         struct mimalloc_segment *out)
{
    uint64_t words[HEADER_WORDS];

    if (address >= ADDRESS_LIMIT || image_read(image, address, words, sizeof(words)))
        return false;
    for (size_t i = 0; i + 10 < HEADER_WORDS; i++) {
        if (!is_header_end(&words[i]))
            continue;
        *out = (struct mimalloc_segment){address, words[i], address + 8 * (i + 5)};
        if (out->slices > SLICES && is_freed(image, out))
            out->slices = SLICES;
        return true;
    }
    return false;
}

static uint64_t segment_end(const struct mimalloc_segment *segment)
{
    return segment->start + segment->slices * MIMALLOC_SLICE;
}

/* New segments follow the last one, so the search goes on past the end of a mapping with them. */
static void search_mappings(struct process_image *image, struct mimalloc_segments *segments,
                            size_t most_misses)
{
    uint64_t at = MIMALLOC_SEGMENT;

    array_each (mapping, &image->mappings) {
        if (!mapping->is_writable || !mapping_is_anonymous(mapping) ||
            mapping->start >= ADDRESS_LIMIT)
            continue;
        at = MAX(at, roundup(mapping->start, MIMALLOC_SEGMENT));

        bool follows_one = false;
        for (size_t misses = 0; misses < most_misses && (at < mapping->end || follows_one);) {
            struct mimalloc_segment segment;

            follows_one = read_segment(image, at, &segment);
            misses = follows_one ? 0 : misses + 1;
            at = roundup(follows_one ? segment_end(&segment) : at + 1, MIMALLOC_SEGMENT);
            if (follows_one)
                *array_add(&segments->list) = segment;
        }
    }
}

enum slice_kind {
    SLICE_STARTS_PAGE,
    SLICE_STARTS_FREE_SPAN,
    SLICE_OTHER, /* it lies inside a page or a free span, or starts a page that has no blocks yet */
    SLICE_UNSOUND,
};

static uint64_t slices_in(const struct mimalloc_page *page)
{
    return descriptor_field(page, MIMALLOC_PAGE_SLICES, 4);
}

static enum slice_kind read_slice(struct read_cache *reads, const struct segment_layout *layout,
                                  const struct mimalloc_segment *segment, uint64_t index,
                                  struct mimalloc_page *page)
{
    *page = (struct mimalloc_page){segment->descriptors + index * layout->descriptor_size,
                                   .fields = &layout->fields};
    if (read_cache_read(reads, page->descriptor, page->bytes, layout->descriptor_size) &
        ~READ_ABSENT)
        return SLICE_UNSOUND;

    uint64_t reserved = descriptor_field(page, layout->fields.reserved, 2);
    uint64_t size = descriptor_field(page, layout->block_size, layout->padding ? 4 : 8);
    if (!reserved)
        return !size && slices_in(page) ? SLICE_STARTS_FREE_SPAN : SLICE_OTHER;

    page->area.start = segment->start + index * MIMALLOC_SLICE;
    page->area.end = page->area.start + slices_in(page) * MIMALLOC_SLICE;
    page->first_block = layout->padding ? page->area.start + layout->padding(size)
                                        : descriptor_field(page, layout->first_block, 8);
    page->block_size =
        layout->padding && size >= MIMALLOC_HUGE_BLOCK ? page->area.end - page->area.start : size;
    return page->area.end <= segment_end(segment) && mimalloc_page_is_sound(page) &&
                   reserved == (page->area.end - page->first_block) / page->block_size
               ? SLICE_STARTS_PAGE
               : SLICE_UNSOUND;
}

struct layout_fit {
    size_t sound;
    size_t unsound;
    struct table heaps;
};

/* Each descriptor gives the distance to the next one that starts a page or a free span. */
static void fit_segment(struct read_cache *reads, const struct segment_layout *layout,
                        const struct mimalloc_segment *segment, struct layout_fit *fit)
{
    struct mimalloc_page page;

    for (uint64_t index = 1; index < MIN(segment->slices, SLICES); index += slices_in(&page)) {
        enum slice_kind kind = read_slice(reads, layout, segment, index, &page);

        fit->sound += kind == SLICE_STARTS_PAGE;
        fit->unsound += kind == SLICE_UNSOUND || !slices_in(&page);
        if (kind == SLICE_STARTS_PAGE)
            table_put(&fit->heaps, descriptor_field(&page, layout->heap, 8));
        if (!slices_in(&page))
            return;
    }
}

static void choose_layout(struct process_image *image, struct mimalloc_segments *segments)
{
    struct read_cache reads = read_cache_open(image, LONG_LINE);
    struct layout_fit fits[COUNT_OF(layouts)];
    size_t best = 0;

    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        fits[i] = (struct layout_fit){.heaps = TABLE_OF(bool)};
    array_each (segment, &segments->list)
        for (size_t i = 0; i < COUNT_OF(layouts); i++)
            fit_segment(&reads, &layouts[i], segment, &fits[i]);
    for (size_t i = 1; i < COUNT_OF(layouts); i++)
        if (fits[i].sound + fits[best].unsound > fits[best].sound + fits[i].unsound)
            best = i;
    if (fits[best].sound >= 2 * fits[best].unsound)
        segments->layout = &layouts[best];
    segments->heaps = fits[best].heaps;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (i != best)
            table_free(&fits[i].heaps);
    read_cache_close(&reads);
}

struct mimalloc_segments mimalloc_find_segments(struct process_image *image)
{
    struct mimalloc_segments segments = {.heaps = TABLE_OF(bool)};

    search_mappings(image, &segments, FIRST_MISSES);
    if (segments.list.count) {
        segments.list.count = 0;
        search_mappings(image, &segments, MISSES_ONCE_FOUND);
        choose_layout(image, &segments);
    }
    return segments;
}

void mimalloc_segments_free(struct mimalloc_segments *segments)
{
    array_free(&segments->list);
    table_free(&segments->heaps);
}

const char *mimalloc_segments_setting(const struct mimalloc_segments *segments)
{
    return segments->layout->setting;
}

/* The first block that another thread frees in a full page goes on a list of the page's heap. That
 * has no count to check it by, so its head must be the same before and after. */
static void read_delayed_frees(struct read_cache *reads, struct slots *slots, uint64_t address)
{
    for (int i = 0; i < TRIES; i++) {
        uint64_t head, after;
        unsigned gaps = image_read(reads->image, address, &head, sizeof(head));

        read_cache_expire(reads);
        if (!gaps && !head)
            return;

        bool is_whole = !gaps && block_set_follow(&slots->cached, reads, head, MAX_DELAYED);
        image_read(reads->image, address, &after, sizeof(after));
        if (after != head)
            continue;
        if (is_whole)
            block_set_add_list(&slots->cached);
        /* The heap of a thread that has just exited is absent. */
        slots->faults.broken_lists += !is_whole && gaps != READ_ABSENT;
        return;
    }
    slots->faults.changing_lists++;
}

/* A thread's first heap starts with the address of the thread's other records, which follow it.
 * Those list its further heaps, which are blocks, so they are left to count as roots. */
static void read_heap(struct read_cache *reads, const struct segment_layout *layout,
                      struct slots *slots, uint64_t heap)
{
    uint64_t others = image_word(reads->image, heap);

    if (others > heap && others - heap < MAX_HEAP_BYTES &&
        image_word(reads->image, others + 16) == heap)
        slots->walk->add_range(slots->walk, HEAP_RANGE_METADATA, heap, others);
    read_delayed_frees(reads, slots, heap + layout->delayed_free);
}

/* Each descriptor is judged alone and read just before its page, since pages come and go. */
static uint64_t walk_segment(struct read_cache *reads, const struct segment_layout *layout,
                             const struct mimalloc_segment *segment, struct slots *slots)
{
    uint64_t done = segment->start + MIMALLOC_SLICE, unread = 0, free_bytes = 0;
    struct mimalloc_page page;

    slots->walk->add_range(slots->walk, HEAP_RANGE_METADATA, segment->start, done);
    slots->walk->add_range(slots->walk, HEAP_RANGE_BLOCKS, done, segment_end(segment));
    for (uint64_t index = 1; index < MIN(segment->slices, SLICES); index++) {
        uint64_t address = segment->start + index * MIMALLOC_SLICE;
        enum slice_kind kind = read_slice(reads, layout, segment, index, &page);

        if (kind == SLICE_UNSOUND && !unread) {
            read_cache_expire(reads);
            kind = read_slice(reads, layout, segment, index, &page);
            unread = kind == SLICE_UNSOUND ? address : 0;
        }
        if (unread && (kind == SLICE_STARTS_PAGE || kind == SLICE_STARTS_FREE_SPAN)) {
            slots_report_unread(slots, unread, address);
            unread = 0;
        }
        if (kind != SLICE_STARTS_PAGE)
            continue;
        index += slices_in(&page) - 1;
        mimalloc_report_page(slots, &page);
        free_bytes += resident_bytes(reads->image, done, address);
        done = page.area.end;
        read_cache_expire(reads);
    }
    if (unread)
        slots_report_unread(slots, unread, segment_end(segment));
    return free_bytes +
           resident_bytes(reads->image, done,
                          segment->start + MIN(segment->slices, SLICES) * MIMALLOC_SLICE);
}

uint64_t mimalloc_walk_segments(const struct mimalloc_segments *segments, struct slots *slots)
{
    struct read_cache reads = read_cache_open(slots->walk->image, SHORT_LINE);
    uint64_t free_bytes = 0;

    table_each (slot, &segments->heaps) {
        uint64_t heap = table_key(&segments->heaps, slot);

        if (heap && heap < ADDRESS_LIMIT)
            read_heap(&reads, segments->layout, slots, heap);
    }
    array_each (segment, &segments->list)
        free_bytes += walk_segment(&reads, segments->layout, segment, slots);
    read_cache_close(&reads);
    return free_bytes;
}
