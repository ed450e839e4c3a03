/* Zones divide the memory of a process by what it is for. */
#pragma once

#include "model/scan.h"

enum zone_kind {
    ZONE_MAPPING, /* its owner is an index in the image's mappings */
    ZONE_YOUNG,   /* mapped since the first walk began, and so perhaps for blocks that it missed */
    ZONE_GLOBALS, /* and this one's in its files */
    /* A thread's stack or static TLS. The owner of these two is an index in the image's threads. */
    ZONE_THREAD,
    ZONE_UNSURE_STACK, /* below the stack pointer, where there may be live frames or other data */
    ZONE_LEFTOVERS,    /* below that of a thread whose registers are not all known */
    ZONE_DEAD_STACK,   /* below that of any other thread, or the stack of one that has exited */
    ZONE_EXITED,       /* the record of a thread that has exited, and any TLS that follows it */
    ZONE_JVM,          /* its owner is an enum memory_part */
    ZONE_HEAP,
    ZONE_UNREAD,
    ZONE_METADATA,
};

struct zone {
    uint64_t start;
    uint64_t end;
    enum zone_kind kind;
    uint32_t owner;
    bool is_shared;
};

struct zones {
    ARRAY(struct zone) list;
};

/* Joins it to the last one if it continues that. An empty one is left out. */
void zones_add(struct zones *zones, struct zone zone);
/* Sorts the layer, and gives its kinds and owners to the parts of `base` that it covers. `base` is
 * by rising address and without overlaps, and stays so. */
void zones_overlay(struct zones *base, struct zones *layer);

/* The zone that holds the address, or NULL. */
const struct zone *zones_find(const struct zones *zones, uint64_t address);
/* The part of RSS that its anonymous pages outside any block count in. */
enum memory_part zone_part(const struct zone *zone);

static inline bool zone_is_of_allocator(const struct zone *zone)
{
    return zone->kind == ZONE_HEAP || zone->kind == ZONE_UNREAD || zone->kind == ZONE_METADATA;
}

/* Whether a pointer there, outside any block, keeps a block alive. */
static inline bool zone_is_root(const struct zone *zone)
{
    return zone->kind != ZONE_HEAP && zone->kind != ZONE_METADATA && zone->kind != ZONE_DEAD_STACK;
}
