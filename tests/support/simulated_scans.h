/* Simulated processes, scan by scan, through the recorder to the diagnosis and the live heap. */
#pragma once

#include "analysis/profile/profile.h"
#include "app/session/recorder.h"
#include "tests/support/scratch.h"

#include <math.h>
#include <string.h>

#define MOST_SOURCES 4
#define KIB 1024.0
#define MIB (1024 * KIB)
/* Windows are taken to be this far off in their weights. */
#define WEIGHT_ERROR 8

/* Where some memory comes from. Its stack's id is its place in the process, from 1. */
struct source {
    enum memory_part part;
    const char *holder; /* NULL for lost blocks */
    double size;        /* of a block; 0 for one buffer that doubles */
    unsigned sizes;     /* how many there are, 16 bytes apart; 0 is as 1 */
    double at_start;    /* bytes */
    double rate;
    double until;     /* when it stops growing; 0 for never */
    double witnesses; /* a second */
    double turnover;  /* bytes a second that it replaces */
    double churn;     /* bytes a second that it allocates and soon frees */
    double unwritten; /* the share of its bytes that is not resident */
    double drift;     /* the standard deviation of each size's random steps, in blocks a scan */
    bool is_fleeting; /* every other scan finds none of its witnesses */
    enum witness_kind kind;
    uint32_t stray;  /* a stack that has false witnesses among its largest blocks, or 0 */
    uint32_t strays; /* how many */
    enum witness_kind stray_kind;
};

struct simulated_process {
    struct source sources[MOST_SOURCES];
    char *module;      /* that its stacks are in; NULL for a program */
    double scan_gap;   /* seconds; 0 for the usual */
    unsigned censuses; /* before each whole scan */
    double lag; /* the share of the time so far by which a census's blocks are older than its RSS */
};

struct simulation {
    const struct simulated_process *process;
    struct recorder *recorder;
    uint64_t random;
    uint32_t seen[MOST_SOURCES][64];  /* witnesses by size */
    double drifted[MOST_SOURCES][64]; /* blocks, likewise */
    struct profile leaks;
    struct profile live;
    unsigned scans;
    unsigned changes; /* of the cause, from one epoch to the next */
};

static inline double bytes_at(const struct source *source, double time)
{
    return source->at_start + source->rate * (source->until > 0 ? fmin(time, source->until) : time);
}

static inline uint32_t label_called(struct scan *scan, char *text)
{
    for (uint32_t i = 0; i < scan->labels.count; i++) {
        if (!strcmp(scan->labels.items[i], text)) {
            free(text);
            return i;
        }
    }
    *array_add(&scan->labels) = text;
    return (uint32_t)scan->labels.count - 1;
}

static inline double weight_of(const struct source *source)
{
    return (source->rate + source->turnover) / source->witnesses;
}

static inline void add_blocks(struct simulation *simulation, uint32_t index, double time,
                              struct scan *scan)
{
    const struct source *source = &simulation->process->sources[index];
    unsigned sizes = source->sizes ?: 1;
    double bytes = bytes_at(source, time) / sizes;
    bool is_whole = scan->summary.depth == SCAN_WHOLE;

