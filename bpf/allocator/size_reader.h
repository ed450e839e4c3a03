/* What the readers of usable sizes have in common. Each reader is given a call that has just
 * returned, and gives 0 if the allocator's memory is not as its rule expects. */
#pragma once

#include "bpf/thread.h"

/* The process's sizes are then no longer called exact. */
__noinline int note_guessed_size(void)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);

    if (process)
        control.guessed_size_in[slot % MAX_PROCESSES] = process->id;
    return 0;
}
