/* All the probes of one process. They follow it as it maps files, execs and loses threads. */
#pragma once

#include "trace/processes/process_table.h"

/* Takes all its probes out. */
void attachment_detach(struct traced_process *process);
/* Follows new mappings and does what is due. Returns when it wants to run again, or UINT64_MAX. */
uint64_t attachment_tick(struct traced_process *process);
/* Moves the probes to the process's new attached thread. */
void attachment_move(struct traced_process *process, bool had_multi_links);
/* After an exec, starts the time that the new program has to map an allocator. */
void attachment_expect_allocator(struct traced_process *process);
/* Ends that time, at the latest when the process has exited. */
void attachment_note_exit(struct traced_process *process);
