/* Makes recordings, and has tests/browser/report.py look at their pages in browsers. */
#include "store/store.h"
#include "tests/support/example_scans.h"
#include "tests/support/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

#define PROCESSES 3       /* the first execs the third */
#define STACKS 12         /* of each, of which the last four lie in two scopes */
#define BLOCKS 160        /* of each, at most */
#define LOST_BYTES 100000 /* a second, in a scattered leak */
#define HOSTILE "</script><img src=x onerror=\"window.pwned=1\">'\033[31m\xff\\"

/* How a made-up run goes. */
struct plot {
    const char *name;
    uint32_t epochs;
    bool knows_births; /* so that no frees are counted by cohort */
    bool has_estimates;
    bool is_troubled;  /* it has a reset, a stop and losses, and is not finished */
    bool is_blind;     /* it saw no call, for want of probes, and its process was killed */
    bool is_scattered; /* it has only a leak, each block of which comes through another caller */
    bool is_deep;      /* it has only the stacks of `add_deep_epoch` */
};

struct block_made {
    uint32_t stack; /* 0 for a free place */
    uint32_t born;
    int64_t size;
    bool is_mapping;
    bool is_sampled;
};

struct run {
    struct plot plot;
    struct catalog catalog;
    struct epoch epoch;
    struct process_epoch *part;
    struct block_made blocks[PROCESSES][BLOCKS];
    uint64_t random;
    uint32_t snapshots;
    uint64_t calls;
    uint32_t wrapper; /* the location that a scattered leak's stacks share */
};

static uint32_t below(struct run *run, uint32_t limit)
{
    return (uint32_t)(random_next(&run->random) % limit);
}

static uint32_t scope_of(uint32_t stack)
{
    uint32_t place = (stack - 1) % STACKS;

    return place < STACKS - 4 ? 0 : 1 + place % 2;
}

static uint32_t define_call(struct catalog *catalog, const char *name, uint32_t line)
{
    uint32_t location = catalog_add_location(catalog, (struct frame){line, 1, FRAME_NATIVE}, true);
    const char *file = line == 2 ? HOSTILE : "src/demo.c";

    catalog_add_line(catalog, (struct source_line){catalog_add_name(catalog, name),
                                                   catalog_add_name(catalog, file), line});
    return location;
}

/* Stack n is main, a branch that is even or odd, and leaf_n. The second leaf is hostile. */
static void define_stacks(struct test *test, struct run *run)
{
    struct catalog *catalog = &run->catalog;
    uint32_t root = define_call(catalog, "main", 100);
    uint32_t branches[] = {define_call(catalog, "even", 200), define_call(catalog, "odd", 300)};

    for (uint32_t id = 1; id <= PROCESSES * STACKS; id++) {
        const char *name = id == 2 ? HOSTILE : test_format(test, "leaf_%u", id);
        uint32_t calls[] = {define_call(catalog, name, id), branches[id % 2], root};
        struct stack stack = {.process = 1 + (id - 1) / STACKS,
                              .thread = (int32_t)(7 + id % 2),
                              .scope = scope_of(id),
                              .depth = COUNT_OF(calls),
                              .locations = memory_copy(calls, sizeof(calls))};

        assert_int_equal(catalog_add_stack(catalog, id, stack), 0);
        array_add(&run->epoch.new_stacks)->id = id;
    }
}

static void define_all(struct test *test, struct run *run)
{
    for (uint32_t id = 1; id <= PROCESSES; id++) {
        struct process_definition *process = array_add(&run->epoch.new_processes);

        *process = (struct process_definition){.id = id,
                                               .parent = id == 3,
                                               .pid = id == 2 ? 200 : 100,
                                               .name = text_copy(id == 2 ? HOSTILE : "demo"),
                                               .command_line = text_copy(HOSTILE),
                                               .allocator = text_copy("glibc"),
                                               .actual_is_exact = true,
                                               .from_start = true};
        catalog_put_process(&run->catalog, process);
    }
    for (uint32_t id = 1; id <= 2; id++) {
        struct scope_definition *scope = array_add(&run->epoch.new_scopes);

        *scope = (struct scope_definition){id, text_copy("handle"),
                                           text_copy(id == 1 ? "get" : HOSTILE)};
        catalog_put_scope(&run->catalog, scope);
    }
    array_add(&run->epoch.new_modules)->id = 1;
    catalog_put_module(&run->catalog, 1, "/bin/demo", "");
    define_stacks(test, run);
}

