/* docs/reference/leaks.md explains the method. */
#include "trace/estimate/survivors.h"

#include "allocator/allocators.h"
#include "trace/estimate/survivor_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_SURVIVORS 16384
/* Of the blocks of one window. The process is slow while they are read, so a window that has seen
 * few calls keeps fewer. */
#define SAMPLE_PER_STACK 48
#define LEAST_SAMPLE_PER_STACK 12
#define CALLS_PER_SAMPLE 24
#define SAMPLE_PER_WINDOW 512
#define FIRST_CHECK_NS (500 * NS_PER_MS)
#define LONGEST_UNCHECKED_NS (8 * NS_PER_S)
#define READ_BATCH 64
#define TAIL_PARTS 8
#define BUSY_WINDOW_CALLS 200
#define MOST_FREED_SAMPLES 256
#define FILLING_NS NS_PER_MS
/* Each of them wakes memtrace twice. */
#define MOST_EARLY_BLOCKS 32

struct survivors *survivors_new(const struct block_reader *reader, uint64_t seed)
{
    struct survivors *survivors = memory_new(1, sizeof(*survivors));

    survivors->reader = *reader;
    survivors->random = seed;
    survivors->secret = random_next(&survivors->random);
    survivors->window_blocks = TABLE_OF(struct survivor);
    survivors->blocks = TABLE_OF(struct survivor);
    survivors->freed_samples = TABLE_OF(struct survivor);
    survivors->records = TABLE_OF(struct stack_record);
    return survivors;
}

void survivors_free(struct survivors *survivors)
{
    if (!survivors)
        return;
    table_free(&survivors->window_blocks);
    table_free(&survivors->blocks);
    table_free(&survivors->freed_samples);
    table_free(&survivors->records);
    free(survivors);
}

size_t survivors_count(const struct survivors *survivors)
{
    return survivors->blocks.count;
}

void survivors_expect_scans(struct survivors *survivors)
{
    survivors->expects_scans = true;
}

void survivors_aim(struct survivors *survivors, enum window_aim aim)
{
    survivors->aim = aim;
}

bool survivors_note_free(struct survivors *survivors, uint64_t address, uint64_t time,
                         struct seen_block *freed)
{
    const struct survivor *survivor = table_find(&survivors->window_blocks, address);

    survivors->calls++;
    if (survivor) {
        *freed = survivor->block;
        record_of(survivors, survivor)->ended++;
        /* Only its record from a growth path can be there, unless that is of a later block. */
        survivor = table_find(&survivors->blocks, address);
        if (survivor && time > survivor->block.time)
            table_remove(&survivors->blocks, address);
        return table_remove(&survivors->window_blocks, address);
    }
    survivor = table_find(&survivors->blocks, address);
    if (survivor && time > survivor->block.time && survivor->aim) {
        record_of(survivors, survivor)->ended++;
        record_of(survivors, survivor)->reused++;
        table_remove(&survivors->blocks, address);
    } else if (survivor && time > survivor->block.time) {
        struct stack_record *record = record_of(survivors, survivor);

        record->caught++;
        if (survivor->print.taken && survivors->freed_samples.count < MOST_FREED_SAMPLES) {
            struct survivor *sample = table_put(&survivors->freed_samples, address);

            *sample = *survivor;
            sample->check_ns = time + FIRST_CHECK_NS;
        }
        if (time - survivor->block.time > record->horizon_ns)
            record->horizon_ns = time - survivor->block.time;
        table_remove(&survivors->blocks, address);
    }
    return false;
}

void survivors_note_allocation(struct survivors *survivors, const struct seen_block *block,
                               const uint16_t *digests)
{
    const struct survivor *known = table_find(&survivors->blocks, block->place.address);
    struct seen_block replaced;

    /* A growth path has seen the same call a moment before its end. */
    if (known && known->large && !known->was_read && known->block.stack == block->stack)
        survivors->calls++;
    else
        survivors_note_free(survivors, block->place.address, block->time, &replaced);

    struct survivor *survivor = table_put(&survivors->window_blocks, block->place.address);
    *survivor = (struct survivor){.block = *block,
                                  .weight = {1, 1, 1},
                                  .call = survivors->calls,
                                  .thinned = 1,
                                  .aim = survivors->aim};
    memcpy(survivor->print.words, digests, sizeof(survivor->print.words));
    record_of(survivors, survivor)->made++;
    survivors->last_allocation = survivors->calls;
    survivors->allocations++;
}

static struct sample_weight scaled(struct sample_weight weight, double factor)
{
    return (struct sample_weight){weight.likely * factor, weight.low * factor,
                                  weight.high * factor};
}

