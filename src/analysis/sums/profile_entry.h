/* One stack of a profile, with its figures. */
#pragma once

#include "model/diagnosis.h"
#include "model/quantity.h"

/* Stacks with the same innermost calls that show a leak only together. */
struct leak_group {
    uint32_t number; /* from 1 in each profile; 0 for a stack that is a suspect by itself */
    uint32_t stacks;
    uint32_t shared_calls;
    double rate;
    struct range range;
};

struct suspicion {
    enum evidence evidence;
    enum cause cause; /* lost, retained or mappings; CAUSE_UNKNOWN if no scan says which */
    enum confidence confidence;
    const struct stack *holder; /* the path to most of its retained blocks, or NULL */
    uint32_t site; /* the index of the call to name it by, past the wrappers that others share */
    bool has_other_sizes; /* with EVIDENCE_NO_STACK: than its label says */
    uint64_t block_size;  /* likewise: the size that it says */
    bool is_slowing;
    bool was_freed; /* as its process exited; `amount` is what it held before */
    double rate;    /* actual bytes a second */
    struct range range;
    bool estimate;
    bool from_memory; /* the rate is its share of the growth of the process's memory */
    double oldest_seconds;
    double median_seconds;
    bool ages_cut; /* some blocks are from before the time that is kept, and count as no older */
    uint64_t since_ns;       /* about when it began, if that was late in the selection; or 0 */
    struct leak_group group; /* whose evidence and ages are the stack's too */
};

/* What a view of a scan knows of some blocks beside their amount. */
struct scanned_blocks {
    struct block_total certain; /* with VIEW_LOST: the part that no doubt applies to */
    uint64_t resident;          /* the part of their bytes that is in RSS or swap */
    bool is_inferred; /* their stack is that of traced blocks like them; for a total, of some */
};

static inline void scanned_blocks_add(struct scanned_blocks *sum, struct scanned_blocks term)
{
    sum->certain.blocks += term.certain.blocks;
    sum->certain.bytes += term.certain.bytes;
    sum->resident += term.resident;
    sum->is_inferred |= term.is_inferred;
}

struct profile_entry {
    const struct stack *stack; /* holds until the catalog grows; see `is_part` */
    struct quantity amount;
    struct quantity freed_later; /* the part of `amount`, if the profile `has_freed_later` */
    int64_t value;               /* by the weight */
    bool estimate;
    bool off_cpu;               /* with VIEW_WALL, where a stack can have an entry of each kind */
    struct suspicion suspicion; /* with VIEW_LEAKS */
    struct scanned_blocks scanned; /* with a view of a scan */
};