static struct count *add_count(struct run *run, enum metric kind, struct block_made block)
{
    struct count *count = array_add(&run->part->counts);
    int64_t blocks = block.is_sampled ? 40 : 1, actual = blocks * (block.size + 8);
    bool is_windowed = run->part->mode == HEAP_WINDOWED;

    *count = count_in_cohort(
        kind, block.stack,
        cohort_of(block.born, run->plot.knows_births ? block.born : run->epoch.number));
    count->amount = (struct quantity){.blocks = blocks,
                                      .requested = block.is_mapping ? actual : blocks * block.size,
                                      .actual = actual};
    if (block.is_sampled) {
        count->amount.samples = 1;
        count->amount.below = count->amount.above = is_windowed ? (double)actual / 2 : 0;
        count->amount.variance = (double)(actual * actual);
    }
    return count;
}

static void add_birth(struct run *run, struct block_made *block)
{
    *block = (struct block_made){
        .stack = (run->part->process - 1) * STACKS + 1 + below(run, STACKS),
        .born = run->epoch.number,
        .size = 8 * (int64_t)(1 + below(run, 300)),
        .is_mapping = !below(run, 8),
    };
    block->is_sampled = run->part->mode != HEAP_EXACT && !block->is_mapping;
    add_count(run, block->is_mapping ? METRIC_MAPPED : METRIC_ALLOC, *block);
    if (block->is_mapping)
        return;

    struct size_class *class = &run->part->sizes->requested[64 - __builtin_clzll(block->size - 1)];
    class->blocks++;
    class->bytes += (uint64_t)block->size;
    if (scope_of(block->stack))
        add_count(run, METRIC_KEPT, *block);
}

static void add_death(struct run *run, struct block_made *block)
{
    struct block_made freeing = *block;

    freeing.stack = (run->part->process - 1) * STACKS + 1 + below(run, STACKS);
    add_count(run, block->is_mapping ? METRIC_UNMAPPED : METRIC_FREE, *block);
    if (!block->is_mapping) {
        bool is_young = block->born == run->epoch.number;

        add_count(run, METRIC_FREED_BY, freeing)->origin = block->stack;
        if (is_young)
            add_count(run, METRIC_TEMPORARY, *block);
        if (scope_of(block->stack) && is_young)
            add_count(run, METRIC_CHURN, freeing)->origin = block->stack;
        else if (scope_of(block->stack))
            add_count(run, METRIC_FREED_LATER, *block);
    }
    block->stack = 0;
}

static void add_scope_call(struct run *run)
{
    struct block_made block = {.stack = run->part->process * STACKS - below(run, 4),
                               .born = run->epoch.number,
                               .size = 1 + below(run, 100000)};
    struct scope_epoch *scope = array_add(&run->part->scopes);
    struct call_figures figures = {
        3, 2, below(run, 100000), (int64_t)below(run, 100000) - 500, block.size + 8, block.size};

    *scope = (struct scope_epoch){.scope = scope_of(block.stack), .calls = 1, .total = figures};
    run->calls++;
    *array_add(&scope->worst) = (struct scope_call){
        run->calls, 7, true, run->epoch.start_ns, run->epoch.start_ns + run->calls, figures};
    add_count(run, METRIC_CALL_PEAK, block);
}