struct thinning {
    struct survivors *survivors;
    double per_stack;
    double overall; /* the share that is kept besides */
};

static bool keep_at_random(uint64_t address, void *value, void *context)
{
    const struct thinning *thinning = context;
    struct survivor *survivor = value;
    const struct stack_record *record = record_of(thinning->survivors, survivor);
    double chance = 1;

    (void)address;
    /* By weight, or those that stand for many after earlier thinnings would soon all be lost. */
    if (record->present > thinning->per_stack)
        chance = thinning->per_stack * survivor->weight.likely / record->present_weight;
    chance = (chance < 1 ? chance : 1) * thinning->overall;
    survivor->weight = scaled(survivor->weight, 1 / chance);
    survivor->thinned /= (float)chance;
    return random_unit(&thinning->survivors->random) < chance;
}

/* Keeps a random sample of about `most`, with weights to match. Stacks with few blocks keep them
 * all if they can, since a leak is often one of those. */
static void thin(struct survivors *survivors, struct table *blocks, size_t per_stack, size_t most)
{
    double expected = 0;

    table_each (slot, blocks) {
        struct stack_record *record = record_of(survivors, table_value(blocks, slot));

        record->present = 0;
        record->present_weight = 0;
    }
    table_each (slot, blocks) {
        const struct survivor *survivor = table_value(blocks, slot);
        struct stack_record *record = record_of(survivors, survivor);

        expected += ++record->present <= per_stack;
        record->present_weight += survivor->weight.likely;
    }

    double overall = expected > (double)most ? (double)most / expected : 1;
    table_filter(blocks, keep_at_random, &(struct thinning){survivors, (double)per_stack, overall});
}

struct batch {
    struct survivor *members[READ_BATCH];
    size_t count;
    uint64_t check_ns; /* or 0 for window blocks */
    ARRAY(uint64_t) gone;
};

static uint64_t next_check_ns(const struct survivor *survivor, uint64_t now)
{
    uint64_t wait = now - survivor->block.time;

    if (!survivor->print.taken)
        return now + (survivor->checks > 1 ? LONGEST_UNCHECKED_NS : FIRST_CHECK_NS);
    /* Only a scan can learn more of these. */
    if (survivor->is_rewritten || survivor->aim)
        return UINT64_MAX;
    return now + MIN(MAX(wait, FIRST_CHECK_NS), LONGEST_UNCHECKED_NS);
}

static void count_change(struct stack_record *record, struct survivor *survivor,
                         enum block_change change)
{
    bool is_rewritten = change == BLOCK_OVERWRITTEN && !survivor->is_rewritten;

    survivor->is_rewritten |= is_rewritten;
    if (survivor->aim)
        return;
    record->checked += !survivor->checks;
    record->overwritten += is_rewritten;
    if (change == BLOCK_WRITTEN && survivor->writes < 2)
        record->rewritten += ++survivor->writes == 2;
    if (change == BLOCK_GONE) {
        record->gone++;
        record->overwritten -= survivor->is_rewritten;
    }
}

bool survivor_note_check(struct survivors *survivors, struct survivor *survivor,
                         enum block_change change, uint64_t now)
{
    struct stack_record *record = record_of(survivors, survivor);
    bool stays = change != BLOCK_GONE;

    count_change(record, survivor, change);
    survivor->checks += survivor->checks < UINT8_MAX;
    survivor->check_ns = next_check_ns(survivor, now);
    if (stays && (survivor->is_rewritten || (survivor->aim && survivor->print.changed))) {
        struct stack_standing standing = survivor_standing(survivors, record);

        /* Which of its words are peculiar may not be known yet. */
        if (record->read < 2)
            standing.peculiar = UINT16_MAX;
        stays = survivors->expects_scans && !survivor->large &&
                identity_of(&survivor->print, &standing, survivor->aim) != IDENTITY_NONE;
    }
    /* On a busy machine, a block can be read before its owner has had a CPU to fill it. */
    bool was_replaced = survivor->aim == AIM_AT_RARE_ENTRIES && survivor->print.own;
    record->ended += !stays && survivor->aim && (change == BLOCK_GONE || was_replaced);
    return stays;
}

static void note_repeats(struct stack_record *record, const struct block_view *view)
{
    for (size_t i = 0; i < FINGERPRINT_WORDS; i++) {
        uint16_t digest = word_digest(view->words[i]);

        /* A block that is filled with one byte has too few values to be told from others. */
        record->repeats[i] +=
            (record->read && digest == record->digests[i]) || view->words[i] == view->words[i ^ 1];
        record->digests[i] = digest;
    }
    record->read++;
}

