/* Profiles: stacks with values, out of an aggregator. */
#pragma once

#include "analysis/profile/coverage.h"
#include "model/selection.h"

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

/* Stacks with the same innermost calls that show a leak only together. */
struct leak_group {
    uint32_t number; /* from 1 in each profile; 0 for a stack that is a suspect by itself */
    uint32_t stacks;
    uint32_t shared_calls;
    double rate;
    struct range range;
};

struct suspicion {
    enum grounds grounds;
    double rate; /* actual bytes a second */
    struct range range;
    bool estimate;
    bool from_memory; /* the rate is its share of the growth of the process's memory */
    double oldest_seconds;
    double median_seconds;
    bool ages_cut; /* some blocks are from before the time that is kept, and count as no older */
    uint64_t since_ns;       /* about when it began, if that was late in the selection; or 0 */
    struct leak_group group; /* whose grounds and ages are the stack's too */
};

/* What the search for leaks could see. */
struct leak_search {
    unsigned judged; /* processes */
    unsigned too_short;
    bool stopped; /* some of those were paused for a time */
    /* The smallest leak that would show in `seconds`. Each is 0 where its mode was not used. */
    double seconds;
    unsigned blocks;
    double bytes;
    bool windowed;
    double one_in;            /* allocations; 0 if the windows saw too few */
    bool large_blocks;        /* those of LARGE_BLOCK_BYTES or more would show however rare */
    double unexplained_rate;  /* bytes a second of RSS that the traced heap did not gain */
    double unattributed_rate; /* those that it did gain, but no suspect */
};

struct profile_request {
    enum view view;
    bool of_interval; /* the latest, in place of the selected epochs; see `interval_title` */
    enum weight weight;
    int32_t pid;          /* 0 for all that the aggregator has */
    const regex_t *focus; /* or NULL */
    const char *thread;   /* an id or a name, or NULL for all */
    bool split_threads;
    bool split_addresses; /* stacks that read the same are not merged */
    const char *scope;    /* as in a selection, like the next */
    const struct suppressions *suppressions;
};

/* Whether it asks for the change of a view that has ages. */
static inline bool request_is_growth(const struct profile_request *request)
{
    return request->of_interval && views[request->view].has_ages;
}

/* Tells which stacks a request keeps. It judges each name once, however many stacks hold it. The
 * catalog must not change meanwhile. */
struct stack_filter {
    const struct catalog *catalog;
    const struct profile_request *request;
    int32_t thread;        /* the requested one, if it was given as a number */
    signed char *verdicts; /* of the focus, by name: 1 matches, -1 does not, 0 not tried */
    struct calls calls;
    struct suppressor *suppressor;
};

void stack_filter_init(struct stack_filter *stack_filter, const struct catalog *catalog,
                       const struct profile_request *request);
void stack_filter_free(struct stack_filter *stack_filter);
/* By its pid, thread and scope alone. */
bool stack_filter_admits(const struct stack_filter *stack_filter, const struct stack *stack);
bool stack_filter_focuses(struct stack_filter *stack_filter, const struct stack *stack);
/* Only views of the heap suppress anything. */
bool stack_filter_suppresses(struct stack_filter *stack_filter, const struct stack *stack);

struct profile_entry {
    const struct stack *stack; /* holds until the catalog grows; see `is_part` */
    struct quantity amount;
    struct quantity freed_later; /* the part of `amount`, if the profile `has_freed_later` */
    int64_t value;               /* by the weight */
    bool estimate;
    bool off_cpu;               /* with VIEW_WALL, where a stack can have an entry of each kind */
    struct suspicion suspicion; /* with VIEW_LEAKS */
};

/* Stacks that read the same are merged. The heaviest, or the firmest and fastest leak, is first. */
struct profile {
    const struct catalog *catalog;
    struct profile_request request; /* that it was built for */
    enum weight weight;
    enum metric metric;
    bool split_threads; /* otherwise the thread of an entry's stack means nothing */
    struct quantity total;
    bool estimate;             /* some figure is one */
    bool incomplete;           /* see `aggregator_is_incomplete` */
    struct leak_search search; /* with VIEW_LEAKS */
    bool has_freed_later;      /* it is of VIEW_LIVE with a scope */
    struct quantity freed_later;
    struct quantity suppressed; /* left out of `total` and `entries`; only the heap ever is */
    size_t suppressed_stacks;
    ARRAY(struct profile_entry) entries;
    struct stack *parts; /* what the entries of VIEW_CHURN point to */
};

int64_t quantity_weigh(struct quantity amount, enum weight weight);

void profile_build(const struct aggregator *aggregator, const struct profile_request *request,
                   struct profile *out);
void profile_free(struct profile *profile);
double profile_share(const struct profile *profile, const struct profile_entry *entry);
/* Whether it is of VIEW_LEAKS, and some process was traced too briefly to have suspects. */
bool profile_lacks_verdict(const struct profile *profile);
/* How many entries a limit of `top` leaves; 0 is no limit. */
size_t profile_top(const struct profile *profile, unsigned top);
/* Sums the suspect at `first` with the rest of its group, which follow it. The sum has its stack.
 * Returns how many went into it. */
size_t profile_join_suspects(const struct profile *profile, size_t first,
                             struct profile_entry *out);

/* Replaces `out` with the outermost calls that all the stacks of these profiles share, leaf first.
 * Each stack is left at least one call of its own. */
void profiles_shared_calls(const struct profile *profiles, size_t count, struct calls *out);
