/* What some of a process's scans found, so that the change between them can be measured. The scans
 * are thinned out evenly, so a history has one size however long the run is. */
#pragma once

#include "model/catalog.h"

#define MOST_SCAN_READINGS 24
/* Stands for the holder of lost blocks. */
#define ROOT_LOST 0

/* Blocks are of one kind if they have the same label, and the same holder or none. */
struct scanned_kind {
    uint64_t root; /* this and the next three only tell what is equal */
    uint64_t label;
    uint64_t parent; /* the path to the blocks that point to these; 0 if a root does, or none */
    uint64_t key;
    uint32_t holder;   /* a stack's id, or 0 */
    uint32_t nameless; /* that of the blocks whose stack is not known, or 0 */
    struct block_total total;
    uint64_t resident;
    uint64_t certain; /* the bytes that are certainly lost */
};

/* The witnesses of one stack in one kind of blocks, or in one other part of RSS. */
struct scanned_witness {
    uint64_t key;   /* equal in every scan */
    uint64_t place; /* the kind's key, or the enum memory_part */
    enum witness_kind kind;
    uint32_t origin;
    uint64_t count;
    uint64_t bytes;
};

struct scan_reading {
    double seconds; /* since the recording's start */
    struct scan_summary summary;
    ARRAY(struct scanned_kind) kinds;        /* in the order of their roots */
    ARRAY(struct scanned_witness) witnesses; /* in the order of their places */
};

struct scan_history {
    ARRAY(struct scan_reading) readings; /* oldest first; each has at least a census */
    /* The first reading stays when its time is forgotten, since gains are counted from it. */
    bool first_is_forgotten;
    double unscanned_seconds; /* of the traced time, before the first */
};

struct witness_run {
    const struct scanned_witness *items;
    size_t count;
};

struct witness_run witnesses_at(const struct scan_reading *reading, uint64_t place);

/* The mean. */
static inline uint64_t kind_block_size(const struct scanned_kind *kind)
{
    return kind->total.blocks ? kind->total.bytes / kind->total.blocks : 0;
}

/* `start_ns` is when the traced time began. A scan that the history has changes nothing. */
void scan_history_add(struct scan_history *history, const struct catalog *catalog,
                      const struct scan *scan, uint64_t start_ns);
/* Drops the readings from before `ns`, but for the first and the last. */
void scan_history_forget(struct scan_history *history, uint64_t ns);
/* Leaves it empty. */
void scan_history_clear(struct scan_history *history);