static enum block_change compare(struct survivors *survivors, struct survivor *survivor,
                                 const struct block_view *view)
{
    /* A block that may not be read would pass for unchanged. */
    if (view->page == PAGE_FORBIDDEN)
        return BLOCK_GONE;

    enum block_change change =
        fingerprint_check(&survivor->print, &survivor->block.place, view, survivors->secret);
    if (!survivor->was_read && survivor->print.taken && change != BLOCK_GONE)
        note_repeats(record_of(survivors, survivor), view);
    survivor->was_read = true;
    return change;
}

static void read_batch(struct survivors *survivors, struct batch *batch)
{
    struct block_place places[READ_BATCH];
    struct block_view views[READ_BATCH];

    if (!batch->count)
        return;
    for (size_t i = 0; i < batch->count; i++)
        places[i] = batch->members[i]->block.place;
    survivors->reader.read(survivors->reader.context, places, views, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        struct survivor *survivor = batch->members[i];
        enum block_change change = compare(survivors, survivor, &views[i]);

        if (!batch->check_ns)
            record_of(survivors, survivor)->ended += change == BLOCK_GONE;
        if (batch->check_ns ? !survivor_note_check(survivors, survivor, change, batch->check_ns)
                            : change == BLOCK_GONE)
            *array_add(&batch->gone) = places[i].address;
    }
    batch->count = 0;
}

static void add_to_batch(struct survivors *survivors, struct batch *batch,
                         struct survivor *survivor)
{
    batch->members[batch->count++] = survivor;
    if (batch->count == READ_BATCH)
        read_batch(survivors, batch);
}

static void finish_batch(struct survivors *survivors, struct batch *batch, struct table *blocks)
{
    read_batch(survivors, batch);
    array_each (address, &batch->gone)
        table_remove(blocks, *address);
    array_free(&batch->gone);
}

struct tail {
    uint64_t first_call;
    double factor; /* for the weights of the blocks before it */
};

static bool came_before_tail(uint64_t address, void *value, void *context)
{
    struct survivor *survivor = value;
    const struct tail *tail = context;

    (void)address;
    survivor->weight = scaled(survivor->weight, tail->factor);
    return survivor->call <= tail->first_call;
}

void survivors_fingerprint(struct survivors *survivors)
{
    struct tail tail = {.first_call = survivors->calls - survivors->calls / TAIL_PARTS};
    struct batch batch = {0};

    /* A busy window that ends before it has watched any frees has blocks that were just about to
     * be freed. Its last calls then take the place of that watch. */
    if (!survivors->aim && survivors->calls >= BUSY_WINDOW_CALLS &&
        survivors->last_allocation > tail.first_call) {
        tail.factor = (double)survivors->last_allocation / (double)tail.first_call;
        table_filter(&survivors->window_blocks, came_before_tail, &tail);
    }
    thin(survivors, &survivors->window_blocks,
         MIN(MAX(survivors->calls / CALLS_PER_SAMPLE, LEAST_SAMPLE_PER_STACK), SAMPLE_PER_STACK),
         SAMPLE_PER_WINDOW);
    table_each (slot, &survivors->window_blocks)
        add_to_batch(survivors, &batch, table_value(&survivors->window_blocks, slot));
    finish_batch(survivors, &batch, &survivors->window_blocks);
}

void survivors_fingerprint_latest(struct survivors *survivors)
{
    struct batch batch = {0};

    table_each (slot, &survivors->window_blocks) {
        struct survivor *survivor = table_value(&survivors->window_blocks, slot);

        if (!survivor->was_read)
            add_to_batch(survivors, &batch, survivor);
    }
    finish_batch(survivors, &batch, &survivors->window_blocks);
}

uint64_t survivors_fingerprint_early(struct survivors *survivors, uint64_t now)
{
    struct batch batch = {0};
    uint64_t next = UINT64_MAX;

    if (survivors->allocations >= MOST_EARLY_BLOCKS)
        return 0;
    table_each (slot, &survivors->window_blocks) {
        struct survivor *survivor = table_value(&survivors->window_blocks, slot);
        uint64_t due = survivor->block.time + FILLING_NS;

        if (!survivor->was_read && due <= now)
            add_to_batch(survivors, &batch, survivor);
        else if (!survivor->was_read)
            next = MIN(next, due);
    }
    finish_batch(survivors, &batch, &survivors->window_blocks);
    return next;
}

static void add(struct survivors *survivors, const struct survivor *survivor)
{
    if (survivors->blocks.count >= MOST_SURVIVORS)
        thin(survivors, &survivors->blocks, MOST_SURVIVORS / 8, MOST_SURVIVORS * 3 / 4);
    *(struct survivor *)table_put(&survivors->blocks, survivor->block.place.address) = *survivor;
}

