/* The small Python objects whose births the watchpoints have seen, from then on, and the kinds of
 * block that the watchpoints should be put on. */
#pragma once

#include "runtime/memory.h"
#include "trace/estimate/growing_kinds.h"

struct watched_object {
    uint64_t address; /* of its block */
    uint64_t print;   /* a hash of its contents when the watchpoint left it */
    uint64_t born_ns;
    uint32_t stack;
    uint32_t kind; /* the key of that in which a whole scan has found it unchanged, or 0 */
    uint16_t size;
    uint8_t layout; /* enum object_layout */
    bool has_changed;
};

struct watched_list {
    ARRAY(struct watched_object) list;
};

/* Of one program, on the thread that scans. Leave it zero at first. */
struct watched_objects {
    struct watched_list kept;
    uint64_t fewest[POOLED_CLASSES]; /* of each class's blocks in any scan, plus one */
    uint64_t gains[POOLED_CLASSES];  /* since then, as of the latest */
    uint64_t first_ns;
    unsigned scans;
    bool has_whole_aims; /* the latest whole scan gave some */
    uint64_t random;
};

/* Where the watchpoints should go. */
struct watch_aims {
    struct pool_roots roots;
    float weights[POOLED_CLASSES][LAYOUT_COUNT];
    float rates[POOLED_CLASSES]; /* in bytes a second */
    bool is_wanted;
};

/* 0 if it cannot be read. It leaves out what changes while an object is only used. */
uint64_t watched_object_print(const struct runtime_memory *memory,
                              const struct watched_object *object);
/* Takes over the objects, and leaves the list empty. */
void watched_objects_add(struct watched_objects *objects, struct watched_list *more);
/* Reads the objects, and adds those that were born before that time to a scan's traced blocks. */
void watched_objects_offer(struct watched_objects *objects, const struct runtime_memory *memory,
                           enum scan_depth depth, uint64_t before_ns, struct traced_blocks *out);
/* Drops those that the scan has shown to be gone. `growing` has taken that scan. Returns whether it
 * has set the aims, which a census leaves to whole scans. */
bool watched_objects_update(struct watched_objects *objects, const struct traced_blocks *scanned,
                            const struct growing_kinds *growing, enum scan_depth depth,
                            uint64_t time_ns, struct watch_aims *aims);
void watched_objects_free(struct watched_objects *objects);
