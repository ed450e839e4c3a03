#include "scan/sweep.h"

#include <stdlib.h>
#include <sys/param.h>

#define PAGES_AHEAD 2048
#define READ_TRIES 3

struct sweep_buffers {
    READ_ALIGNED uint64_t words[(PIECE_BYTES + POINTER_SLACK) / sizeof(uint64_t)];
    uint8_t uses[PAGES_AHEAD];
    struct pointers pointers;
};

/* A page that goes meanwhile ends the read, and would hide those after it. One that fails again
 * is present but may not be read, as those of memfd_secret. */
static void read_piece(struct sweep *sweep, uint64_t start, size_t size)
{
    uint64_t *words = sweep->buffers->words, page = sweep->image->page_size;

    if (!(image_read(sweep->image, start, words, size + sizeof(*words)) & ~READ_ABSENT))
        return;
    for (uint64_t at = 0; at < size; at += page) {
        unsigned gaps = READ_FAILED;

        for (int tries = 0; tries < READ_TRIES && (gaps & READ_FAILED); tries++)
            gaps = image_read(sweep->image, start + at, words + at / sizeof(*words), page);
        sweep->swapped_bytes += gaps & READ_SWAPPED ? page : 0;
        sweep->refused_bytes += gaps & READ_FAILED ? page : 0;
    }
}

static void read_pages(struct sweep *sweep, uint64_t start, uint64_t end)
{
    struct sweep_buffers *buffers = sweep->buffers;

    for (; start < end && !image_has_ended(sweep->image); start += PIECE_BYTES) {
        struct piece piece = {start, MIN(end - start, PIECE_BYTES), buffers->words,
                              &buffers->pointers};

        read_piece(sweep, start, piece.size);
        pointers_find(sweep->targets, piece.words, piece.size, &buffers->pointers);
        sweep->visit(sweep, &piece);
    }
}

/* A private page that still is its file's has not been written. */
static void sweep_range(struct sweep *sweep, uint64_t start, uint64_t end, bool is_shared)
{
    uint64_t page = sweep->image->page_size;
    uint8_t *uses = sweep->buffers->uses;

    for (; start < end && !image_has_ended(sweep->image); start += PAGES_AHEAD * page) {
        if (end - start > PAGES_AHEAD * page) {
            uint64_t used = image_skip_unused(sweep->image, start, end);

            sweep->shared_bytes += is_shared ? used - start : 0;
            start = used;
        }

        size_t count = MIN((end - start) / page, PAGES_AHEAD);
        image_pages(sweep->image, start, uses, count);
        for (size_t first = 0, after = 0; first < count; first = after) {
            while (after < count && uses[after] == uses[first])
                after++;
            if (uses[first] == PAGE_ANONYMOUS || (uses[first] == PAGE_OF_FILE && is_shared))
                read_pages(sweep, start + first * page, start + after * page);
            else if (uses[first] == PAGE_IN_SWAP)
                sweep->swapped_bytes += (after - first) * page;
            else if (is_shared)
                sweep->shared_bytes += (after - first) * page;
        }
    }
}

void sweep_run(struct sweep *sweep, uint64_t start, uint64_t end)
{
    const struct zone *zones = sweep->zones->list.items;
    size_t count = sweep->zones->list.count;
    size_t first = array_count_while(zone, &sweep->zones->list, zone->end <= start);
    uint64_t page = sweep->image->page_size;

    if (!sweep->buffers)
        sweep->buffers = memory_new_aligned(sizeof(*sweep->buffers));
    sweep->buffers->pointers.keeps_strays = sweep->keeps_strays;
    sweep->zone = first;
    /* Zones that touch are read together, since they can share pages. */
    for (size_t after = first; first < count && zones[first].start < end; first = after) {
        for (after++; after < count && zones[after].start == zones[after - 1].end &&
                      zones[after].start < end && zones[after].is_shared == zones[first].is_shared;)
            after++;
        sweep_range(sweep, MAX(start, zones[first].start) / page * page,
                    roundup(MIN(end, zones[after - 1].end), page), zones[first].is_shared);
    }
}

const struct zone *sweep_zone_at(struct sweep *sweep, uint64_t address)
{
    const struct zone *zones = sweep->zones->list.items;

    while (sweep->zone + 1 < sweep->zones->list.count && zones[sweep->zone].end <= address)
        sweep->zone++;
    return zones[sweep->zone].start <= address && address < zones[sweep->zone].end
               ? &zones[sweep->zone]
               : NULL;
}

void sweep_free(struct sweep *sweep)
{
    free(sweep->buffers);
    sweep->buffers = NULL;
}
