/* What a run records beside the heap. */
#pragma once

#include "model/metric.h"

/* name, name in recordings and on the command line */
#define CPU_MODES(X)        \
    X(CPU_CYCLES, "cycles") \
    X(CPU_CLOCK, "clock")   \
    X(CPU_WALL, "wall")     \
    X(CPU_OFF, "off")

enum cpu_mode {
    CPU_MODES(AS_ENUM) CPU_MODE_COUNT
};

struct sampling {
    enum cpu_mode cpu; /* as it turned out: CPU_CLOCK where there is no cycle counter */
    uint32_t frequency;
    uint32_t fault_period; /* one fault in this many is seen and scaled up; 0 for none */
    uint64_t min_size;     /* requests outside these bounds are ignored */
    uint64_t max_size;     /* 0 for no bound */
    bool mappings;
    bool heap_by_thread; /* the other stacks always have their thread */
    bool whole_machine;  /* or a whole cgroup */
    bool free_stacks;    /* of every free; those in scopes always have theirs */
    bool scans;          /* they were on, though none may have been made */
    bool only_scans;     /* `memtrace scan` made it: one epoch, with the heap off and no stacks */
};

/* The heap is taken to be on, since only the epochs tell: see `aggregator_has_metric`. */
bool sampling_has(const struct sampling *sampling, enum metric metric);