static void add_activity(struct run *run)
{
    for (enum metric kind = METRIC_CPU; kind <= METRIC_FAULT; kind++) {
        int64_t events = 4 * (int64_t)(1 + below(run, 5));
        struct block_made block = {.stack = run->part->process * STACKS - 4 - below(run, 8),
                                   .born = run->epoch.number};

        add_count(run, kind, block)->amount =
            (struct quantity){.count = events, .value = events * 4096};
    }
}

/* With estimates, the second process is traced in windows for the middle half of the time. */
static enum heap_mode mode_of(const struct run *run, uint32_t process, uint32_t epoch)
{
    bool is_middle = epoch > run->plot.epochs / 4 && epoch <= 3 * run->plot.epochs / 4;

    if (!run->plot.has_estimates)
        return HEAP_EXACT;
    return process != 2 ? HEAP_SAMPLED : is_middle ? HEAP_WINDOWED : HEAP_EXACT;
}

/* Lists the live blocks where the epoch calls for that, and gives their size. */
static uint64_t take_stock(struct run *run, struct block_made *blocks, bool forgets)
{
    uint64_t live = 0;

    for (struct block_made *block = blocks; block < blocks + BLOCKS; block++) {
        if (!block->stack || block->is_mapping)
            continue;
        live += (uint64_t)block->size + 8;
        if (forgets)
            block->stack = 0;
        else if (run->part->mode == HEAP_WINDOWED)
            add_count(run, METRIC_SURVIVOR, *block)->evidence =
                block->size > 2000 ? EVIDENCE_LARGE : EVIDENCE_UNCHANGED;
        else if (run->part->rebased)
            add_count(run, METRIC_BASE, *block);
    }
    return live;
}

/* The first stack of a process never frees. */
static void add_part(struct run *run, uint32_t process)
{
    uint32_t now = run->epoch.number, epochs = run->plot.epochs;
    struct block_made *blocks = run->blocks[process - 1];
    struct process_epoch *part = run->part = array_add(&run->epoch.processes);
    bool resets = run->plot.is_troubled && process == 2 && now == epochs / 4;

    part->process = process;
    part->mode = mode_of(run, process, now);
    part->paused = run->plot.is_troubled && now == 57;
    part->sizes = memory_new(1, sizeof(*part->sizes));
    for (int turn = 0; turn < 12; turn++) {
        struct block_made *block = &blocks[below(run, 1 + below(run, BLOCKS))];

        if (!block->stack)
            add_birth(run, block);
        else if (block->stack % STACKS != 1)
            add_death(run, block);
        if (turn == 0 && block->stack && !block->is_mapping)
            add_count(run, METRIC_AT_PEAK, *block);
    }
    add_activity(run);
    if (part->mode == HEAP_EXACT)
        add_scope_call(run);

    bool forgets = resets || part->mode != mode_of(run, process, now - 1);
    part->rebased = forgets || (process == 2 && now == 5 * epochs / 6);
    part->ended = process == 1 && now == epochs / 2;
    part->peak_actual = take_stock(run, blocks, forgets) + below(run, 4000);
    part->sample_bytes = part->mode == HEAP_SAMPLED ? 32768 : 0;
    part->windows = part->mode == HEAP_WINDOWED;
    part->cost_ns = 15 * NS_PER_MS;
    part->work_ns = NS_PER_S;
    part->memory = (struct memory_use){4000000 + 1000 * now, 1500000 + 1000 * now, 0, 9000000};
    if (resets || (process == 2 && now % 10 == 0))
        *array_add(&run->epoch.marks) = (struct mark){.kind = resets ? MARK_RESET : MARK_DUMP,
                                                      .snapshot = resets ? 0 : ++run->snapshots,
                                                      .process = process,
                                                      .time_ns = run->epoch.end_ns,
                                                      .stack = STACKS + 1,
                                                      .label = text_copy(HOSTILE)};
}