    for (unsigned i = 0; i < sizes; i++) {
        double size = source->size > 0 ? source->size + 16 * i : exp2(ceil(log2(bytes)));
        double *drifted = &simulation->drifted[index][i];

        if (source->drift > 0)
            *drifted += sqrt(12) * source->drift * (random_unit(&simulation->random) - 0.5);

        uint64_t blocks = (uint64_t)ceil(bytes / size + *drifted),
                 seen = simulation->seen[index][i];
        struct scan_sum sum = {.label = label_called(scan, text_format("[%.0f B]", size)),
                               .is_lost = is_whole && !source->holder,
                               .is_certain = is_whole && !source->holder,
                               .total = {blocks, blocks * (uint64_t)size},
                               .resident = (uint64_t)bytes};

        if (is_whole && source->holder) {
            uint32_t root = label_called(scan, text_copy(source->holder));

            *array_add(&scan->steps) = (struct holder_step){0, root};
            sum.holder = (uint32_t)scan->steps.count + 1;
            *array_add(&scan->steps) = (struct holder_step){sum.holder - 1, sum.label};
        }
        *array_add(&scan->sums) = sum;
        scan->summary.in_use.bytes += sum.total.bytes;
        scan->summary.lost.blocks += sum.is_lost ? blocks : 0;
        scan->summary.lost.bytes += sum.is_lost ? sum.total.bytes : 0;
        if (seen && !(source->is_fleeting && simulation->scans % 2))
            *array_add(&scan->witnesses) = (struct scan_witness){
                source->kind, PART_IN_USE, index + 1, sum.label,
                sum.holder,   sum.is_lost, seen,      (uint64_t)((double)seen * weight_of(source))};
        if (source->stray && i + 1 == sizes)
            *array_add(&scan->witnesses) = (struct scan_witness){
                source->stray_kind, PART_IN_USE, source->stray,  sum.label,
                sum.holder,         sum.is_lost, source->strays, (uint64_t)(200 * KIB)};
    }
    scan->summary.certainly_lost = scan->summary.lost;
}

static inline struct scan *scan_at(struct simulation *simulation, double time,
                                   struct memory_use memory)
{
    struct scan *scan = memory_new(1, sizeof(*scan));
    double end = time;

    time *= 1 - simulation->process->lag;
    scan->taken_ns = (uint64_t)(time * NS_PER_S);
    scan->summary.depth =
        ++simulation->scans % (simulation->process->censuses + 1) ? SCAN_CENSUS : SCAN_WHOLE;
    scan->summary.memory = memory;
    for (uint32_t i = 0; i < MOST_SOURCES; i++) {
        const struct source *source = &simulation->process->sources[i];
        double bytes = bytes_at(source, time);

        scan->summary.parts[source->part] += (uint64_t)(bytes * (1 - source->unwritten));
        scan->summary.census_gain += (uint64_t)(bytes_at(source, end) - bytes);
        scan->summary.parts[PART_FREE] += (uint64_t)(bytes_at(source, end) - bytes);
        if (source->part == PART_IN_USE && (bytes > 0 || source->turnover > 0))
            add_blocks(simulation, i, time, scan);
        else if (*simulation->seen[i])
            *array_add(&scan->witnesses) = (struct scan_witness){
                source->kind, source->part, i + 1, .count = *simulation->seen[i],
                .bytes = (uint64_t)(bytes - source->at_start)};
    }
    return scan;
}

static inline void add_survivors(struct simulation *simulation, uint32_t index, double seconds,
                                 uint32_t epoch, struct process_epoch *part)
{
    const struct source *source = &simulation->process->sources[index];
    int64_t samples = 0;

    for (double time = 0; source->witnesses > 0;) {
        time -= log(random_unit(&simulation->random)) / source->witnesses;
        if (time >= seconds)
            break;
        simulation->seen[index][random_next(&simulation->random) % (source->sizes ?: 1)]++;
    }
    for (size_t i = 0; i < COUNT_OF(*simulation->seen); i++)
        samples += simulation->seen[index][i];
    if (!samples || source->part != PART_IN_USE || source->kind != WITNESS_BLOCK)
        return;

    int64_t bytes = (int64_t)((double)samples * weight_of(source) / WEIGHT_ERROR);
    *array_add(&part->counts) = (struct count){METRIC_SURVIVOR,
                                               index + 1,
                                               .born_first = 1,
                                               .born_last = epoch,
                                               EVIDENCE_UNCHANGED,
                                               {.blocks = bytes / (int64_t)source->size,
                                                .requested = bytes,
                                                .actual = bytes,
                                                .samples = samples,
                                                .above = 50.0 * (double)bytes}};
}

static inline void add_churn(const struct source *source, uint32_t stack, double seconds,
                             struct process_epoch *part)
{
    int64_t blocks = source->churn > 0 ? (int64_t)(source->churn * seconds / source->size) : 0;
    int64_t bytes = blocks * (int64_t)source->size;

