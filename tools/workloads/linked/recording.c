/* Makes up recordings of any size, the same ones each time, and times work on them.
 *
 *   recording FILE day INTERVALS STACKS   a server with STACKS active in each 10 s, of 4 times as
 * many recording FILE scope STACKS           a scope "handle" with STACKS in its reports; prints
 * the milliseconds of CPU time to build and print all six recording FILE burst EPOCHS STACKS
 * records a snapshot in each of EPOCHS tiny epochs of a heap with STACKS; prints the microseconds
 * for each
 */
#include "analysis/replay.h"
#include "analysis/report_input.h"
#include "app/session/recorder.h"
#include "report/text/report.h"
#include "store/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define START_UNIX_NS (1700000000 * NS_PER_S)
#define INTERVAL_NS (10 * NS_PER_S)
#define OUTER_CALLS 8 /* that all stacks share */
#define LEVELS 12     /* of calls inside those */
#define DEPTH (OUTER_CALLS + LEVELS)
#define FUNCTIONS_A_LEVEL 150
#define SITES_A_FUNCTION 4
#define SITES_A_LEVEL (FUNCTIONS_A_LEVEL * SITES_A_FUNCTION)
#define IDLE_TURNS 7
#define LEAK_EVERY 499

struct maker {
    struct catalog catalog;
    struct store_writer *store;
    struct epoch epoch;
    struct process_epoch *part;
    uint64_t random;
};

static struct error error;

static void check(int result)
{
    if (!result)
        return;
    error_print(&error);
    exit(1);
}

/* The stacks form a tree that branches more towards the leaves. Levels count from the root. */
static uint32_t site_of(uint32_t stack, uint32_t level)
{
    uint32_t branch = level < OUTER_CALLS ? 0 : stack >> (DEPTH - 1 - level);

    return level * SITES_A_LEVEL +
           (uint32_t)(hash_bytes(&branch, sizeof(branch), level) % (uint64_t)SITES_A_LEVEL);
}

static void add_locations(struct catalog *catalog)
{
    for (uint32_t site = 0; site < DEPTH * SITES_A_LEVEL; site++) {
        uint32_t function = site / SITES_A_FUNCTION;
        char *name =
            text_format("server::Layer%u::step_%u(Request const&)", site / SITES_A_LEVEL, function);
        char *file = text_format("src/server/unit_%u.cpp", function / 10);

        catalog_add_location(catalog, (struct frame){.address = 0x1000 + 16 * site, .module = 1},
                             true);
        catalog_add_line(catalog,
                         (struct source_line){catalog_add_name(catalog, name),
                                              catalog_add_name(catalog, file), 10 + site % 400});
        free(name);
        free(file);
    }
}

static struct process_definition server(void)
{
    return (struct process_definition){.id = 1,
                                       .pid = 4242,
                                       .name = text_copy("server"),
                                       .command_line = text_copy("server"),
                                       .allocator = text_copy("glibc"),
                                       .actual_is_exact = true,
                                       .from_start = true};
}

static void maker_open(struct maker *maker, const char *path, uint32_t stacks, uint32_t scope)
{
    struct catalog *catalog = &maker->catalog;

    *maker = (struct maker){0};
    catalog_init(catalog);
    *array_add(&maker->epoch.new_processes) = server();
    catalog_put_process(catalog, maker->epoch.new_processes.items);
    array_add(&maker->epoch.new_modules)->id = 1;
    catalog_put_module(catalog, 1, "/usr/bin/server", "");
    add_locations(catalog);
    for (uint32_t id = 1; id <= stacks; id++) {
        struct stack stack = {.process = 1, .scope = scope, .depth = DEPTH};

        stack.locations = memory_new(DEPTH, sizeof(*stack.locations));
        for (uint32_t level = 0; level < DEPTH; level++)
            stack.locations[DEPTH - 1 - level] = 1 + site_of(id, level);
        check(catalog_add_stack(catalog, id, stack));
        array_add(&maker->epoch.new_stacks)->id = id;
    }
    check(store_create(path, true, &maker->store, &error));
    check(store_start(maker->store, START_UNIX_NS, INTERVAL_NS, "recording", &error));
}

static void begin_epoch(struct maker *maker, uint32_t number, uint64_t length_ns)
{
    struct epoch *epoch = &maker->epoch;

    epoch->sampling = (struct sampling){.cpu = CPU_CLOCK, .frequency = 99};
    epoch->number = number;
    epoch->start_ns = (number - 1) * length_ns;
    epoch->end_ns = number * length_ns;
    epoch->ends_interval = true;
    maker->part = array_add(&epoch->processes);
    maker->part->process = 1;
    maker->part->mode = HEAP_EXACT;
    maker->part->sizes = memory_new(1, sizeof(*maker->part->sizes));
}

static void store_epoch(struct maker *maker)
{
    check(store_add(maker->store, &maker->catalog, &maker->epoch, &error));
    epoch_clear(&maker->epoch);
}