/* Epoch n is the nth second. */
static void add_epoch(struct run *run, uint32_t number)
{
    struct epoch *epoch = &run->epoch;

    epoch->sampling = (struct sampling){.cpu = CPU_WALL,
                                        .frequency = 99,
                                        .fault_period = 4,
                                        .mappings = true,
                                        .heap_by_thread = true,
                                        .free_stacks = true};
    epoch->number = number;
    epoch->start_ns = (number - 1) * NS_PER_S;
    epoch->end_ns = number * NS_PER_S;
    epoch->ends_interval = number % 4 == 0;
    epoch->losses[LOSS_BLOCKS] = run->plot.is_troubled && number == 2 ? 1234 : 0;
    if (number <= run->plot.epochs / 2)
        add_part(run, 1);
    /* An idle process need not be in an epoch. */
    if (number % 7 != 3 || number % 10 == 0)
        add_part(run, 2);
    if (number > run->plot.epochs / 2)
        add_part(run, 3);
}

static void add_scattered_epoch(struct test *test, struct run *run, uint32_t number)
{
    struct catalog *catalog = &run->catalog;
    struct epoch *epoch = &run->epoch;
    uint32_t id = PROCESSES * STACKS + number;
    uint32_t calls[] = {
        run->wrapper, define_call(catalog, test_format(test, "caller_%u", number), 2000 + number)};
    struct stack stack = {
        .process = 1, .depth = COUNT_OF(calls), .locations = memory_copy(calls, sizeof(calls))};

    assert_int_equal(catalog_add_stack(catalog, id, stack), 0);
    array_add(&epoch->new_stacks)->id = id;
    epoch->number = number;
    epoch->start_ns = (number - 1) * NS_PER_S;
    epoch->end_ns = number * NS_PER_S;
    run->part = array_add(&epoch->processes);
    *run->part = (struct process_epoch){.process = 1,
                                        .mode = HEAP_EXACT,
                                        .memory = {.rss = (uint64_t)number * LOST_BYTES,
                                                   .anonymous = (uint64_t)number * LOST_BYTES}};
    add_count(run, METRIC_ALLOC,
              (struct block_made){.stack = id, .born = number, .size = LOST_BYTES - 8});
}

/* Adds a block of `bytes` from main, `name`, and `levels` more calls. A name in brackets has a
 * library and no source file. */
static void add_tower(struct test *test, struct run *run, const char *name, uint32_t levels,
                      int64_t bytes)
{
    struct catalog *catalog = &run->catalog;
    uint32_t id = PROCESSES * STACKS + 1 + (uint32_t)run->part->counts.count, line = 1000 * id;
    uint32_t *calls = memory_new(levels + 2, sizeof(*calls));

    for (uint32_t i = 0; i < levels; i++)
        calls[i] = define_call(catalog, test_format(test, "%s_%u", name, levels - i), line++);
    if (*name == '[') {
        calls[levels] = catalog_add_location(catalog, (struct frame){line, 2, FRAME_NATIVE}, true);
        catalog_add_line(catalog,
                         (struct source_line){.function = catalog_add_name(catalog, name)});
    } else {
        calls[levels] = define_call(catalog, name, line);
    }
    calls[levels + 1] = define_call(catalog, "main", line + 1);

    struct stack stack = {.process = 1, .depth = levels + 2, .locations = calls};
    assert_int_equal(catalog_add_stack(catalog, id, stack), 0);
    array_add(&run->epoch.new_stacks)->id = id;
    add_count(run, METRIC_ALLOC, (struct block_made){.stack = id, .born = 1, .size = bytes - 8});
}

/* Its 100,000 bytes make a graph taller than a window, with a spire too narrow to be drawn. */
static void add_deep_epoch(struct test *test, struct run *run)
{
    run->epoch.number = 1;
    run->epoch.end_ns = NS_PER_S;
    array_add(&run->epoch.new_modules)->id = 2;
    catalog_put_module(&run->catalog, 2, "/usr/lib/libpython3.11.so.1.0", "");
    run->part = array_add(&run->epoch.processes);
    *run->part = (struct process_epoch){.process = 1, .mode = HEAP_EXACT};
    add_tower(test, run, "tower", 70, 80000);
    add_tower(test, run, "[python3.11+0x62d1d9]", 0, 400);
    add_tower(test, run, "operator||(A const&, B*)", 0, 9600);
    add_tower(test, run, "spire", 0, 9990);
    add_tower(test, run, "spire", 100, 10);
}

