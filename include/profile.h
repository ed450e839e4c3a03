/* The ledger adds up epochs, live or from a recording, and gives profiles: stacks with values. */
#ifndef MEMTRACE_PROFILE_H
#define MEMTRACE_PROFILE_H

#include "catalog.h"
#include "quantity.h"
#include "query.h"

#include <regex.h>

/* Epoch numbers, both included. Empty when `first` is above `last`. */
struct epoch_range {
    uint32_t first;
    uint32_t last;
};

#define ALL_EPOCHS ((struct epoch_range){0, UINT32_MAX})

/* A selection in terms of epochs. */
struct ledger_filter {
    struct epoch_range epochs;
    struct epoch_range births; /* of the blocks that MEASURE_LIVE counts */
    int32_t pid;               /* 0 for all */
};

#define WHOLE_RUN ((struct ledger_filter){ALL_EPOCHS, ALL_EPOCHS, 0})

enum period {
    PERIOD_RUN,      /* since the recording's start */
    PERIOD_SELECTED, /* the filter's epochs */
    PERIOD_INTERVAL, /* the interval of the latest epoch */
    PERIOD_COUNT
};

/* The counts that are no part of a running sum, in the order of their enum count_kind. */
enum activity {
    ACTIVITY_CPU,
    ACTIVITY_OFF_CPU,
    ACTIVITY_FAULTS,
    ACTIVITY_COUNT
};

struct events {
    int64_t count;
    int64_t value; /* nanoseconds or bytes */
};

struct figures {
    struct quantity allocated;
    struct quantity freed;
    struct quantity temporary;
    struct quantity growth;
    uint64_t by_ending[STACK_ENDING_COUNT]; /* allocations */
    uint64_t older_frees;
    uint64_t failed_allocations;
    uint64_t largest_request;
    uint64_t peak_actual;
    uint64_t cost_ns;
    uint64_t work_ns;
    uint64_t windows;
    uint64_t sample_bytes;
    struct events activity[ACTIVITY_COUNT];
    int64_t whole_cpu_samples; /* whose stack reached its root */
    int64_t mapped_growth;
    int64_t memory_growth; /* of anonymous RSS and swap, since each process's first reading */
    unsigned modes;        /* a bit for each enum heap_mode */
};

/* The figures of one pid, through all its execs, or of all processes together. */
struct tally {
    int32_t pid; /* 0 for all */
    struct figures over[PERIOD_COUNT];
    struct quantity live;      /* the running sum */
    struct quantity survivors; /* the rest of the live heap */
    struct quantity mapped;
    struct memory_use memory; /* the latest that was read */
    bool outlived_memory;     /* some survivors are of a process that is no longer in `memory` */
    uint32_t process;         /* the latest */
    uint32_t processes;       /* how many there were */
    uint32_t interval;        /* the latest that it took part in */
    bool ended;

    /* Scratch for the epoch that is being added. */
    uint32_t epoch;
    int64_t epoch_start;
    uint64_t epoch_peak;
};

struct span {
    uint64_t start_ns;
    uint64_t end_ns;
};

/* 0 for one that ends before it starts. */
static inline double span_seconds(struct span span)
{
    return span.end_ns > span.start_ns ? (double)(span.end_ns - span.start_ns) / NS_PER_S : 0;
}

#define MOST_SLICES 16

struct slice {
    struct epoch_range epochs;
    struct span span;
};

/* The selected epochs so far. */
struct timeline {
    struct slice slices[MOST_SLICES];
    size_t count;
};

struct ledger {
    const struct catalog *catalog;
    struct ledger_filter filter;
    uint32_t epoch;    /* the latest */
    uint32_t interval; /* likewise, from 1 */
    uint32_t interval_first_epoch;
    bool interval_ended;
    bool keeps_history; /* which MEASURE_LEAKS needs; it can be cleared before the first epoch */
    struct timeline timeline;
    struct span spans[PERIOD_COUNT];
    uint64_t losses[LOSS_COUNT]; /* since the start: an early loss taints every later figure */
    struct tally all;
    struct table tallies; /* pid to struct tally */
    struct table heaps;   /* process id to private state */
    struct sampling sampling;
    struct id_list active_pids;  /* those that took part in the latest interval */
    uint64_t forgotten_until_ns; /* see `ledger_forget`; 0 if nothing was */
    bool attached;               /* some heap was not traced from its start */
    bool inexact;                /* in some heap, requested sizes stand in for actual ones */

