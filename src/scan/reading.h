/* What the passes of one whole scan share. */
#pragma once

#include "scan/layout.h"
#include "scan/python_contents.h"
#include "scan/roots.h"
#include "scan/young.h"

struct heap_reading {
    struct process_image *image;
    struct walks *walks;
    struct python python; /* its version is 0 if the process has none that we know */
    struct scan_layout layout;
    struct register_search registers;
    struct graph graph;
    struct holders holders;
    struct roots roots;
    struct young_blocks young;
    struct python_contents_index contents;

    /* What may hide a pointer. */
    uint64_t swapped_bytes;
    uint64_t shared_bytes;
    uint64_t refused_bytes;
    bool has_kernel_queues; /* such as io_uring's */
    uint64_t hidden_registers;
    uint64_t moving_pointers; /* how many may have been missed in every pass */
};
