/* One closed epoch: all that capture hands to the recording. */
#pragma once

#include "base/base.h"
#include "model/evidence.h"
#include "model/frame.h"
#include "model/heap_mode.h"
#include "model/quantity.h"
#include "model/sampling.h"
#include "model/scan.h"
#include "shared.h"

/* Processes, modules and stacks are numbered from 1, and each is defined in the first epoch that
 * refers to it or earlier. Numbers can have gaps. */

/* The allocator of a process whose functions the user has named. */
#define CUSTOM_ALLOCATOR "custom"

/* One program image: an exec starts a new process with the same pid. */
struct process_definition {
    uint32_t id;
    uint32_t parent; /* the process that forked or exec'd it, or 0 */
    int32_t pid;
    char *name;     /* as it was started */
    char *alias_of; /* the path of its file, if reports call that by `name`; or else "" */
    char *command_line;
    char *cgroup;              /* its path in cgroup v2, or "" */
    char *allocator;           /* "" when none is probed */
    char *missing_frames;      /* what stacks lack of its runtime, and how to get that; or "" */
    bool actual_is_exact;      /* otherwise requested sizes stand in for some usable sizes */
    bool from_start;           /* traced from its first instruction */
    struct perf_map *perf_map; /* held by capture, or NULL; a catalog has none */
};

/* Frees its texts. */
void process_definition_free(struct process_definition *process);

/* Comes again when the thread is renamed. */
struct thread_definition {
    uint32_t process;
    int32_t thread;
    char name[17];
};

/* A function whose calls are measured, or one value of the argument that splits it. */
struct scope_definition {
    uint32_t id; /* from 1, for all processes */
    char *name;  /* SYM as it was given, without the split */
    char *value; /* "" if it is not split */
};

struct module_definition {
    uint32_t id;
    char *path;
    struct object *object; /* held by capture; NULL when the file could not be read */
};

/* Where a module's code lay, for formats that want run-time addresses. */
struct mapping_definition {
    uint32_t process;
    uint32_t module;
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file */
    uint64_t bias;   /* run-time address minus link-time address */
};

/* The name of a frame that is no machine code. It comes again in each epoch whose stacks have it.
 */
struct place_definition {
    uint64_t key;
    enum frame_kind kind;
    char *function;
    char *file; /* or NULL */
    uint32_t line;
};

struct stack_definition {
    uint32_t id;
    uint32_t process;
    int32_t thread; /* 0 unless stacks are kept by thread */
    uint32_t scope; /* 0 outside any scope */
    enum stack_ending ending;
    uint32_t depth;
    struct frame *frames; /* leaf first; for an allocation, the leaf is the allocator's caller */
};

/* Several counts of an epoch may have the same key: they add up. */
struct count {
    enum metric metric;
    uint32_t stack;
    uint32_t origin; /* the stack that allocated, where `stack` is one that freed; or 0 */
    /* The epochs in which the blocks were allocated. One epoch for young blocks; older frees are
     * grouped into cohorts that span at most an eighth of their age. */
    uint32_t born_first;
    uint32_t born_last;
    enum evidence evidence; /* of METRIC_SURVIVOR */
    struct quantity amount; /* a free takes away what its allocation added, in every field */
};

/* A count of nothing yet, for a cohort as cohort_of gives it. */
struct count count_in_cohort(enum metric metric, uint32_t stack, uint32_t cohort);
/* The amount of a METRIC_SURVIVOR, with the error that its evidence leaves. */
struct quantity count_survivors(const struct count *count);

struct scope_call {
    uint64_t number; /* among its scope's calls in its process, from 1, skipped ones included */
    int32_t thread;
    bool returned; /* otherwise its end was only noticed: an exception or longjmp left it, say */
    uint64_t start_ns; /* since the recording's start */
    uint64_t end_ns;
    struct call_figures figures;
};

/* So many calls of an epoch are kept for each of `peak`, `added` and `requested`. */
#define WORST_CALLS 5

/* The calls of one scope that ended in an epoch. */
struct scope_epoch {
    uint32_t scope;
    uint64_t calls;
    struct call_figures total; /* `peak` and `largest` are the highest, and the rest are sums */
    ARRAY(struct scope_call) worst; /* in no order, each once */
};

