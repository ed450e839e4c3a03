/* Random runs, read by everything that follows the live heap, against a list of all their blocks.
 */
#include "report/html/timeline.h"
#include "store/store.h"
#include "tests/support/scratch.h"

#include <sqlite3.h>

#define PROCESSES 3 /* the first execs the third, and the second exits */
#define STACKS_EACH 3
#define STACKS (PROCESSES * STACKS_EACH)
#define TRIM_EVERY 7 /* epochs */
#define SEEDS 24
#define SELECTIONS 6
/* With more, a report merges its cohorts, and so guesses from less than the page knows. */
#define FEW_EPOCHS 15
#define MANY_EPOCHS 50

struct made_block {
    uint32_t stack, born, gone; /* `gone` is 0 while it lives */
    int64_t size;
    bool is_mapping;
};

struct run {
    uint64_t random;
    uint32_t epochs, exec_in, exit_in;
    bool has_cohorts; /* old blocks are counted four epochs together */
    ARRAY(struct made_block) blocks;
    enum heap_mode modes[PROCESSES + 1];
    struct epoch epoch;
    struct process_epoch *part;
};

/* The actual bytes of a view, by stack id. */
struct figures {
    int64_t of[STACKS + 1];
    bool is_guess[STACKS + 1];
};

static struct error error;

static uint32_t below(struct run *run, uint32_t limit)
{
    return (uint32_t)(random_next(&run->random) % limit);
}

static uint32_t process_of(uint32_t stack)
{
    return 1 + (stack - 1) / STACKS_EACH;
}

static void define_all(struct catalog *catalog, struct epoch *epoch)
{
    catalog_init(catalog);
    for (uint32_t id = 1; id <= PROCESSES; id++) {
        catalog_put_process(catalog, &(struct process_definition){
                                         .id = id, .parent = id == 3, .pid = id == 2 ? 8 : 7});
        array_add(&epoch->new_processes)->id = id;
    }
    for (uint32_t id = 1; id <= STACKS; id++) {
        uint32_t location = catalog_add_location(catalog, (struct frame){.address = id}, true);
        struct stack stack = {.process = process_of(id),
                              .depth = 1,
                              .locations = memory_copy(&location, sizeof(location))};

        catalog_add_line(catalog, (struct source_line){catalog_add_name(catalog, "f"), 0, id});
        assert_int_equal(catalog_add_stack(catalog, id, stack), 0);
        array_add(&epoch->new_stacks)->id = id;
    }
}

static struct count *add_count(struct run *run, enum metric metric, const struct made_block *block,
                               int64_t blocks)
{
    struct count *count = array_add(&run->part->counts);
    uint32_t spread = run->has_cohorts && run->epoch.number - block->born >= 4 ? 3 : 0;
    int64_t bytes = blocks * block->size;

    *count = (struct count){.metric = metric,
                            .stack = block->stack,
                            .born_first = MAX(block->born & ~spread, 1),
                            .born_last = block->born | spread,
                            .amount = {.blocks = blocks, .requested = bytes, .actual = bytes}};
    if (run->part->mode != HEAP_EXACT && !block->is_mapping) {
        count->amount.samples = blocks;
        count->amount.variance = blocks != 0;
    }
    return count;
}

static bool is_held(const struct run *run, const struct made_block *block)
{
    return !block->gone && !block->is_mapping && process_of(block->stack) == run->part->process;
}

/* A stack makes some blocks of one size, and loses some of an earlier batch. */
static void add_calls(struct run *run, uint32_t stack, bool of_mappings)
{
    struct made_block made = {stack, run->epoch.number, 0, 8 + 8 * (int64_t)below(run, 50),
                              of_mappings};
    uint32_t births = below(run, 5), batch = 1 + below(run, run->epoch.number), deaths = 0;
    enum metric leaving = of_mappings     ? METRIC_UNMAPPED
                          : below(run, 4) ? METRIC_FREE
                                          : METRIC_UNTRACKED;
    struct made_block dead;

    for (uint32_t i = 0; i < births; i++)
        *array_add(&run->blocks) = made;
    if (births)
        add_count(run, of_mappings ? METRIC_MAPPED : METRIC_ALLOC, &made, births);
    array_each (block, &run->blocks) {
        if (block->stack != stack || block->is_mapping != of_mappings || block->born != batch ||
            block->gone || !below(run, 3))
            continue;
        block->gone = run->epoch.number;
        dead = *block;
        deaths++;
    }
    if (deaths)
        add_count(run, leaving, &dead, deaths);
    if (births && !of_mappings && run->part->mode != HEAP_WINDOWED)
        add_count(run, METRIC_AT_PEAK, &made, births);
}

