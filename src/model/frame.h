/* One frame of a stack, before it has a name. */
#pragma once

#include <stdint.h>

/* The kind says what a frame's address means, and so where its name comes from. */
enum frame_kind {
    FRAME_NATIVE,      /* a link-time address in a module */
    FRAME_KERNEL,      /* a run-time address, in the module called KERNEL_MODULE_PATH */
    FRAME_JIT,         /* a run-time address outside any file, with module 0 */
    FRAME_INTERPRETED, /* a place in a program that an interpreter runs */
    FRAME_LABEL,       /* no code but a scan's name for a type, size or holder; it has no address */
};

#define KERNEL_MODULE_PATH "[kernel]"

struct frame {
    uint64_t address; /* inside the instruction: for a caller, its return address minus 1 */
    uint32_t module;
    enum frame_kind kind;
};
