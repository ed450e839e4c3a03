/* The jobs that read the kernel's whole block table. They handle events meanwhile. */
#pragma once

#include "trace/events/events.h"

/* Gives the epoch that is being drained its live heap. control.scanning is on since before its
 * cut. */
int blocks_rebase(struct event_reader *events, struct epoch *epoch);
/* Removes the blocks of the programs that have been forgotten. It also turns those of `program`,
 * unless that is 0, into survivors, since their frees are not seen any more. */
int blocks_remove(struct event_reader *events, uint32_t program);