/* Something that happened at a moment. A snapshot is the state at the end of the mark's epoch. */
struct mark {
    enum mark_kind kind;
    uint32_t snapshot; /* its number, from 1; 0 if it is none */
    bool merged;       /* there was no room for a cut, so the epoch ends later than the mark */
    uint32_t process;  /* 0 for MARK_ASKED */
    uint64_t time_ns;  /* since the recording's start */
    uint64_t event;    /* that began or ended with it, or 0 */
    uint32_t stack;    /* or 0 */
    bool has_result;
    int32_t result;   /* an errno, or 0: of mallctl, or ENOMEM for a request that failed */
    uint64_t size;    /* of MARK_REQUEST; MARK_ABOVE's threshold; MARK_THREADS' number */
    uint64_t repeats; /* later calls of mallctl in this epoch that were the same in all else */
    char *label;      /* a dump's file name, mallctl's name or a trigger's SYM; or "" */
};

/* In a HEAP_WINDOWED epoch the running sum stands still: the allocations and frees are estimates of
 * the traffic, and the live heap is the survivors. The first such epoch is `rebased` to nothing. */
struct process_epoch {
    uint32_t process;
    enum heap_mode mode;
    bool ended; /* it exited or exec'd: this is its last epoch */
    /* The running sum of allocations and frees went wrong, through a loss. The live heap at this
     * epoch's end is its METRIC_BASE counts, and the sum goes on from there. */
    bool rebased;
    bool paused;              /* all through the epoch, so that only frees were recorded */
    uint64_t peak_actual;     /* the highest live heap at any moment of the epoch */
    uint64_t largest_request; /* of the successful allocations */
    uint64_t older_frees;     /* frees of blocks that were not seen to be allocated */
    uint64_t failed_allocations;
    /* The slowdown is cost over work. Work is the time that the process could have worked. */
    uint64_t cost_ns;
    uint64_t work_ns;
    uint64_t windows;      /* how many ended in this epoch */
    uint64_t sample_bytes; /* the mean distance between samples, with HEAP_SAMPLED */
    bool watched_growth;   /* large blocks were looked for on the paths by which the heap grows */
    uint64_t events;       /* that ended while it was being recorded */
    struct memory_use memory; /* at the epoch's end */
    ARRAY(struct count) counts;
    ARRAY(struct scope_epoch) scopes;
    struct size_histogram *sizes; /* of its allocations, weighted as they are; or NULL */
    struct scan *scan;            /* that ended in this epoch, or NULL; the epoch owns it */
};

#define CHILD_NAME_BYTES 64

/* A descendant that is not traced. Its memory stays as it is until its next reading. */
struct child_reading {
    int32_t pid;
    int32_t ancestor; /* the pid of the traced process that it descends from */
    uint64_t memory;  /* anonymous RSS and swap; 0 once it has exited */
    char name[CHILD_NAME_BYTES];
};

struct epoch {
    struct sampling sampling; /* the same in every epoch */
    uint32_t number;          /* from 1, without gaps */
    uint64_t start_ns;        /* since the recording's start */
    uint64_t end_ns;
    /* An interval is one or more epochs. The last epoch of a run also ends its interval. */
    bool ends_interval;
    uint64_t losses[LOSS_COUNT]; /* in this epoch */

    /* A process is defined again when more is known about it; the later definition holds. */
    ARRAY(struct process_definition) new_processes;
    ARRAY(struct thread_definition) new_threads;
    ARRAY(struct scope_definition) new_scopes;
    ARRAY(struct module_definition) new_modules;
    ARRAY(uint32_t) retired_modules; /* no later stack has frames in them */
    ARRAY(struct mapping_definition) new_mappings;
    ARRAY(struct place_definition) new_places;
    ARRAY(struct stack_definition) new_stacks;
    ARRAY(uint32_t) retired_stacks; /* later counts are only of what they hold now */
    ARRAY(struct process_epoch) processes;
    ARRAY(struct child_reading) children; /* at its end; each pid at most once */
    ARRAY(struct mark) marks; /* oldest first. The epoch of a MARK_RESET is `rebased` to nothing. */
};

/* Frees an epoch and leaves it empty. Its objects and perf maps are for capture to release. */
void epoch_clear(struct epoch *epoch);