/* Lists each batch that is still held, as a base or as survivors. */
static void list_held(struct run *run, enum metric metric)
{
    struct count *count = NULL;
    const struct made_block *first = NULL;
    int64_t blocks = 0;

    array_each (block, &run->blocks) {
        if (!is_held(run, block))
            continue;
        if (first && first->stack == block->stack && first->born == block->born) {
            run->part->counts.count--;
        } else {
            first = block;
            blocks = 0;
        }
        count = add_count(run, metric, block, ++blocks);
        count->evidence = metric == METRIC_SURVIVOR ? EVIDENCE_UNCHANGED : EVIDENCE_NONE;
    }
}

static void add_part(struct run *run, uint32_t process)
{
    static const enum heap_mode modes[] = {HEAP_EXACT, HEAP_EXACT, HEAP_SAMPLED, HEAP_WINDOWED};
    struct process_epoch *part = run->part = array_add(&run->epoch.processes);
    uint32_t now = run->epoch.number;

    *part = (struct process_epoch){
        .process = process,
        .mode = run->modes[process] && below(run, 20) ? run->modes[process] : modes[below(run, 4)],
        .ended = now == (process == 1   ? run->exec_in
                         : process == 2 ? run->exit_in
                                        : 0),
        .peak_actual = below(run, 10000)};
    for (uint32_t i = 0; i < 2 * STACKS_EACH; i++)
        add_calls(run, process * STACKS_EACH - i / 2, i % 2);

    bool resets = !below(run, 40), forgets = resets || part->mode != run->modes[process];
    part->rebased = forgets || (part->mode != HEAP_WINDOWED && !below(run, 20));
    run->modes[process] = part->mode;
    array_each (block, &run->blocks)
        if (forgets && is_held(run, block))
            block->gone = now;
    if (part->rebased || part->mode == HEAP_WINDOWED)
        list_held(run, part->mode == HEAP_WINDOWED ? METRIC_SURVIVOR : METRIC_BASE);
    if (resets)
        *array_add(&run->epoch.marks) =
            (struct mark){.kind = MARK_RESET, .process = process, .label = text_copy("")};
}

/* Epoch n is the nth second. */
static void add_epoch(struct run *run, uint32_t number)
{
    run->epoch.sampling = (struct sampling){.cpu = CPU_OFF, .mappings = true};
    run->epoch.number = number;
    run->epoch.start_ns = (number - 1) * NS_PER_S;
    run->epoch.end_ns = number * NS_PER_S;
    run->epoch.ends_interval = number % TRIM_EVERY == 0;
    array_each (block, &run->blocks)
        if (number == run->exec_in + 1 && process_of(block->stack) == 1 && !block->gone)
            block->gone = number;
    if (number <= run->exec_in)
        add_part(run, 1);
    if (number <= run->exit_in)
        add_part(run, 2);
    if (number > run->exec_in)
        add_part(run, 3);
}

/* Writes the run twice: whole, and trimmed now and then as --keep does. Gives the last horizon. */
static uint32_t record(struct run *run)
{
    struct store_writer *stores[2];
    struct forgotten forgotten = {0};
    struct catalog catalog;

    define_all(&catalog, &run->epoch);
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        assert_int_equal(store_create(i ? "kept.db" : "whole.db", true, &stores[i], &error), 0);
        assert_int_equal(store_start(stores[i], 0, NS_PER_S, "", &error), 0);
    }
    for (uint32_t number = 1; number <= run->epochs; number++) {
        add_epoch(run, number);
        for (size_t i = 0; i < COUNT_OF(stores); i++)
            assert_int_equal(store_add(stores[i], &catalog, &run->epoch, &error), 0);
        epoch_clear(&run->epoch);
        if (number % TRIM_EVERY)
            continue;
        forgotten.horizon = number - 1 - below(run, 5);
        assert_int_equal(store_forget(stores[1], &forgotten, &error), 0);
    }
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        assert_int_equal(store_finish(stores[i], &error), 0);
        store_writer_close(stores[i]);
    }
    catalog_free(&catalog);
    return forgotten.horizon;
}

