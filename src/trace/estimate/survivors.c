/* docs/reference/leaks.md explains the method. */
#include "trace/estimate/survivors.h"

#include "allocator/allocators.h"

#include <stdlib.h>

#define MOST_SURVIVORS 16384
#define SAMPLE_PER_STACK 48 /* of the blocks of one window */
#define SAMPLE_PER_WINDOW 512
#define FIRST_CHECK_NS (500 * NS_PER_MS)
#define LONGEST_UNCHECKED_NS (8 * NS_PER_S)
#define READ_BATCH 64
#define RECENT_LARGE 16
#define TAIL_PARTS 8
#define BUSY_WINDOW_CALLS 200

/* Where contents say nothing, survivors count once they are this many times older than any of their
 * stack that a window caught dying. */
#define HORIZON_FACTOR 3
#define MOST_FREED_SAMPLES 256

struct survivor {
    struct seen_block block;
    struct sample_weight weight;
    struct fingerprint print;
    uint64_t check_ns;
    uint64_t call;   /* its place among those of its window */
    uint32_t window; /* the number of that, or 0 */
    uint8_t checks;
    uint8_t writes; /* checks that found it written to */
    bool large;
};

/* What became of a stack's survivors. */
struct stack_record {
    uint32_t checked;
    uint32_t gone;       /* found by a check */
    uint32_t caught;     /* by a later window */
    uint32_t rechecked;  /* of those, checked once more after their death */
    uint32_t unchanged;  /* and unchanged all the same */
    uint32_t rewritten;  /* written to again and again */
    uint64_t horizon_ns; /* the greatest age at which one was caught */
    uint32_t present;    /* scratch: how many there are, and their total weight */
    double present_weight;
};

struct survivors {
    struct block_reader reader;
    uint64_t random;
    uint64_t secret;
    struct table window_blocks; /* struct survivor by address, as the next */
    struct table blocks;
    struct table freed_samples; /* known to be dead, and kept to see whether a check can tell */
    uint64_t calls;             /* seen in the open window */
    uint64_t last_allocation;   /* the latest of them that was an allocation */
    uint32_t windows;
    double seen_calls;    /* by all windows */
    double unseen_calls;  /* that those stand for besides */
    struct table records; /* by stack */
    struct block_place recent_large[RECENT_LARGE];
    size_t large_count;
};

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

static struct stack_record *record_of(struct survivors *survivors, const struct survivor *survivor)
{
    return table_put(&survivors->records, survivor->block.stack);
}

bool survivors_note_free(struct survivors *survivors, uint64_t address, uint64_t time,
                         struct seen_block *freed)
{
    const struct survivor *survivor = table_find(&survivors->window_blocks, address);

    survivors->calls++;
    if (survivor) {
        *freed = survivor->block;
        return table_remove(&survivors->window_blocks, address);
    }
    survivor = table_find(&survivors->blocks, address);
    if (survivor && time > survivor->block.time) {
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

void survivors_note_allocation(struct survivors *survivors, const struct seen_block *block)
{
    struct seen_block replaced;

    survivors_note_free(survivors, block->place.address, block->time, &replaced);
    *(struct survivor *)table_put(&survivors->window_blocks, block->place.address) =
        (struct survivor){.block = *block, .weight = {1, 1, 1}, .call = survivors->calls};
    survivors->last_allocation = survivors->calls;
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
    ARRAY(uint64_t) gone;
};

static void note_change(struct survivors *survivors, struct survivor *survivor,
                        enum block_change change)
{
    struct stack_record *record = record_of(survivors, survivor);

    record->checked += !survivor->checks;
    record->gone += change == BLOCK_GONE;
    survivor->checks += survivor->checks < UINT8_MAX;
    if (change == BLOCK_WRITTEN && survivor->writes < 2)
        record->rewritten += ++survivor->writes == 2;
}

static void read_batch(struct survivors *survivors, struct batch *batch, bool is_check)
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
        /* A block that may not be read would pass for unchanged. */
        enum block_change change =
            views[i].page == PAGE_FORBIDDEN
                ? BLOCK_GONE
                : fingerprint_check(&survivor->print, &places[i], &views[i], survivors->secret);

        if (is_check)
            note_change(survivors, survivor, change);
        if (change == BLOCK_GONE)
            *array_add(&batch->gone) = places[i].address;
    }
    batch->count = 0;
}

static void add_to_batch(struct survivors *survivors, struct batch *batch,
                         struct survivor *survivor, bool is_check)
{
    batch->members[batch->count++] = survivor;
    if (batch->count == READ_BATCH)
        read_batch(survivors, batch, is_check);
}

