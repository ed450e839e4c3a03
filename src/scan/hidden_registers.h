/* How many of a thread's registers may hold a pointer that is nowhere in memory.
 *
 * /proc gives a waiting thread's stack pointer and the arguments of its system call, but not the
 * registers that calls preserve. A function saves such a register before it uses it. So if the
 * innermost frame that saved one is the C library's, the program's own value is on the stack. */
#pragma once

#include "process/image.h"

/* Leave it zero at first. It holds modules, so it is freed before they are. */
struct register_search {
    struct table readers; /* by module */
    struct table known;   /* by thread, for as long as it waits at the same place */
};

struct thread_registers {
    unsigned hidden;
    uint64_t outermost; /* the address of the outermost frame, or 0 if that was not reached */
};

struct thread_registers hidden_registers_of(struct register_search *search,
                                            struct process_image *image,
                                            const struct image_thread *thread);
/* Leaves it ready for use. */
void register_search_free(struct register_search *search);