static struct figures truth_of(const struct run *run, enum view view, struct epoch_range range)
{
    struct figures truth = {0};

    array_each (block, &run->blocks)
        if (block->is_mapping == (view == VIEW_MMAP) && block->born >= range.first &&
            block->born <= range.last && (!block->gone || block->gone > range.last))
            truth.of[block->stack] += block->size;
    return truth;
}

static struct selection selection_of(enum view view, struct epoch_range range)
{
    return (struct selection){.view = view,
                              .from = {MOMENT_RELATIVE, (range.first - 1) * NS_PER_S},
                              .to = {MOMENT_RELATIVE, range.last * NS_PER_S}};
}

/* Returns false for a view that the selected epochs cannot give. */
static bool report_of(const char *path, struct selection selection, struct figures *out)
{
    struct replay replay;
    bool is_known = !replay_open(&replay, path, &selection, &error);

    *out = (struct figures){0};
    if (is_known) {
        struct profile_request request = replay_request(&replay);
        struct profile profile;

        assert_int_equal(replay_run(&replay, NULL, NULL, &error), 0);
        assert_int_equal(replay.aggregator.losses[LOSS_NEGATIVE], 0);
        profile_build(&replay.aggregator, &request, &profile);
        array_each (entry, &profile.entries)
            out->of[entry->stack->id] = entry->amount.actual;
        for (uint32_t i = 0; i < STACKS; i++) {
            const struct stack_stats *stack = &replay.aggregator.stacks.items[i];
            const struct heap_stats *stats =
                selection.view == VIEW_MMAP ? stack->mappings : stack->heap;

            out->is_guess[i + 1] = stats && stats->estimate;
        }
        profile_free(&profile);
    }
    replay_close(&replay);
    return is_known;
}

static uint32_t highest_step(const struct time_buckets *steps, uint32_t process,
                             struct epoch_range range)
{
    uint32_t highest = 0;
    double height = -1;

    for (uint32_t step = range.first; step <= range.last; step++) {
        array_each (cell, &steps->list.items[step].cells) {
            if (cell->key.kind != CELL_HEIGHT || cell->key.row != process ||
                cell->values[0] <= height)
                continue;
            highest = step;
            height = cell->values[0];
        }
    }
    return highest;
}

static bool is_summed(const struct time_buckets *steps, enum cell_sum sum, uint32_t step,
                      struct cell_key key, struct epoch_range range)
{
    if (sum == SUM_BEFORE_HIGHEST)
        return step < highest_step(steps, key.process, range);
    if (sum == SUM_HIGHEST)
        return step == highest_step(steps, key.process, range);
    return (sum == SUM_SELECTED ? step : key.detail) >= range.first;
}

/* As the page's script does. Step n is epoch n. */
static struct figures page_of(const struct timeline *timeline, enum view view,
                              struct epoch_range range)
{
    struct cell_terms terms = cell_terms_of(view, false);
    double guesses[STACKS + 1] = {0};
    struct figures page = {0};

    for (const struct cell_term *term = terms.items; term < terms.items + terms.count; term++) {
        for (uint32_t step = 1; step <= range.last; step++) {
            array_each (cell, &timeline->steps.list.items[step].cells) {
                if (cell->key.kind != term->kind ||
                    !is_summed(&timeline->steps, term->sum, step, cell->key, range))
                    continue;

                uint32_t stack = timeline->rows.stacks.items[cell->key.row].id;
                page.of[stack] += (int64_t)cell->values[VALUE_ACTUAL];
                guesses[stack] += cell->values[VALUE_EXTRA];
                page.is_guess[stack] = guesses[stack] > 0 && view != VIEW_PEAK;
            }
        }
    }
    return page;
}

/* Returns how many of the page's figures were guesses. */
static unsigned check_view(const struct run *run, const struct timeline *timeline, enum view view,
                           struct epoch_range range)
{
    struct figures report, page = page_of(timeline, view, range),
                           truth = truth_of(run, view, range);
    unsigned guesses = 0;

