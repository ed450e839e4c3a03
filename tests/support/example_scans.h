/* Made-up scans with round figures, and runs that hold them, for the tests of what people see. */
#pragma once

#include "app/session/recorder.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define HOSTILE_LABEL "</script><img src=x onerror=\"window.pwned=1\">`\033[31m\xff\\"
#define FIRST_PID 100
#define SECOND_PID 200

/* With n for `size`, the blocks are:
 *   server > dict                   1 block, 2 MiB
 *   server > dict > entry           32,768 n blocks, 8 n MiB
 *   [thread main] > HOSTILE_LABEL   4 blocks, 1 MiB
 *   64 B, certainly lost            16,384 n blocks, n MiB; with `loses`
 *   entry, likely lost              4,096 blocks, 1 MiB; with `doubts`
 * Beside them are `free_bytes`, 1 MiB each of metadata, stacks and mappings, and 4 MiB of files. */
struct example_scan {
    enum scan_depth depth;
    uint64_t size;
    uint64_t free_bytes;
    bool loses;
    bool doubts;
    const char *gap; /* or NULL */
};

static inline void example_scan_add(struct scan *scan, struct scan_sum sum)
{
    struct scan_summary *summary = &scan->summary;
    struct block_total *totals[] = {&summary->in_use, &summary->lost, &summary->certainly_lost};

    if (summary->depth < SCAN_WHOLE)
        sum = (struct scan_sum){.label = sum.label, .total = sum.total};
    for (int i = 0; i <= sum.is_lost + sum.is_certain; i++) {
        totals[i]->blocks += sum.total.blocks;
        totals[i]->bytes += sum.total.bytes;
    }
    sum.resident = sum.total.bytes;
    *array_add(&scan->sums) = sum;
}

static inline void example_scan_fill(struct scan *scan, struct example_scan plan)
{
    static const char *const labels[] = {"server",        "dict",        "entry",
                                         "[thread main]", HOSTILE_LABEL, "64 B"};
    static const struct holder_step steps[] = {{0, 0}, {1, 1}, {2, 2}, {0, 3}, {4, 4}};
    uint64_t n = plan.size;

    for (size_t i = 0; i < COUNT_OF(labels); i++)
        *array_add(&scan->labels) = text_copy(labels[i]);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        *array_add(&scan->steps) = steps[i];
    example_scan_add(scan, (struct scan_sum){1, 2, .total = {1, 2 * MIB}});
    example_scan_add(scan, (struct scan_sum){2, 3, .total = {32768 * n, 8 * n * MIB}});
    example_scan_add(scan, (struct scan_sum){4, 5, .total = {4, MIB}});
    if (plan.loses)
        example_scan_add(scan, (struct scan_sum){5, .is_lost = true, .is_certain = true,
                                                 .total = {16384 * n, n * MIB}});
    if (plan.doubts)
        example_scan_add(scan, (struct scan_sum){2, .is_lost = true, .total = {4096, MIB}});
    if (plan.doubts)
        scan_add_note(&scan->summary, SCAN_NOTE_DOUBT, "some pages are swapped out");
    scan_add_note(&scan->summary, SCAN_NOTE_FREE, "malloc_trim gives it back");
    snprintf(scan->summary.allocator, sizeof(scan->summary.allocator), "glibc");
}

static inline struct scan *example_scan_new(struct example_scan plan)
{
    struct scan *scan = memory_new(1, sizeof(*scan));
    struct scan_summary *summary = &scan->summary;
    uint64_t *parts = summary->parts;

    *summary = (struct scan_summary){
        .depth = plan.depth, .duration_ns = NS_PER_S / 2, .cpu_ns = NS_PER_S / 4, .threads = 2};
    if (plan.depth > SCAN_PROC) {
        example_scan_fill(scan, plan);
        parts[PART_IN_USE] = summary->in_use.bytes;
        parts[PART_FREE] = plan.free_bytes;
        parts[PART_METADATA] = MIB;
    }
    if (plan.gap)
        scan_add_note(summary, SCAN_NOTE_GAP, "%s", plan.gap);
    parts[PART_STACKS] = parts[PART_MAPPINGS] = MIB;
    parts[PART_FILES] = 4 * MIB;
    for (size_t i = 0; i < MEMORY_PART_COUNT; i++)
        summary->memory.rss += parts[i];
    summary->memory.anonymous = summary->memory.rss - parts[PART_FILES];
    return scan;
}

/* Process 1 has the first pid, and execs process 3. Process 2 has the second, and a hostile name.
 */
struct scanned_run {
    struct recorder *recorder;
    struct epoch epoch;
    uint32_t number;
    uint32_t interval_epochs; /* 0 for 1 */
    unsigned defined;         /* a bit for each process */
    bool only_scans;
};

static inline struct scanned_run scanned_run_open(struct recorder_options options, bool only_scans)
{
    struct scanned_run run = {.only_scans = only_scans};
    struct error error;

    options.command_line = "test";
    assert_int_equal(recorder_open(&options, &run.recorder, &error), 0);
    assert_int_equal(recorder_start(run.recorder, 1700000000 * NS_PER_S, &error), 0);
    return run;
}

/* Adds a process to the open epoch. `scan` may be NULL. */
static inline struct process_epoch *scanned_run_add(struct scanned_run *run, uint32_t process,
                                                    struct scan *scan)
{
    struct process_epoch *part = array_add(&run->epoch.processes);

    if (!(run->defined >> process & 1))
        *array_add(&run->epoch.new_processes) =
            (struct process_definition){.id = process,
                                        .parent = process == 3,
                                        .pid = process == 2 ? SECOND_PID : FIRST_PID,
                                        .name = text_copy(process == 2 ? HOSTILE_LABEL : "demo"),
                                        .command_line = text_copy("demo"),
                                        .cgroup = text_copy(""),
                                        .allocator = text_copy("glibc"),
                                        .actual_is_exact = true};
    run->defined |= 1U << process;
    *part = (struct process_epoch){.process = process,
                                   .mode = run->only_scans ? HEAP_OFF : HEAP_EXACT,
                                   .memory =
                                       scan ? scan->summary.memory
                                            : (struct memory_use){50 * MIB, .anonymous = 46 * MIB},
                                   .scan = scan};
    return part;
}

/* Epoch n is the nth second. */
static inline void scanned_run_step(struct scanned_run *run)
{
    struct epoch *epoch = &run->epoch;
    struct error error;

    epoch->sampling =
        (struct sampling){.cpu = CPU_OFF, .scans = true, .only_scans = run->only_scans};
    epoch->start_ns = run->number * NS_PER_S;
    epoch->number = ++run->number;
    epoch->end_ns = run->number * NS_PER_S;
    epoch->ends_interval = !run->interval_epochs || run->number % run->interval_epochs == 0;
    assert_int_equal(recorder_add(run->recorder, epoch, &error), 0);
    epoch_clear(epoch);
}

static inline void scanned_run_close(struct scanned_run *run, bool with_summary)
{
    struct error error;

    assert_int_equal(
        (with_summary ? recorder_finish : recorder_finish_quietly)(run->recorder, &error), 0);
    recorder_close(run->recorder);
}