    if (blocks)
        *array_add(&part->counts) = (struct count){
            METRIC_ALLOC, stack,
            .amount = {.blocks = blocks, .requested = bytes, .actual = bytes, .samples = 100}};
}

static inline void add_epoch(struct simulation *simulation, uint32_t number, struct range time,
                             bool has_scan)
{
    struct process_definition process = {.id = 1, .pid = 42, .name = "demo", .allocator = "glibc"};
    struct module_definition module = {.id = 1, .path = simulation->process->module ?: "/bin/p"};
    struct frame frames[MOST_SOURCES];
    struct stack_definition stacks[MOST_SOURCES];
    struct process_epoch part = {.process = 1, .mode = HEAP_WINDOWED, .windows = 1};
    size_t first = number == 1;
    struct error error;

    for (uint32_t i = 0; i < MOST_SOURCES; i++) {
        const struct source *source = &simulation->process->sources[i];

        frames[i] = (struct frame){0x10ULL * (i + 1), 1, FRAME_NATIVE};
        stacks[i] = (struct stack_definition){i + 1, 1, 0, 0, STACK_WHOLE, 1, &frames[i]};
        part.memory.anonymous += (uint64_t)(bytes_at(source, time.high) * (1 - source->unwritten));
        add_churn(source, i + 1, time.high - time.low, &part);
        add_survivors(simulation, i, time.high - time.low, number, &part);
    }
    part.memory.rss = part.memory.data = part.memory.anonymous += (uint64_t)MIB;
    part.scan = has_scan ? scan_at(simulation, time.high, part.memory) : NULL;

    struct epoch epoch = {.sampling = {.cpu = CPU_OFF, .scans = true},
                          .number = number,
                          .start_ns = (uint64_t)(time.low * NS_PER_S),
                          .end_ns = (uint64_t)(time.high * NS_PER_S),
                          .new_processes = {&process, first, 1},
                          .new_modules = {&module, first, 1},
                          .new_stacks = {stacks, MOST_SOURCES * first, MOST_SOURCES},
                          .processes = {&part, 1, 1}};
    assert_int_equal(recorder_add(simulation->recorder, &epoch, &error), 0);
    scan_free(part.scan);
    array_free(&part.counts);
}

/* The caller ends with `simulation_free`. */
static inline struct simulation simulate(const struct simulated_process *process, double seconds,
                                         uint64_t seed)
{
    struct simulation simulation = {.process = process, .random = seed};
    double scanned = -1e9;
    struct error error;

    assert_int_equal(recorder_open(&(struct recorder_options){0}, &simulation.recorder, &error), 0);
    assert_int_equal(recorder_start(simulation.recorder, NS_PER_S, &error), 0);

    const struct aggregator *aggregator = recorder_lock(simulation.recorder);
    uint32_t number = 1;
    for (struct range time = {0}; time.high < seconds; number++) {
        time = (struct range){time.high, fmin(time.high + fmax(0.5, time.high / 8), seconds)};

        bool has_scan = time.high - scanned >= fmax(process->scan_gap, 1);
        enum cause before = simulation.leaks.diagnosis.cause;
        scanned = has_scan ? time.high : scanned;
        add_epoch(&simulation, number, time, has_scan);
        profile_free(&simulation.leaks);
        profile_build(aggregator, &(struct profile_request){.view = VIEW_LEAKS}, &simulation.leaks);
        simulation.changes += before != CAUSE_UNKNOWN && before != simulation.leaks.diagnosis.cause;
    }
    profile_build(aggregator, &(struct profile_request){.view = VIEW_LIVE}, &simulation.live);
    return simulation;
}

static inline void simulation_free(struct simulation *simulation)
{
    profile_free(&simulation->leaks);
    profile_free(&simulation->live);
    recorder_unlock(simulation->recorder);
    recorder_close(simulation->recorder);
}

/* NULL if the source has no entry. */
static inline const struct profile_entry *entry_of(const struct profile *profile, uint32_t stack)
{
    array_each (entry, &profile->entries)
        if (entry->stack->id == stack)
            return entry;
    return NULL;
}
