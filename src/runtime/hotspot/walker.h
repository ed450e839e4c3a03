/* The kernel's code for HotSpot's frames, as host code. */
#pragma once

#include "runtime/memory.h"

struct hotspot_walker {
    const struct runtime_memory *memory; /* the JVM's, as it is now */
    const struct runtime_memory *stack;  /* as it was; only steps need it, as the next */
    struct walk *walk;
    struct hotspot_walk state;
};

/* As `hotspot_step`. */
bool hotspot_walker_step(struct hotspot_walker *walker);

/* These two leave the structure's fields in the state's `header`. */
bool hotspot_walker_find_blob(struct hotspot_walker *walker, uint64_t address);
/* Gives the address of its `ConstMethod`, or 0. `class` is its word with TAG_JAVA_CLASS, or 0 for
 * one of the archive. */
uint64_t hotspot_walker_read_method(struct hotspot_walker *walker, uint64_t method,
                                    uint64_t *class);
/* Of the blob that was found; 0 for a stub. */
uint32_t hotspot_walker_compile_id(const struct hotspot_walker *walker);
/* An aligned field of `header`. Only one of 4 bytes is signed. */
uint64_t hotspot_walker_field(const struct hotspot_walker *walker, uint16_t offset, size_t size);