    ARRAY(struct books) books;        /* by stack index */
    struct id_list changed_stacks;    /* indexes, in the latest interval */
    struct id_list holders;           /* ids of the processes that have a heap or mappings */
    struct memory_use running_memory; /* of the processes that have not ended */
};

void ledger_init(struct ledger *ledger, const struct catalog *catalog, struct ledger_filter filter);
void ledger_free(struct ledger *ledger);
/* Epochs come in order from the first, whatever the filter, with their definitions already in the
 * catalog. Returns -EINVAL if one refers to a process or stack that is not there. */
int ledger_add(struct ledger *ledger, const struct epoch *epoch);

/* Lists the processes that ended up to `out->horizon` with their stacks, and the retired stacks
 * that hold nothing and have not changed since. */
void ledger_find_stale(const struct ledger *ledger, struct forgotten *out);
/* Follows `catalog_forget`. The totals of the run stay, but for what those processes held. The
 * search for leaks starts from about `horizon_ns`. */
void ledger_forget(struct ledger *ledger, const struct forgotten *forgotten, uint64_t horizon_ns);

/* As blocks and bytes, with the error that sampling leaves. */
struct quantity activity_quantity(const struct sampling *sampling, enum activity activity,
                                  struct events events);
/* The slowdown as a fraction, or NAN. For a whole machine it is a fraction of one CPU. */
double ledger_overhead(const struct ledger *ledger, const struct tally *tally, enum period period);
/* False if the heap was off throughout. */
bool ledger_has_heap(const struct ledger *ledger);

/* The parts of RSS, in bytes. The heap and the mappings are address space, of which some may not be
 * resident, so `rest` is 0 when they come to more than the anonymous memory. */
struct rss_parts {
    uint64_t heap;
    uint64_t mappings;
    uint64_t files;
    uint64_t rest;
};

struct rss_parts tally_rss_parts(const struct tally *tally);

enum ranking {
    RANK_BY_CPU,
    RANK_BY_GROWTH
};

struct ranked {
    ARRAY(const struct tally *) list; /* holds until the next epoch */
};

/* The pids that have some CPU time, or that grew and still run; the highest first. */
void ledger_rank(const struct ledger *ledger, enum period period, enum ranking ranking,
                 struct ranked *out);

int64_t quantity_weigh(struct quantity amount, enum weight weight);
/* Whether some of the figures come from a mode that does not see every call. */
bool figures_are_estimates(const struct figures *figures);
/* Windows know no peak, no growth, and nothing of the calls between them. */
bool figures_have_windows(const struct figures *figures);
struct quantity tally_live(const struct tally *tally);
/* Of a period without windows. */
struct range tally_growth_range(const struct tally *tally, enum period period);

enum measure {
    MEASURE_LIVE,
    MEASURE_ALLOCATED,
    MEASURE_AT_PEAK,
    MEASURE_TEMPORARY,
    MEASURE_LEAKS, /* MEASURE_LIVE of the suspects */
    MEASURE_INTERVAL_GROWTH,
    MEASURE_INTERVAL_ALLOCATED,
    MEASURE_CPU,
    MEASURE_WALL,
    MEASURE_FAULTS,
    MEASURE_MAPPED,
    MEASURE_INTERVAL_CPU,
    MEASURE_INTERVAL_WALL,
    MEASURE_INTERVAL_FAULTS,
    MEASURE_INTERVAL_MAPPED, /* the growth */
    MEASURE_COUNT
};

/* What must have been recorded for a measure. It also sets the units. */
enum source {
    SOURCE_HEAP,     /* blocks and bytes */
    SOURCE_CPU,      /* samples and nanoseconds */
    SOURCE_WALL,     /* samples or waits, and nanoseconds */
    SOURCE_FAULTS,   /* faults and bytes */
    SOURCE_MAPPINGS, /* mappings and bytes */
    SOURCE_COUNT
};

