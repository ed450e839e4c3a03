/* Reads all the memory that a process may have written, a piece at a time. */
#pragma once

#include "process/image.h"
#include "scan/pointers.h"
#include "scan/zones.h"

struct piece {
    uint64_t address; /* on a page's start */
    size_t size;
    const uint64_t *words;
    const struct pointers *pointers;
};

struct sweep {
    struct process_image *image;
    const struct zones *zones;
    const struct block_list *targets; /* the pointers to these are found */
    bool keeps_strays;                /* see struct pointers */
    void (*visit)(struct sweep *sweep, const struct piece *piece);
    void *context;

    /* What could not be read, in all runs so far. */
    uint64_t swapped_bytes;
    uint64_t shared_bytes;  /* writable and shared, but not in the process's page tables */
    uint64_t refused_bytes; /* resident, but the kernel does not give them out */

    struct sweep_buffers *buffers;
    size_t zone; /* where `sweep_zone_at` last looked */
};

/* Visits the pieces between two addresses, in rising order. */
void sweep_run(struct sweep *sweep, uint64_t start, uint64_t end);
/* For an address in the piece that is being visited. NULL if it is in no zone. */
const struct zone *sweep_zone_at(struct sweep *sweep, uint64_t address);
void sweep_free(struct sweep *sweep);
