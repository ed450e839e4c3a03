/* The last question of a diagnosis: whose the growth is. Each place's growth is shared out among
 * the stacks of its witnesses. */
#pragma once

#include "analysis/leaks/scanned/growth.h"

/* One stack's part of the growth. Its cause, holder and trend are those of its largest place. */
struct stack_growth {
    uint32_t stack; /* its id; with EVIDENCE_NO_STACK it has only the blocks' label */
    enum evidence evidence;
    enum cause cause;
    bool is_certain;      /* that its blocks are lost */
    bool was_freed;       /* as the process exited */
    bool has_other_sizes; /* than its label says */
    uint32_t holder;      /* a stack's id, or 0 */
    uint64_t block_size;  /* the mean */
    struct trend trend;
    double rate;
    struct range rates;
    struct quantity gain; /* since the traced time began; its `samples` are the witnesses */
};

struct attribution {
    ARRAY(struct stack_growth) stacks;
    double by_cause[CAUSE_COUNT]; /* bytes a second, with a stack or not */
    double by_part[MEMORY_PART_COUNT];
    double minor_rate; /* of growth that is explained, and is no cause */
};

void attribution_make(const struct scanned_growth *growth, struct attribution *out);
void attribution_free(struct attribution *attribution);
/* The rate that a stack's is a share of. A leak counts however small it is, so lost blocks are
 * compared only with each other. */
double attribution_whole(const struct attribution *attribution, bool is_lost);

/* A stack's share of the kinds in which the last scan found blocks that it allocated. */
struct stack_blocks {
    double bytes;
    double gain; /* of those, since the first scan */
    double lost;
    double growing;  /* in kinds whose growth has been shared out */
    uint32_t holder; /* of some of them */
};

/* Maps the ids of such stacks to their struct stack_blocks. The caller frees the table. */
struct table attribution_blocks(const struct scanned_growth *growth);
