#include "trace/estimate/survivor_copies.h"

#include "model/traced_blocks.h"
#include "trace/estimate/survivor_table.h"

#include <math.h>

/* A window's blocks stand for those of the seconds before it. If they are as young as this, and
 * such blocks are soon freed, most of those are gone. */
#define YOUNG_NS (2 * NS_PER_S)

/* The stacks that keep their blocks of one size, and leave words of them as they found them. */
struct inheritors {
    uint16_t words;
    uint16_t of_several; /* the words that more than one stack leaves */
    uint32_t stacks[FINGERPRINT_WORDS];
};

static void add_inheritor(struct inheritors *inheritors, const struct survivor_copy *copy)
{
    for (unsigned rest = copy->print.inherited; rest; rest &= rest - 1) {
        int i = __builtin_ctz(rest);

        if (inheritors->stacks[i] && inheritors->stacks[i] != copy->stack)
            inheritors->of_several |= (uint16_t)(1U << i);
        inheritors->stacks[i] = copy->stack;
    }
    inheritors->words |= copy->print.inherited;
}

/* A word that such a stack leaves proves nothing for another, whose address it may have taken. */
static void find_trusted_words(struct survivor_copies *copies)
{
    struct table sizes = TABLE_OF(struct inheritors);

    array_each (copy, &copies->list)
        if (copy->print.inherited && !copy->standing.dies && !copy->standing.ends_early)
            add_inheritor(table_put(&sizes, copy->place.actual), copy);
    array_each (copy, &copies->list) {
        const struct inheritors *inheritors = table_find(&sizes, copy->place.actual);

        for (unsigned rest = inheritors ? inheritors->words : 0; rest; rest &= rest - 1) {
            int i = __builtin_ctz(rest);

            if (inheritors->of_several >> i & 1 || inheritors->stacks[i] != copy->stack)
                copy->standing.trusted &= (uint16_t) ~(1U << i);
        }
    }
    table_free(&sizes);
}

double survivors_seen_share(const struct survivors *survivors)
{
    double seen = survivors->seen_allocations + survivors->aimed_allocations;

    return seen / fmax(fmax(survivors->all_allocations + survivors->later_allocations, seen), 1);
}

/* A block of a size that windows were aimed at had two ways to be seen, and its weight is the same
 * whichever it was. */
static float weight_of(const struct survivors *survivors, const struct survivor *survivor,
                       const struct table *aimed_sizes)
{
    bool is_pooled = survivor->aim == AIM_AT_SIZES ||
                     (survivor->window && table_find(aimed_sizes, survivor->block.place.actual));

    return (float)(is_pooled && survivors->seen_allocations
                       ? survivor->thinned / survivors_seen_share(survivors)
                       : survivor->weight.likely);
}

void survivors_copy(struct survivors *survivors, struct scan_start start,
                    struct survivor_copies *out)
{
    struct table aimed_sizes = TABLE_OF(bool);

    out->secret = survivors->secret;
    table_each (slot, &survivors->blocks) {
        const struct survivor *survivor = table_value(&survivors->blocks, slot);

        if (survivor->aim == AIM_AT_SIZES)
            table_put(&aimed_sizes, survivor->block.place.actual);
    }
    table_each (slot, &survivors->blocks) {
        const struct survivor *survivor = table_value(&survivors->blocks, slot);
        const struct seen_block *block = &survivor->block;

        /* The time of an adopted block is that of its adoption. */
        if (survivor->large || (block->time >= start.time_ns && block->epoch > start.last_epoch))
            continue;

        struct stack_standing standing =
            survivor_standing(survivors, record_of(survivors, survivor));
        if (standing.dies && start.time_ns < block->time + YOUNG_NS)
            continue;
        *array_add(&out->list) =
            (struct survivor_copy){.place = block->place,
                                   .time = block->time,
                                   .print = survivor->print,
                                   .standing = standing,
                                   .stack = block->stack,
                                   .weight = weight_of(survivors, survivor, &aimed_sizes),
                                   .aim = survivor->aim};
    }
    table_free(&aimed_sizes);
    find_trusted_words(out);
}

/* A kind that the scan no longer has was only renamed, as when its holder has grown. */
static void note_kind(struct stack_record *record, struct survivor *survivor, uint32_t kind,
                      const struct table *kinds)
{
    if (kind == FOUND_IN_USE) {
        survivor->kind = survivor->kind ?: kind;
        return;
    }
    if (survivor->kind >= FIRST_KIND_KEY && !survivor->was_found_again) {
        survivor->was_found_again = true;
        record->found_again++;
    }
    if (survivor->kind >= FIRST_KIND_KEY && !survivor->has_moved && kind != survivor->kind &&
        table_find(kinds, survivor->kind)) {
        survivor->has_moved = true;
        record->moved++;
    }
    survivor->kind = kind;
}

void survivors_take_findings(struct survivors *survivors, const struct survivor_copies *copies,
                             const struct table *kinds, uint64_t now)
{
    array_each (copy, &copies->list) {
        struct survivor *survivor = table_find(&survivors->blocks, copy->place.address);
        if (!survivor || survivor->block.time != copy->time)
            continue;

        uint16_t changed = survivor->print.changed;
        survivor->print = copy->print;
        survivor->print.changed |= changed;
        if (copy->found >= FOUND_IN_USE && copy->change != BLOCK_GONE)
            note_kind(record_of(survivors, survivor), survivor, copy->found, kinds);
        if (!survivor_note_check(survivors, survivor,
                                 copy->found == FOUND_FREED ? BLOCK_GONE : copy->change, now))
            table_remove(&survivors->blocks, copy->place.address);
    }
}