static void maker_close(struct maker *maker)
{
    check(store_finish(maker->store, &error));
    store_writer_close(maker->store);
    catalog_free(&maker->catalog);
}

static int64_t size_of(uint32_t stack)
{
    return (24 << stack % 7) + stack % 11;
}

static void add_to_class(struct size_class *classes, int64_t blocks, int64_t size)
{
    struct size_class *own = &classes[64 - __builtin_clzll((uint64_t)size - 1)];

    own->blocks += (uint64_t)blocks;
    own->bytes += (uint64_t)(blocks * size);
}

static struct count *add_blocks(struct maker *maker, enum metric kind, uint32_t stack,
                                uint32_t born, int64_t blocks)
{
    struct count *count = array_add(&maker->part->counts);
    int64_t size = size_of(stack), actual = (size + 7) / 16 * 16 + 8;

    *count = (struct count){
        .metric = kind,
        .stack = stack,
        .born_first = born,
        .born_last = born,
        .amount = {.blocks = blocks, .requested = blocks * size, .actual = blocks * actual}};
    if (kind == METRIC_ALLOC) {
        add_to_class(maker->part->sizes->requested, blocks, size);
        add_to_class(maker->part->sizes->actual, blocks, actual);
        maker->part->largest_request = MAX(maker->part->largest_request, (uint64_t)size);
    }
    return count;
}

struct holding {
    uint32_t born;
    int64_t blocks;
};

/* A stack frees what it held, and holds some new blocks. Returns the growth. */
static int64_t take_turn(struct maker *maker, uint32_t stack, struct holding *held)
{
    uint32_t now = maker->epoch.number;
    int64_t passing = 1 + (int64_t)(random_next(&maker->random) % 2000);
    int64_t staying = (int64_t)(random_next(&maker->random) % 4), leaked = stack % LEAK_EVERY == 0;
    int64_t growth =
        add_blocks(maker, METRIC_ALLOC, stack, now, passing + staying + leaked)->amount.actual;

    growth -= add_blocks(maker, METRIC_FREE, stack, now, passing)->amount.actual;
    if (held->blocks)
        growth -= add_blocks(maker, METRIC_FREE, stack, held->born, held->blocks)->amount.actual;
    if (stack % 2)
        add_blocks(maker, METRIC_TEMPORARY, stack, now, (passing + 1) / 2);
    if (staying + leaked != held->blocks)
        add_blocks(maker, METRIC_AT_PEAK, stack, now, staying + leaked - held->blocks);
    if (stack % 5 == 0) {
        int64_t samples = 1 + passing % 4, ns = samples * (int64_t)NS_PER_S / 99;

        add_blocks(maker, METRIC_CPU, stack, now, 0)->amount =
            (struct quantity){.count = samples, .value = ns};
    }
    *held = (struct holding){now, staying};
    return growth;
}

/* Half of the active stacks always are, and the others take turns. */
static void make_day(const char *path, uint32_t intervals, uint32_t active)
{
    uint32_t steady = active / 2, passing = active - steady, stacks = steady + IDLE_TURNS * passing;
    struct holding *held = memory_new(stacks + 1, sizeof(*held));
    struct maker maker;
    int64_t live = 0;

    maker_open(&maker, path, stacks, 0);
    for (uint32_t number = 1; number <= intervals; number++) {
        begin_epoch(&maker, number, INTERVAL_NS);
        for (uint32_t i = 1; i <= active; i++) {
            uint32_t stack = i <= steady ? i : i + number % IDLE_TURNS * passing;

            live += take_turn(&maker, stack, &held[stack]);
        }

        uint64_t anonymous = (uint64_t)live + (8 << 20);
        maker.part->peak_actual = (uint64_t)live;
        maker.part->memory =
            (struct memory_use){anonymous + (4 << 20), anonymous, 0, 2 * anonymous};
        store_epoch(&maker);
    }
    maker_close(&maker);
    free(held);
}

