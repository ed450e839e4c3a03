#include "allocator/slots/slots.h"

#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct slots *slots_open(struct heap_walk *walk)
{
    struct slots *slots = memory_new_aligned(sizeof(*slots));

    slots->walk = walk;
    slots->cached = EMPTY_BLOCK_SET;
    return slots;
}

static void word_gap(struct heap_walk *walk, const struct walk_faults *faults)
{
    if (image_has_ended(walk->image))
        snprintf(walk->gap, sizeof(walk->gap), "%s before all of the heap of %s was walked",
                 walk->image->is_gone ? "the process exited" : "the scan was stopped", walk->title);
    else if (faults->unread_bytes)
        snprintf(walk->gap, sizeof(walk->gap),
                 "the records for %.20s of the heap of %s were changing, swapped out or corrupt",
                 words_bytes((double)faults->unread_bytes).text, walk->title);
    else if (faults->broken_lists)
        snprintf(walk->gap, sizeof(walk->gap),
                 "the blocks in %.40s of %s count as in use, because the links were corrupt, "
                 "swapped out or half written",
                 words_count((int64_t)faults->broken_lists, "free list").text, walk->title);
}

void slots_close(struct slots *slots)
{
    struct heap_walk *walk = slots->walk;
    uint64_t lists = slots->faults.broken_lists + slots->faults.changing_lists;

    if (!*walk->gap)
        word_gap(walk, &slots->faults);
    if (lists)
        snprintf(walk->doubt, sizeof(walk->doubt),
                 "%.40s of %s could not be followed, so some free blocks count as in use",
                 words_count((int64_t)lists, "free list").text, walk->title);
    block_set_free(&slots->cached);
    free(slots);
}

void slots_copy(struct slots *slots, uint64_t start, uint64_t end)
{
    bool is_copied =
        start < end && end - start <= MAX_SLOTS_COPY &&
        !(image_read(slots->walk->image, start, slots->copy, end - start) & ~READ_ABSENT);

    slots->copy_start = start;
    slots->copy_end = is_copied ? end : start;
}

void slots_begin(struct slots *slots, uint64_t start, uint64_t size, uint16_t count)
{
    slots->start = start;
    slots->size = size;
    slots->count = count;
    slots->free_count = 0;
    memset(slots->free, 0, (count / 64 + 1) * sizeof(*slots->free));
}

/* Returns false if no slot starts there, or it is free already. */
static bool free_slot(struct slots *slots, uint64_t address)
{
    uint64_t offset = address - slots->start, index = offset / slots->size;
    uint64_t bit = 1ULL << index % 64;

    if (index >= slots->count || offset % slots->size || slots->free[index / 64] & bit)
        return false;
    slots->free[index / 64] |= bit;
    slots->free_count++;
    return true;
}

bool slots_follow(struct slots *slots, uint64_t head)
{
    for (uint64_t block = head; block;) {
        if (!free_slot(slots, block))
            return false;
        if (block >= slots->copy_start && block + sizeof(block) <= slots->copy_end)
            memcpy(&block, slots->copy + (block - slots->copy_start), sizeof(block));
        else if (image_read(slots->walk->image, block, &block, sizeof(block)) & ~READ_ABSENT)
            return false;
    }
    return true;
}

static void free_cached(struct slots *slots)
{
    uint64_t last = slots->start + (slots->count - 1) * slots->size;

    /* Only the pages on which a slot starts are looked up. */
    for (uint64_t at = slots->start; at <= last; at += MAX(slots->size, BLOCK_SET_PAGE)) {
        at -= slots->size < BLOCK_SET_PAGE ? at % BLOCK_SET_PAGE : 0;

        const struct block_set_page *page = table_find(&slots->cached.pages, at / BLOCK_SET_PAGE);
        for (uint64_t i = 0; page && i < BLOCK_SET_WORDS; i++)
            for (uint64_t bits = page->bits[i]; bits; bits &= bits - 1)
                if (free_slot(slots,
                              at - at % BLOCK_SET_PAGE + 8 * (64 * i + __builtin_ctzll(bits))))
                    slots->cached_bytes += slots->size;
    }
}

/* The first slot from `index` on that is free, or that is not; or the count if there is none. */
static uint32_t next_slot(const struct slots *slots, uint32_t index, bool is_free)
{
    for (; index < slots->count; index += 64 - index % 64) {
        uint64_t bits =
            (is_free ? slots->free[index / 64] : ~slots->free[index / 64]) >> index % 64;

        if (bits)
            return MIN(index + __builtin_ctzll(bits), slots->count);
    }
    return slots->count;
}

void slots_report(struct slots *slots)
{
    slots->listed_bytes += slots->free_count * slots->size;
    if (slots->count && slots->cached.count)
        free_cached(slots);
    for (uint32_t first, end = 0; (first = next_slot(slots, end, false)) < slots->count;) {
        end = next_slot(slots, first, true);
        slots->walk->add_blocks(slots->walk, (struct block_run){slots->start + first * slots->size,
                                                                slots->size, end - first, 0});
    }
}

void slots_report_unread(struct slots *slots, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    slots->faults.unread_bytes += end - start;
    slots->walk->add_range(slots->walk, HEAP_RANGE_UNREAD, start, end);
}