    if (!report_of("whole.db", selection_of(view, range), &report)) {
        assert_int_equal(view, VIEW_PEAK);
        return 0;
    }
    for (uint32_t stack = 1; stack <= STACKS; stack++) {
        guesses += page.is_guess[stack];
        if (run->epochs <= FEW_EPOCHS || !(page.is_guess[stack] || report.is_guess[stack]))
            assert_int_equal(page.of[stack], report.of[stack]);
        /* Survivors are estimates anyway, and so have no mark of their own. */
        if (view == VIEW_MMAP ? !page.is_guess[stack] : view == VIEW_LIVE && !run->has_cohorts)
            assert_int_equal(page.of[stack], truth.of[stack]);
    }
    return guesses;
}

/* The processes that ended by the horizon are forgotten with what they held. */
static void check_base(const struct run *run, uint32_t horizon, enum view view)
{
    struct figures kept, truth = truth_of(run, view, (struct epoch_range){1, run->epochs});

    assert_true(report_of("kept.db", (struct selection){.view = view}, &kept));
    for (uint32_t stack = 1; stack <= STACKS; stack++)
        assert_int_equal(kept.of[stack],
                         process_of(stack) == 2 && run->exit_in <= horizon ? 0 : truth.of[stack]);
}

static void check_stored_totals(const struct run *run, const char *path)
{
    sqlite3 *database;
    sqlite3_stmt *row;

    assert_int_equal(sqlite3_open(path, &database), 0);
    assert_int_equal(sqlite3_prepare_v2(database,
                                        "SELECT epoch, process, live_actual FROM process_epoch", -1,
                                        &row, NULL),
                     0);
    while (sqlite3_step(row) == SQLITE_ROW) {
        struct figures truth =
            truth_of(run, VIEW_LIVE, (struct epoch_range){1, (uint32_t)sqlite3_column_int(row, 0)});
        int64_t live = 0;

        for (uint32_t stack = 1; stack <= STACKS; stack++)
            live += process_of(stack) == (uint32_t)sqlite3_column_int(row, 1) ? truth.of[stack] : 0;
        assert_int_equal(sqlite3_column_int64(row, 2), live);
    }
    sqlite3_finalize(row);
    sqlite3_close(database);
}

static unsigned check_run(uint64_t seed, uint32_t epochs, bool has_cohorts)
{
    static const enum view checked[] = {VIEW_LIVE, VIEW_MMAP, VIEW_PEAK, VIEW_ALLOC};
    struct selection all = selection_of(VIEW_LIVE, (struct epoch_range){1, epochs});
    struct run run = {.random = seed, .epochs = epochs, .has_cohorts = has_cohorts};
    struct timeline timeline;
    struct replay replay;
    unsigned guesses = 0;

    run.exec_in = 1 + below(&run, 2 * epochs);
    run.exit_in = 1 + below(&run, 2 * epochs);

    uint32_t horizon = record(&run);
    assert_int_equal(replay_open(&replay, "whole.db", &all, &error), 0);
    assert_int_equal(timeline_run(&timeline, &replay, &error), 0);
    for (int i = 0; i < SELECTIONS; i++) {
        uint32_t last = epochs - below(&run, 1 + below(&run, epochs));
        struct epoch_range range = {i ? 1 + below(&run, last) : 1, last};

        for (size_t view = 0; view < COUNT_OF(checked); view++)
            guesses += check_view(&run, &timeline, checked[view], range);
    }
    check_base(&run, horizon, VIEW_LIVE);
    check_base(&run, horizon, VIEW_MMAP);
    check_stored_totals(&run, "whole.db");
    check_stored_totals(&run, "kept.db");
    timeline_free(&timeline);
    replay_close(&replay);
    array_free(&run.blocks);
    return guesses;
}

static void the_page_the_report_and_a_base_agree_with_the_blocks(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS / 3; seed++) {
        assert_int_equal(check_run(seed, MANY_EPOCHS, false), 0);
        check_run(seed, MANY_EPOCHS, true);
    }
}

static void the_page_splits_a_cohort_as_the_report_does(void **state)
{
    unsigned guesses = 0;

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        guesses += check_run(seed, FEW_EPOCHS, true);
    assert_true(guesses > SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_page_the_report_and_a_base_agree_with_the_blocks),
        SCRATCH_TEST(the_page_splits_a_cohort_as_the_report_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