static void add_blind_epoch(struct run *run, uint32_t number)
{
    struct epoch *epoch = &run->epoch;
    uint64_t rss = 10ULL * number * LOST_BYTES;

    epoch->number = number;
    epoch->start_ns = (number - 1) * NS_PER_S;
    epoch->end_ns = number * NS_PER_S;
    epoch->losses[LOSS_UNPROBED] = 1;
    *array_add(&epoch->processes) =
        (struct process_epoch){.process = 1, .mode = HEAP_EXACT, .memory = {rss, rss, 0, rss}};
    if (number == run->plot.epochs)
        *array_add(&epoch->marks) = (struct mark){.kind = MARK_KILLED,
                                                  .process = 1,
                                                  .time_ns = epoch->end_ns,
                                                  .result = SIGBUS,
                                                  .label = text_copy("")};
}

static void make_up(struct test *test, struct plot plot)
{
    struct run *run = test_own(test, memory_new(1, sizeof(*run)));
    struct store_writer *store;
    struct error error;

    run->plot = plot;
    catalog_init(&run->catalog);
    define_all(test, run);
    if (plot.is_scattered)
        run->wrapper = define_call(&run->catalog, "lose", 1000);
    assert_int_equal(store_create(file_path(test, plot.name), false, &store, &error), 0);
    assert_int_equal(store_start(store, 1700000000 * NS_PER_S, 4 * NS_PER_S, "test", &error), 0);
    for (uint32_t number = 1; number <= plot.epochs; number++) {
        if (plot.is_scattered)
            add_scattered_epoch(test, run, number);
        else if (plot.is_deep)
            add_deep_epoch(test, run);
        else if (plot.is_blind)
            add_blind_epoch(run, number);
        else
            add_epoch(run, number);
        assert_int_equal(store_add(store, &run->catalog, &run->epoch, &error), 0);
        epoch_clear(&run->epoch);
    }
    if (!plot.is_troubled)
        assert_int_equal(store_finish(store, &error), 0);
    store_writer_close(store);
    catalog_free(&run->catalog);
}

/* The first pid execs half way. A scan's size is its epoch's number. */
static void make_up_scans(struct test *test, const char *name, uint32_t epochs, uint64_t keep_ns)
{
    struct scanned_run run = scanned_run_open(
        (struct recorder_options){.recording = file_path(test, name), .keep_ns = keep_ns},
        epochs == 1);

    /* Each interval is a commit, which takes time. */
    run.interval_epochs = epochs / 14;
    for (uint32_t now = 1; now <= epochs; now++) {
        bool is_cut = now % 4 == 0;
        struct example_scan first = {now % 6 == 1 ? SCAN_WHOLE : SCAN_CENSUS, now, 9 * MIB,
                                     .loses = true};
        struct example_scan second = {is_cut ? SCAN_PROC : SCAN_WHOLE, now, .doubts = true,
                                      .gap = is_cut ? HOSTILE_LABEL : NULL};

        scanned_run_add(&run, epochs == 1 || now <= epochs / 2 ? 1 : 3,
                        now % 2 ? example_scan_new(first) : NULL)
            ->ended = now == epochs / 2;
        scanned_run_add(&run, 2,
                        epochs == 1 || ((is_cut || now % 5 == 0) && now <= epochs / 2)
                            ? example_scan_new(second)
                            : NULL);
        scanned_run_step(&run);
    }
    scanned_run_close(&run, false);
}

/* Blocks that are lost or held grow ever more slowly, and mappings steadily. Only the mappings
 * have a stack. Each census is half a second before the end of its epoch. */
