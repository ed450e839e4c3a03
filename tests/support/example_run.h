/* A made-up run with something of every kind, in epochs of a second and intervals of two.
 *
 * Each epoch has 10 events and ends in a snapshot. In it:
 * - stack A, outside any scope, keeps 10 blocks of 100 bytes (104 actual);
 * - a call of serve=get allocates 4 blocks of 50 (56) at B and frees 3 of them at C. D, outside,
 * frees the fourth in the next epoch. The call's peak is 2 blocks, but 4 in epoch 3;
 * - a call of serve=put keeps a block of 8 (24) at E. */
#pragma once

#include "app/session/recorder.h"

#include <errno.h>

#define HOSTILE "</script>\"\033[2J\xff"
#define HOSTILE_SHOWN "</script>\"\\x1b[2J\\xff"
#define KEPT_ACTUAL (10 * 104 + 24) /* by each epoch */

enum example_stack {
    A = 1,
    B,
    C,
    D,
    E
};

struct example {
    struct recorder *recorder;
    uint32_t epoch; /* the latest */
    uint32_t reset; /* the epoch that ends in one, or 0 */
    uint32_t since; /* epochs since the start or the reset */
    enum heap_mode mode;
};

static inline void example_define(struct epoch *epoch)
{
    *array_add(&epoch->new_processes) = (struct process_definition){.id = 1,
                                                                    .pid = 42,
                                                                    .name = text_copy("app"),
                                                                    .allocator = text_copy("glibc"),
                                                                    .actual_is_exact = true,
                                                                    .from_start = true};
    *array_add(&epoch->new_threads) = (struct thread_definition){1, 43, "worker"};
    *array_add(&epoch->new_modules) = (struct module_definition){1, text_copy("/bin/app"), NULL};
    *array_add(&epoch->new_mappings) = (struct mapping_definition){1, 1, 0x5000, 0x6000, 0, 0x5000};
    *array_add(&epoch->new_scopes) =
        (struct scope_definition){1, text_copy("serve"), text_copy("get")};
    *array_add(&epoch->new_scopes) =
        (struct scope_definition){2, text_copy("serve"), text_copy("put" HOSTILE)};
    for (uint32_t id = A; id <= E; id++) {
        uint32_t scope = id == E ? 2 : id == B || id == C;
        struct frame frames[] = {{0xa + id - A, 1, FRAME_NATIVE},
                                 {scope ? 5 : 6, 1, FRAME_NATIVE},
                                 {1, 1, FRAME_NATIVE}};

        *array_add(&epoch->new_stacks) = (struct stack_definition){
            id, 1, 43, scope, STACK_WHOLE, 3, memory_copy(frames, sizeof(frames))};
    }
    epoch->losses[LOSS_BLOCKS] = 1;
}

static inline void example_count(struct process_epoch *part, enum metric kind, uint32_t stack,
                                 uint32_t origin, uint32_t born, int64_t blocks)
{
    static const int64_t sizes[][2] = {[A] = {100, 104}, [B] = {50, 56}, [E] = {8, 24}};
    const int64_t *size = sizes[origin ? origin : stack];

    *array_add(&part->counts) = (struct count){
        .metric = kind,
        .stack = stack,
        .origin = origin,
        .born_first = born,
        .born_last = born,
        .amount = {.blocks = blocks, .requested = blocks * size[0], .actual = blocks * size[1]}};
}

static inline void example_call(struct process_epoch *part, uint32_t scope, uint32_t now,
                                struct call_figures figures)
{
    struct scope_epoch *own = array_add(&part->scopes);

    *own = (struct scope_epoch){.scope = scope, .calls = 1, .total = figures};
    *array_add(&own->worst) = (struct scope_call){
        now, 43, now != 3, now * NS_PER_S - 2000, now * NS_PER_S - 1000, figures};
}

static inline void example_work(const struct example *example, struct process_epoch *part)
{
    uint32_t now = example->epoch;
    int64_t peak = now == 3 ? 4 : 2;

    example_count(part, METRIC_ALLOC, A, 0, now, 10);
    example_count(part, METRIC_ALLOC, B, 0, now, 4);
    example_count(part, METRIC_FREE, B, 0, now, 3);
    example_count(part, METRIC_FREED_BY, C, B, now, 3);
    example_count(part, METRIC_CHURN, C, B, now, 3);
    example_count(part, METRIC_KEPT, B, 0, now, 1);
    example_count(part, METRIC_CALL_PEAK, B, 0, now, peak);
    example_call(part, 1, now, (struct call_figures){4, 3, 200, 56, 56 * (uint64_t)peak, 50});
    if (example->since > 1) {
        example_count(part, METRIC_FREE, B, 0, now - 1, 1);
        example_count(part, METRIC_FREED_BY, D, B, now - 1, 1);
        example_count(part, METRIC_FREED_LATER, B, 0, now - 1, 1);
    }
    example_count(part, METRIC_ALLOC, E, 0, now, 1);
    example_count(part, METRIC_KEPT, E, 0, now, 1);
    example_count(part, METRIC_CALL_PEAK, E, 0, now, 1);
    example_call(part, 2, now, (struct call_figures){1, 0, 8, 24, 24, 8});
    part->sizes = memory_new(1, sizeof(*part->sizes));
    *part->sizes =
        (struct size_histogram){.requested = {[3] = {1, 8}, [6] = {4, 200}, [7] = {10, 1000}},
                                .actual = {[5] = {1, 24}, [6] = {4, 224}, [7] = {10, 1040}}};
    part->peak_actual = KEPT_ACTUAL * example->since + 56;
}

static inline struct mark *example_mark(struct epoch *epoch, enum mark_kind kind, const char *label)
{
    struct mark *mark = array_add(&epoch->marks);

    *mark = (struct mark){.kind = kind,
                          .process = 1,
                          .time_ns = epoch->end_ns,
                          .stack = D,
                          .label = text_copy(label)};
    return mark;
}

/* Snapshot 2 is merged. Epoch 1 has a purge that fails, and a large request. */
static inline void example_marks(const struct example *example, struct epoch *epoch)
{
    if (example->epoch == 1) {
        struct mark *purge = example_mark(epoch, MARK_MALLCTL, "arena.0.purge");

        purge->has_result = true;
        purge->result = EPERM;
        purge->repeats = 6;
        example_mark(epoch, MARK_REQUEST, "")->size = 3 << 20;
    }
    if (example->epoch == example->reset) {
        example_mark(epoch, MARK_RESET, "");
        return;
    }

    struct mark *dump = example_mark(epoch, MARK_DUMP, HOSTILE);
    dump->snapshot = example->epoch - (example->reset && example->epoch > example->reset);
    dump->merged = dump->snapshot == 2;
    dump->event = 10ULL * example->epoch;
}

static inline int example_go_on(struct example *example, struct error *error)
{
    uint32_t now = ++example->epoch;
    struct epoch epoch = {
        .sampling = {.cpu = CPU_OFF, .min_size = 8, .free_stacks = true, .heap_by_thread = true},
        .number = now,
        .start_ns = (now - 1) * NS_PER_S,
        .end_ns = now * NS_PER_S,
        .ends_interval = now % 2 == 0};
    struct process_epoch *part = array_add(&epoch.processes);

    *part = (struct process_epoch){
        .process = 1, .mode = example->mode, .rebased = now == example->reset, .events = 10};
    example->since++;
    if (now == 1)
        example_define(&epoch);
    example_work(example, part);
    example_marks(example, &epoch);
    if (now == example->reset)
        example->since = 0;

    int result = recorder_add(example->recorder, &epoch, error);
    epoch_clear(&epoch);
    return result;
}