static void make_scope(const char *path, uint32_t stacks)
{
    struct maker maker;

    maker_open(&maker, path, stacks, 1);
    *array_add(&maker.epoch.new_scopes) =
        (struct scope_definition){1, text_copy("handle"), text_copy("")};
    catalog_put_scope(&maker.catalog, maker.epoch.new_scopes.items);
    begin_epoch(&maker, 1, INTERVAL_NS);

    struct scope_call call = {.number = 1, .thread = 4242, .returned = true, .end_ns = INTERVAL_NS};
    for (uint32_t stack = 1; stack <= stacks; stack++) {
        uint32_t neighbour = MIN(MAX(stack ^ 1, 1), stacks);

        call.figures.requested +=
            (uint64_t)add_blocks(&maker, METRIC_ALLOC, stack, 1, 10)->amount.requested;
        call.figures.added += add_blocks(&maker, METRIC_KEPT, stack, 1, 2)->amount.actual;
        call.figures.peak +=
            (uint64_t)add_blocks(&maker, METRIC_CALL_PEAK, stack, 1, 3)->amount.actual;
        add_blocks(&maker, METRIC_FREE, stack, 1, 8);
        for (enum metric kind = METRIC_FREED_BY; kind <= METRIC_CHURN; kind++) {
            struct count *count = add_blocks(&maker, kind, stack, 1, 8);

            count->stack = neighbour;
            count->origin = stack;
        }
    }
    call.figures.allocations = 10ULL * stacks;
    call.figures.frees = 8ULL * stacks;
    call.figures.largest = maker.part->largest_request;
    maker.part->peak_actual = call.figures.peak;

    struct scope_epoch *scope = array_add(&maker.part->scopes);
    *scope = (struct scope_epoch){.scope = 1, .calls = 1, .total = call.figures};
    *array_add(&scope->worst) = call;
    store_epoch(&maker);
    maker_close(&maker);
}

static void time_scope(const char *path)
{
    struct selection selection = {.scope = "handle", .any_view = true, .any_weight = true};
    FILE *out = fopen("/dev/null", "we");
    struct profile profile;
    struct replay replay;

    if (!out)
        exit(1);
    check(replay_open(&replay, path, &selection, &error));
    check(replay_run(&replay, NULL, NULL, &error));

    uint64_t start = clock_thread_ns();
    struct profile_request request = replay_request(&replay);
    profile_build(&replay.aggregator, &request, &profile);
    report_selection(out, &(struct report_input){&replay.aggregator, &profile, &replay.selection,
                                                 replay.facts, 0});
    fclose(out);
    printf("%f\n", (double)(clock_thread_ns() - start) / NS_PER_MS);
    profile_free(&profile);
    replay_close(&replay);
}

static void define_unnamed(struct maker *maker, uint32_t stacks)
{
    *array_add(&maker->epoch.new_processes) = server();
    for (uint32_t id = 1; id <= stacks; id++) {
        struct frame *frames = memory_new(DEPTH, sizeof(*frames));

        for (uint32_t level = 0; level < DEPTH; level++)
            frames[DEPTH - 1 - level].address = site_of(id, level);
        *array_add(&maker->epoch.new_stacks) =
            (struct stack_definition){.id = id, .process = 1, .depth = DEPTH, .frames = frames};
        add_blocks(maker, METRIC_ALLOC, id, 1, 1);
    }
}

/* The time includes the report of the interval that the burst ends, with its search for leaks. */
static void time_burst(const char *path, uint32_t epochs, uint32_t stacks)
{
    struct recorder_options options = {
        .recording = path, .force = true, .reports = fopen("/dev/null", "we"), .top = 10};
    struct recorder *recorder;
    struct maker maker = {0};
    uint64_t start = 0;

    check(recorder_open(&options, &recorder, &error));
    check(recorder_start(recorder, START_UNIX_NS, &error));
    for (uint32_t number = 1; number <= epochs + 1; number++) {
        begin_epoch(&maker, number, 10 * NS_PER_US);
        maker.epoch.start_ns += number > 1 ? INTERVAL_NS : 0;
        maker.epoch.end_ns += INTERVAL_NS;
        maker.epoch.ends_interval = number == 1 || number > epochs;
        if (number == 1) {
            define_unnamed(&maker, stacks);
        } else {
            add_blocks(&maker, METRIC_ALLOC, 1 + number % stacks, number, 10);
            *array_add(&maker.epoch.marks) = (struct mark){.kind = MARK_DUMP,
                                                           .snapshot = number - 1,
                                                           .process = 1,
                                                           .time_ns = maker.epoch.end_ns};
        }
        check(recorder_add(recorder, &maker.epoch, &error));
        epoch_clear(&maker.epoch);
        start = start ? start : clock_now_ns();
    }
    printf("%f\n", (double)(clock_now_ns() - start) / NS_PER_US / epochs);
    check(recorder_finish(recorder, &error));
    recorder_close(recorder);
    if (options.reports)
        fclose(options.reports);
}

int main(int count, char **words)
{
    uint32_t first = count > 3 ? (uint32_t)strtoul(words[3], NULL, 10) : 0;
    uint32_t second = count == 5 ? (uint32_t)strtoul(words[4], NULL, 10) : 0;

    if (first && second && !strcmp(words[2], "day")) {
        make_day(words[1], first, second);
    } else if (first && second && !strcmp(words[2], "burst")) {
        time_burst(words[1], first, second);
    } else if (first && count == 4 && !strcmp(words[2], "scope")) {
        make_scope(words[1], first);
        time_scope(words[1]);
    } else {
        fputs("usage: recording FILE day INTERVALS STACKS | scope STACKS | burst EPOCHS STACKS\n",
              stderr);
        return 2;
    }
    return 0;
}