/* Whether a growth path has lately found some of the same memory. */
static bool overlaps_large(const struct survivors *survivors, const struct block_place *place)
{
    for (size_t i = 0; i < RECENT_LARGE; i++) {
        const struct block_place *large = &survivors->recent_large[i];

        if (large->address < place->address + place->actual &&
            place->address < large->address + large->actual)
            return true;
    }
    return false;
}

void survivors_discard_window(struct survivors *survivors)
{
    survivors->calls = survivors->allocations = survivors->last_allocation = 0;
    survivors->aim = AIM_NONE;
    table_free(&survivors->window_blocks);
}

static void admit(struct survivors *survivors, struct sample_weight weight)
{
    table_each (slot, &survivors->window_blocks) {
        struct survivor *survivor = table_value(&survivors->window_blocks, slot);
        const struct block_place *place = &survivor->block.place;

        /* An aimed window goes on recording while the fingerprints are taken. */
        if (!survivor->was_read || table_find(&survivors->blocks, place->address) ||
            (place->actual >= LARGE_BLOCK_BYTES && overlaps_large(survivors, place)))
            continue;
        survivor->weight = scaled(weight, survivor->weight.likely);
        survivor->window = survivor->aim ? 0 : survivors->windows;
        survivor->check_ns = survivor->block.time + FIRST_CHECK_NS;
        add(survivors, survivor);
    }
    survivors_discard_window(survivors);
}

void survivors_admit(struct survivors *survivors, struct sample_weight weight)
{
    survivors->windows++;
    survivors->later_allocations = 0;
    survivors->seen_calls += (double)survivors->calls;
    survivors->unseen_calls += (double)survivors->calls * (weight.likely - 1);
    survivors->seen_allocations += (double)survivors->allocations;
    survivors->all_allocations += (double)survivors->allocations * weight.likely;
    admit(survivors, weight);
}

void survivors_admit_aimed(struct survivors *survivors, double weight, uint64_t calls, double later)
{
    survivors->later_allocations = later * survivors->all_allocations;
    survivors->aimed_allocations += (double)calls;
    admit(survivors, (struct sample_weight){weight, weight, weight});
}

void survivors_adopt(struct survivors *survivors, const struct seen_block *block)
{
    /* One that is freed before its fingerprint is taken shows only in its header. */
    add(survivors, &(struct survivor){.block = *block,
                                      .weight = {1, block_headers_of(block->place.rule) != NULL, 1},
                                      .thinned = 1});
}

void survivors_adopt_large(struct survivors *survivors, const struct seen_block *block,
                           bool touched)
{
    struct survivor *known = table_find(&survivors->blocks, block->place.address);

    if (known && known->block.time == block->time) {
        known->block.place = block->place;
        return;
    }
    /* First touches may only repeat what the allocator's own call has said. */
    if (touched && overlaps_large(survivors, &block->place))
        return;
    if (!touched)
        survivors->recent_large[survivors->large_count++ % RECENT_LARGE] = block->place;
    add(survivors, &(struct survivor){.block = *block,
                                      .weight = {1, 1, 1},
                                      .check_ns = block->time + FIRST_CHECK_NS,
                                      .thinned = 1,
                                      .large = true});
}

struct recheck {
    struct survivors *survivors;
    uint64_t now;
};

static bool recheck_if_due(uint64_t address, void *value, void *context)
{
    const struct recheck *recheck = context;
    struct survivors *survivors = recheck->survivors;
    struct survivor *sample = value;
    struct block_view view;

    (void)address;
    if (sample->check_ns > recheck->now)
        return true;
    survivors->reader.read(survivors->reader.context, &sample->block.place, &view, 1);

    enum block_change change =
        fingerprint_check(&sample->print, &sample->block.place, &view, survivors->secret);
    struct stack_record *record = record_of(survivors, sample);
    record->rechecked++;
    record->unchanged += change == BLOCK_SAME;
    return false;
}

bool survivors_check(struct survivors *survivors, uint64_t now, size_t most)
{
    struct batch batch = {.check_ns = MAX(now, 1)};

    table_filter(&survivors->freed_samples, recheck_if_due, &(struct recheck){survivors, now});

    table_each (slot, &survivors->blocks) {
        struct survivor *survivor = table_value(&survivors->blocks, slot);

        if (survivor->check_ns > now)
            continue;
        if (!most--)
            break;
        add_to_batch(survivors, &batch, survivor);
    }
    finish_batch(survivors, &batch, &survivors->blocks);
    return most == SIZE_MAX;
}
