/* What is counted by stack. */
#pragma once

/* id, number in recordings, name, then the other fields of `struct metric_definition`. */
#define METRICS(X)                                                                                 \
    /* Allocated in this epoch. */                                                                 \
    X(METRIC_ALLOC, 1, "alloc", OF_HEAP, .sign = 1)                                                \
    /* Freed in this epoch, by the stack that allocated them. */                                   \
    X(METRIC_FREE, 2, "free", OF_HEAP, .sign = -1, .has_births = true)                             \
    /* The frees that came before their thread's next allocation. */                               \
    X(METRIC_TEMPORARY, 3, "temporary", OF_HEAP)                                                   \
    /* The change in live blocks from the epoch's start to its highest moment; may be negative. */ \
    X(METRIC_AT_PEAK, 4, "at_peak", OF_HEAP, .on_demand = true)                                    \
    /* Live at the end of an epoch that is `rebased`. */                                           \
    X(METRIC_BASE, 5, "base", OF_HEAP, .sign = 1, .has_births = true)                              \
    /* Leave the live heap without a free: the block table had no room, or a free was missed. */   \
    X(METRIC_UNTRACKED, 6, "untracked", OF_HEAP, .sign = -1, .has_births = true)                   \
    /* Live at this epoch's end, by checks from outside. Each epoch lists them all anew. */        \
    X(METRIC_SURVIVOR, 7, "survivor", OF_HEAP, .has_births = true)                                 \
    /* Samples, and the nanoseconds that they stand for. */                                        \
    X(METRIC_CPU, 8, "cpu", ACTIVITY(0), NOUN("sample"), .is_time = true, .what = "CPU samples",   \
      .flag = "--cpu cycles or --cpu clock")                                                       \
    /* Waits, or an epoch's part of one, and their nanoseconds. */                                 \
    X(METRIC_OFF_CPU, 9, "off_cpu", ACTIVITY(1), NOUN("sample"), .is_time = true,                  \
      .what = "time off CPU", .flag = "--cpu wall")                                                \
    /* Page faults in writable memory, and a page for each. */                                     \
    X(METRIC_FAULT, 10, "faults", ACTIVITY(2), NOUN("fault"), .what = "page faults",               \
      .flag = "--faults")                                                                          \
    /* Anonymous mappings made outside the allocator. A block is an unbroken piece of one. */      \
    X(METRIC_MAPPED, 11, "mmap", OF_MAPPINGS, .sign = 1)                                           \
    /* By the stack that mapped it. */                                                             \
    X(METRIC_UNMAPPED, 12, "munmap", OF_MAPPINGS, .sign = -1, .has_births = true)                  \
    /* Frees by the stack that called free, with `origin`. That stack has the scope that it ran    \
     * in. A block from before the trace has no origin and no bytes. */                            \
    X(METRIC_FREED_BY, 13, "freed_by", OF_HEAP, .has_births = true)                                \
    /* Those of them that came while the call that allocated was still running. */                 \
    X(METRIC_CHURN, 14, "churn", OF_HEAP)                                                          \
    /* Still allocated when their call ended, which was in this epoch. */                          \
    X(METRIC_KEPT, 15, "kept", OF_HEAP)                                                            \
    /* Frees of such blocks, by the stack that allocated them. */                                  \
    X(METRIC_FREED_LATER, 16, "freed_later", OF_HEAP, .has_births = true)                          \
    /* Live at the highest moment of the scope's highest call that ended in this epoch. */         \
    X(METRIC_CALL_PEAK, 17, "call_peak", OF_HEAP)                                                  \
    /* In use at a scan. It has no counts: the scan's named sums hold the figures. */              \
    X(METRIC_SCANNED, 18, "scanned", NOUN("block"), .is_scan = true, .what = "scan",               \
      .flag = "--scan auto", .on_demand = true)

/* How many rows say ACTIVITY. */
#define ACTIVITY_SLOTS 3

#define AS_NUMBERED(id, number, ...) id = (number),

enum metric {
    METRICS(AS_NUMBERED) METRIC_COUNT
};