static void make_up_growth(struct test *test, const char *name)
{
    struct scanned_run run =
        scanned_run_open((struct recorder_options){.recording = file_path(test, name)}, false);
    struct frame mapper = {0x1000, 0, FRAME_NATIVE};

    run.interval_epochs = 10;
    *array_add(&run.epoch.new_stacks) = (struct stack_definition){
        .id = 1, .process = 2, .depth = 1, .frames = memory_copy(&mapper, sizeof(mapper))};
    for (uint64_t now = 1; now <= 20; now++) {
        struct scan *scan = example_scan_new(
            (struct example_scan){SCAN_WHOLE, now * (50 - now), 9 * MIB, .loses = true});
        uint64_t mapped = now * 100 * MIB;

        scan->taken_ns = now * NS_PER_S - NS_PER_S / 2;
        scan->summary.parts[PART_MAPPINGS] += mapped;
        scan->summary.memory.rss += mapped;
        scan->summary.memory.anonymous += mapped;
        *array_add(&scan->witnesses) = (struct scan_witness){
            WITNESS_MAPPING, PART_MAPPINGS, .origin = 1, .count = 100 * now, .bytes = mapped};
        scanned_run_add(&run, 2, scan);
        scanned_run_step(&run);
    }
    scanned_run_close(&run, false);
}

/* Gives the one recording that is traced. */
static const char *make_recordings(struct test *test)
{
    struct trace *trace = trace_start(test, WORDS(target_path(test, "scopes"), "requests"),
                                      WORDS("--scope", "handle"));

    trace_finish(trace);
    command_output(test, WORDS(TEST_MEMTRACE, "-q", "-o", file_path(test, "joined"), "--",
                               target_path(test, "hoards"), "small-pool", "8"));
    make_up(test, (struct plot){"exact", 60, .knows_births = true});
    make_up(test, (struct plot){"mixed", 60, .knows_births = true, .has_estimates = true});
    make_up(test, (struct plot){"troubled", 60, .is_troubled = true});
    make_up(test, (struct plot){"scattered", 60, .is_scattered = true});
    make_up(test, (struct plot){"blind", 20, .is_blind = true});
    make_up(test, (struct plot){"deep", 1, .is_deep = true});
    /* One run twice: as it would be recorded, and as it really was. */
    make_up(test, (struct plot){"long", 1320, .knows_births = false});
    make_up(test, (struct plot){"long-truth", 1320, .knows_births = true});
    make_up_scans(test, "scan", 1, 0);
    make_up_scans(test, "scans", 28, 0);
    make_up_scans(test, "scans-trimmed", 28, 8 * NS_PER_S);
    make_up_scans(test, "scans-long", 1400, 0);
    make_up_growth(test, "growth");
    return trace->recording;
}

static void browse(struct test *test, const char *traced, const char *const *browser_and_tests)
{
    test_setenv(test, "PYTHONPATH", "tools");
    command_output(test, test_join(test,
                                   WORDS("/usr/bin/python3", "-B", "tests/browser/report.py",
                                         TEST_MEMTRACE, test->directory, traced),
                                   browser_and_tests));
}

static void pages_show_what_reports_say(struct test *test)
{
    const char *traced = make_recordings(test);

    browse(test, traced, WORDS("chromium"));
    /* Browsers differ in layout and in events, and hardly in arithmetic. */
    browse(test, traced, WORDS("firefox", "Navigation"));
}

static void the_rest_holds_in_firefox_too(struct test *test)
{
    test_is_long();

    const char *traced = make_recordings(test);
    browse(test, traced, WORDS("firefox", "Handling"));
    browse(test, traced, WORDS("firefox", "Figures"));
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST_IN(GLIBC_LAUNCHED, pages_show_what_reports_say),
        TEST_IN(GLIBC_LAUNCHED, the_rest_holds_in_firefox_too),
    };

    return tests_run(rows, COUNT_OF(rows));
}
