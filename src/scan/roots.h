/* Names the roots, which are the places outside the heap that hold pointers. */
#pragma once

#include "scan/holders.h"
#include "scan/names.h"
#include "scan/zones.h"

/* Set the first three, and leave the rest zero. */
struct roots {
    struct holders *holders;
    struct process_image *image;
    struct scan_names *names;

    /* The latest answer, and the addresses for which it holds. */
    uint16_t step;
    uint64_t start;
    uint64_t end;
    bool is_unnamed;
    uint64_t unnamed_end;   /* of the gap between symbols that it lies in */
    unsigned unnamed_count; /* of the roots in that gap */
};

/* The root of a pointer that lies at `address`, in a zone for which `zone_is_root` holds. */
uint16_t roots_at(struct roots *roots, const struct zone *zone, uint64_t address);
uint16_t roots_of_thread(struct roots *roots, const struct image_thread *thread);
/* One that is no place in memory. */
uint16_t roots_called(struct roots *roots, const char *name, enum root_rank rank);
/* Stands for the unknown holder of blocks that are alive. */
uint16_t roots_of_moved(struct roots *roots);
