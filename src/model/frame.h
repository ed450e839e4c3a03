/* One frame of a stack, before it has a name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kind says what a frame's address means, and so where its name comes from. */
enum frame_kind {
    FRAME_NATIVE, /* a link-time address in a module */
    FRAME_KERNEL, /* a run-time address, in the module called KERNEL_MODULE_PATH */
    FRAME_JIT,    /* a run-time address outside any file, with module 0 */
    /* These have no address and no module. Recordings store their numbers. */
    FRAME_LABEL,  /* no code but a scan's name for a type, size or holder */
    FRAME_GAP,    /* stands for frames that are missing */
    FRAME_PYTHON, /* a line of source, as the next */
    FRAME_JAVA,
};

static inline bool frame_is_machine_code(enum frame_kind kind)
{
    return kind < FRAME_LABEL;
}

#define KERNEL_MODULE_PATH "[kernel]"

struct frame {
    /* Inside the instruction: for a caller, its return address minus 1. For what is no machine
     * code, the key of a `place_definition`. */
    uint64_t address;
    uint32_t module;
    enum frame_kind kind;
};