static void finish_batch(struct survivors *survivors, struct batch *batch, struct table *blocks,
                         bool is_check)
{
    read_batch(survivors, batch, is_check);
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
    if (survivors->calls >= BUSY_WINDOW_CALLS && survivors->last_allocation > tail.first_call) {
        tail.factor = (double)survivors->last_allocation / (double)tail.first_call;
        table_filter(&survivors->window_blocks, came_before_tail, &tail);
    }
    thin(survivors, &survivors->window_blocks, SAMPLE_PER_STACK, SAMPLE_PER_WINDOW);
    table_each (slot, &survivors->window_blocks)
        add_to_batch(survivors, &batch, table_value(&survivors->window_blocks, slot), false);
    finish_batch(survivors, &batch, &survivors->window_blocks, false);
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

void survivors_admit(struct survivors *survivors, struct sample_weight weight)
{
    survivors->windows++;
    survivors->seen_calls += (double)survivors->calls;
    survivors->unseen_calls += (double)survivors->calls * (weight.likely - 1);
    survivors->calls = survivors->last_allocation = 0;
    table_each (slot, &survivors->window_blocks) {
        struct survivor *survivor = table_value(&survivors->window_blocks, slot);
        const struct block_place *place = &survivor->block.place;

        if (table_find(&survivors->blocks, place->address) ||
            (place->actual >= LARGE_BLOCK_BYTES && overlaps_large(survivors, place)))
            continue;
        survivor->weight = scaled(weight, survivor->weight.likely);
        survivor->window = survivors->windows;
        survivor->check_ns = survivor->block.time + FIRST_CHECK_NS;
        add(survivors, survivor);
    }
    table_free(&survivors->window_blocks);
}

void survivors_discard_window(struct survivors *survivors)
{
    survivors->calls = survivors->last_allocation = 0;
    table_free(&survivors->window_blocks);
}

void survivors_adopt(struct survivors *survivors, const struct seen_block *block)
{
    /* One that is freed before its fingerprint is taken shows only in its header. */
    add(survivors,
        &(struct survivor){.block = *block,
                           .weight = {1, block_headers_of(block->place.rule) != NULL, 1}});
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
    struct batch batch = {0};

    table_filter(&survivors->freed_samples, recheck_if_due, &(struct recheck){survivors, now});

    table_each (slot, &survivors->blocks) {
        struct survivor *survivor = table_value(&survivors->blocks, slot);
        uint64_t wait = now - survivor->block.time;

        if (survivor->check_ns > now)
            continue;
        if (!most--)
            break;
        if (wait < FIRST_CHECK_NS || !survivor->print.taken)
            wait = FIRST_CHECK_NS;
        if (!survivor->print.taken && survivor->checks)
            wait = LONGEST_UNCHECKED_NS;
        survivor->check_ns = now + (wait < LONGEST_UNCHECKED_NS ? wait : LONGEST_UNCHECKED_NS);
        add_to_batch(survivors, &batch, survivor, true);
    }
    finish_batch(survivors, &batch, &survivors->blocks, true);
    return most == SIZE_MAX;
}

/* EVIDENCE_NONE for a block that is more likely another one at the same address. */
static enum evidence evidence_for(const struct survivors *survivors,
                                  const struct survivor *survivor,
                                  const struct stack_record *record, uint64_t now)
{
    uint64_t deaths = (uint64_t)record->gone + record->caught;
    bool hides_frees = 2 * record->unchanged > record->rechecked;
    /* Windows have missed as great a share of the deaths as of the calls. */
    bool many_died_unseen =
        record->caught * survivors->unseen_calls > survivors->seen_calls * record->checked / 2;

    if (!survivor->checks || (hides_frees && many_died_unseen &&
                              now - survivor->block.time < HORIZON_FACTOR * record->horizon_ns))
        return EVIDENCE_NONE;
    /* Where windows catch most blocks dying, one that has met none may be the same by chance. */
    if (record->caught > record->checked && survivor->window == survivors->windows)
        return EVIDENCE_NONE;
    /* A few changed words mean a write only in a stack whose blocks are seldom freed. */
    if (survivor->writes &&
        4 * (deaths + (survivor->writes == 1 ? record->rewritten : 0)) > record->checked)
        return EVIDENCE_NONE;
    if (survivor->writes > 1 || (hides_frees && many_died_unseen))
        return EVIDENCE_WEAK;
    if (survivor->large)
        return EVIDENCE_LARGE;
    return survivor->writes ? EVIDENCE_LINKED : EVIDENCE_UNCHANGED;
}

void survivors_census(struct survivors *survivors, uint64_t now, uint32_t epoch, struct sums *sums)
{
    table_each (slot, &survivors->blocks) {
        const struct survivor *survivor = table_value(&survivors->blocks, slot);
        const struct seen_block *block = &survivor->block;
        struct count key =
            count_in_cohort(METRIC_SURVIVOR, block->stack, cohort_of(block->epoch, epoch));

        key.evidence = evidence_for(survivors, survivor, record_of(survivors, survivor), now);
        if (key.evidence != EVIDENCE_NONE && block->epoch <= epoch)
            sums_add(sums, &key, block->place.requested, block->place.actual, survivor->weight);
    }
}

void survivors_copy(struct survivors *survivors, uint64_t now, uint64_t before_ns,
                    struct survivor_copies *out)
{
    out->secret = survivors->secret;
    table_each (slot, &survivors->blocks) {
        const struct survivor *survivor = table_value(&survivors->blocks, slot);
        enum evidence evidence =
            evidence_for(survivors, survivor, record_of(survivors, survivor), now);
        /* Frees went unseen before an adopted block had a fingerprint, which may be another's. */
        bool was_adopted = !survivor->window && !survivor->large;

        if (evidence != EVIDENCE_NONE && evidence != EVIDENCE_WEAK && !was_adopted &&
            survivor->block.time < before_ns)
            *array_add(&out->list) =
                (struct survivor_copy){survivor->block.place, survivor->print,
                                       survivor->block.stack, (float)survivor->weight.likely};
    }
}