struct source_definition {
    const char *what;
    const char *flag; /* that records it */
    const char *noun; /* for one of what it counts */
    bool is_time;
};

extern const struct source_definition sources[SOURCE_COUNT];

enum source measure_source(enum measure measure);
bool measure_is_of_interval(enum measure measure);
/* The heap is taken to be on: see `ledger_has_heap`. */
bool sampling_has(const struct sampling *sampling, enum source source);

struct view_definition {
    const char *name;
    const char *title;
    enum measure measure;
};

extern const struct view_definition views[VIEW_COUNT];

/* Whether it counts live blocks, which can be selected by their births. */
bool measure_has_ages(enum measure measure);

/* id, name in JSON, words for people */
#define LEAK_GROUNDS(X)                                                                  \
    X(GROUNDS_NONE, "none", "no suspect")                                                \
    X(GROUNDS_COUNTED, "counted", "never freed")                                         \
    X(GROUNDS_SWELLING, "swelling", "no more blocks, but ever larger ones")              \
    X(GROUNDS_SAMPLED, "sampled", "sampled blocks never freed")                          \
    X(GROUNDS_UNCHANGED, "unchanged", "contents unchanged, and memory grew")             \
    X(GROUNDS_LINKED, "linked", "contents unchanged but for a link, and memory grew")    \
    X(GROUNDS_LARGE, "large", "large blocks found where the heap grew, unchanged since") \
    X(GROUNDS_WEAK, "weak", "WEAK evidence: memory grew, but these blocks may be in use or reused")

enum grounds {
    LEAK_GROUNDS(AS_ENUM) GROUNDS_COUNT
};

extern const struct term grounds_terms[GROUNDS_COUNT];

struct suspicion {
    enum grounds grounds;
    double rate; /* actual bytes a second */
    struct range range;
    bool estimate;
    bool from_memory; /* the rate is its share of the growth of the process's memory */
    double oldest_seconds;
    double median_seconds;
};

/* What the search for leaks could see. */
struct leak_search {
    unsigned judged; /* processes */
    unsigned too_short;
    /* The smallest leak that would show in `seconds`. Each is 0 where its mode was not used. */
    double seconds;
    unsigned blocks;
    double bytes;
    bool windowed;
    double one_in;           /* allocations; 0 if the windows saw too few */
    bool large_blocks;       /* those of LARGE_BLOCK_BYTES or more would show however rare */
    double unexplained_rate; /* bytes a second of RSS that the traced heap did not gain */
};

struct profile_request {
    enum measure measure;
    enum weight weight;
    int32_t pid;          /* 0 for all that the ledger has */
    const regex_t *focus; /* or NULL */
    const char *thread;   /* an id or a name, or NULL for all */
    bool split_threads;
    const char *scope; /* as in a selection, like the next */
    const struct suppressions *suppressions;
};

struct profile_entry {
    const struct stack *stack; /* holds until the catalog grows */
    struct quantity amount;
    int64_t value; /* by the weight */
    bool estimate;
    bool off_cpu;               /* with SOURCE_WALL, where a stack can have an entry of each kind */
    struct suspicion suspicion; /* with MEASURE_LEAKS */
};

/* Stacks that read the same are merged. The heaviest, or the firmest and fastest leak, is first. */
struct profile {
    const struct catalog *catalog;
    enum weight weight;
    enum source source;
    bool split_threads; /* otherwise the thread of an entry's stack means nothing */
    struct quantity total;
    bool estimate;             /* some figure is one */
    struct leak_search search; /* with MEASURE_LEAKS */
    ARRAY(struct profile_entry) entries;
};

void profile_build(const struct ledger *ledger, const struct profile_request *request,
                   struct profile *out);
void profile_free(struct profile *profile);
double profile_share(const struct profile *profile, const struct profile_entry *entry);
/* How many entries a limit of `top` leaves; 0 is no limit. */
size_t profile_top(const struct profile *profile, unsigned top);

/* Compiles --focus. The caller ends it with regfree. */
int focus_compile(const char *pattern, regex_t *out, struct error *error);

#endif
