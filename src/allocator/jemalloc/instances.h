/* Finds each copy of jemalloc in a process by the structure of its global variables, so that no
 * symbol is needed. A process has several if its libraries bring their own. */
#pragma once

#include "allocator/jemalloc/base_blocks.h"
#include "allocator/jemalloc/thread_caches.h"

struct jemalloc_instance {
    uint64_t base_variable; /* one that points to `base` */
    uint64_t base;          /* arena 0's `base_t` */
    uint64_t data_start;    /* of the data that is searched for its other variables */
    uint64_t data_end;

    /* These are set by the first `instance_read_threads` that succeeds. */
    const struct jemalloc_layout *layout;
    uint64_t ring_variable; /* one that points to a thread's state */
    uint64_t rtree_root;
};

struct jemalloc_instances {
    ARRAY(struct jemalloc_instance) list;
    uint64_t files_hash; /* of the places of the files that were searched */
};

/* Searches the loaded files, unless they and the instances are as at the last call. */
void instances_update(struct jemalloc_instances *instances, struct process_image *image);

/* Gives the states of the threads, and returns whether those are all. `blocks` must hold the base
 * blocks of arena 0. */
bool instance_read_threads(struct jemalloc_instance *instance, struct process_image *image,
                           const struct base_blocks *blocks, struct thread_states *out);
/* Adds the caches that belong to no thread. */
void instance_read_explicit_caches(const struct jemalloc_instance *instance,
                                   struct process_image *image, const struct base_blocks *blocks,
                                   struct cache_contents *contents);
