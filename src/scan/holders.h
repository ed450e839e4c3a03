/* Gives each reachable block one path from a root, on which lists and trees are single steps. */
#pragma once

#include "process/image.h"
#include "scan/graph.h"

/* A block goes to the first rank of root that reaches it, and there to the nearest root. */
enum root_rank {
    RANK_VARIABLE, /* of a Python program */
    RANK_GLOBAL,
    RANK_THREAD,
    RANK_RUNTIME, /* its globals often point just past a buffer, and so at the next block */
    RANK_MAPPING,
    RANK_UNSURE,
    RANK_LEFTOVER, /* what a call that has returned left on a stack */
};

/* Its number is its index, and 0 is none. */
struct step {
    uint16_t parent;
    uint16_t label;
    uint16_t links;         /* a bit for each word by which its blocks form chains */
    uint16_t sibling_links; /* and for each by which they point to blocks like their siblings */
    uint16_t chain_tries;
    uint8_t depth;
    uint8_t rank;
    bool is_root;  /* it stands for no blocks */
    bool is_mixed; /* blocks of other labels were folded into it */
};

#define RECENT_CHILDREN 1024

struct holders {
    struct graph *graph;
    struct process_image *image; /* may be NULL; a search ends early once that has ended */
    uint64_t followed;           /* counts the edges that have been */
    ARRAY(struct step) steps;
    struct table children;            /* by parent and label, the step that such a block gets */
    uint64_t recent[RECENT_CHILDREN]; /* some of those: the key above the step */
    struct table linked_siblings;     /* by parent and word, how many children have such a link */
    ARRAY(uint32_t) waiting;          /* held blocks whose edges have yet to be followed */
    ARRAY(uint32_t) postponed;        /* and those of which only the weak edges have */
    bool follows_weak_edges;
};

void holders_init(struct holders *holders, struct graph *graph);
void holders_free(struct holders *holders);
/* For each step, the first one whose path reads the same. The caller frees the array. */
uint16_t *holders_first_alike(const struct holders *holders);
/* `parent` is 0, or a root that this one is a part of. */
uint16_t holders_root(struct holders *holders, uint16_t parent, uint16_t label,
                      enum root_rank rank);
/* All that a root holds lies in the steps just below it, which spares steps for other roots. */
void holders_flatten(struct holders *holders, uint16_t root);

/* Notes that a root points to a block, before any block is held. */
void holders_offer(struct holders *holders, uint32_t block, uint16_t root);
/* Holds all that the offered roots of one rank reach. */
void holders_hold_offered(struct holders *holders, enum root_rank rank);
/* Until this call, weak edges hold nothing, so that they do not take blocks from true holders. */
void holders_follow_weak_edges(struct holders *holders);
/* Later: holds a block below a step, unless it is held, and all that it leads to. */
void holders_hold(struct holders *holders, uint32_t block, uint16_t step);
/* The step below `parent` for a block with that label and with pointers. */
uint16_t holders_step_for(struct holders *holders, uint16_t parent, uint16_t label);
/* The step below `parent` for a block that is not in the graph: its own only if it is an array. */
uint16_t holders_step_of_young(struct holders *holders, uint16_t parent, uint64_t size,
                               size_t pointers);
