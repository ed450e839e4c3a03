#include "allocator/mimalloc/pages.h"

#include <stdlib.h>

/* Lists that disagree with their descriptor are followed again, for longer if that is changing. */
#define MOST_CHANGES 16
#define MOST_REPEATS 3
#define BROKEN_LIST UINT64_MAX
#define LIST_FLAGS 3

struct page_state {
    uint64_t reserved;
    uint64_t capacity;
    uint64_t used;
    uint64_t free;
    uint64_t local_free;
    uint64_t thread_free;
};

static struct page_state state_of(const struct mimalloc_page *page)
{
    const struct page_fields *fields = page->fields;

    return (struct page_state){
        descriptor_field(page, fields->reserved, 2),
        descriptor_field(page, fields->capacity, 2),
        descriptor_field(page, fields->used, 2),
        descriptor_field(page, fields->free, 8),
        descriptor_field(page, fields->local_free, 8),
        descriptor_field(page, fields->thread_free, 8) & ~(uint64_t)LIST_FLAGS,
    };
}

static bool is_block_or_null(const struct mimalloc_page *page, uint64_t address)
{
    return !address || (address >= page->first_block && address < page->area.end &&
                        (address - page->first_block) % page->block_size == 0);
}

bool mimalloc_page_is_sound(const struct mimalloc_page *page)
{
    struct page_state state = state_of(page);

    return page->area.start <= page->first_block && page->first_block < page->area.end &&
           page->area.end <= ADDRESS_LIMIT && page->block_size && page->block_size % 8 == 0 &&
           state.reserved && state.capacity <= state.reserved &&
           state.reserved <= (page->area.end - page->first_block) / page->block_size &&
           is_block_or_null(page, state.free) && is_block_or_null(page, state.local_free) &&
           is_block_or_null(page, state.thread_free);
}

static void begin_slots(struct slots *slots, const struct mimalloc_page *page,
                        const struct page_state *state)
{
    slots_begin(slots, page->first_block, page->block_size, (uint16_t)state->capacity);
}

static void copy_if_cheaper(struct slots *slots, const struct mimalloc_page *page,
                            const struct page_state *state)
{
    uint64_t bytes = state->capacity * page->block_size;
    uint64_t links = state->thread_free ? state->capacity : state->capacity - state->used;

    slots_copy(slots, page->first_block,
               page->first_block + (links * BYTES_PER_LINK_READ >= bytes ? bytes : 0));
}

/* Returns by how many blocks the lists miss the descriptor's count, or BROKEN_LIST.
 *
 * Blocks leave the first list, and join the other two. So the first is whole in a copy that is
 * older than the descriptor, and the others in one that is newer. */
static uint64_t follow_lists(struct slots *slots, const struct mimalloc_page *page,
                             const struct page_state *state, bool is_copy_older)
{
    begin_slots(slots, page, state);
    if (!slots_follow(slots, state->free))
        return BROKEN_LIST;
    if (is_copy_older && (state->local_free || state->thread_free))
        copy_if_cheaper(slots, page, state);
    if (!slots_follow(slots, state->local_free))
        return BROKEN_LIST;

    int64_t excess = (int64_t)(slots->free_count + state->used - state->capacity);
    return slots_follow(slots, state->thread_free) ? (uint64_t)llabs(excess) : BROKEN_LIST;
}

void mimalloc_report_page(struct slots *slots, struct mimalloc_page *page)
{
    struct page_state state = state_of(page);
    int changes = 0, repeats = 0;

    copy_if_cheaper(slots, page, &state);
    while (changes < MOST_CHANGES && repeats < MOST_REPEATS) {
        const struct page_state before = state;

        /* A page in which nothing is used may have been purged, with its lists. */
        if (!state.used)
            return;
        /* A thread can be preempted between moving a block and counting it. */
        if (follow_lists(slots, page, &state, changes || repeats) <= (repeats ? 1 : 0)) {
            slots_report(slots);
            return;
        }
        copy_if_cheaper(slots, page, &state);

        unsigned gaps =
            image_read(slots->walk->image, page->descriptor, page->bytes, sizeof(page->bytes));
        /* A page that has been freed meanwhile has no block that was in use throughout. */
        if (!(gaps & ~READ_ABSENT) && state_of(page).reserved != before.reserved)
            return;
        if (gaps || !mimalloc_page_is_sound(page)) {
            slots_report_unread(slots, page->first_block, page->area.end);
            return;
        }
        state = state_of(page);
        repeats = memcmp(&state, &before, sizeof(state)) ? 0 : repeats + 1;
        changes += !repeats;
    }
    slots->faults.changing_lists += changes > 0;
    slots->faults.broken_lists += !changes;
    begin_slots(slots, page, &state);
    slots_report(slots);
}
