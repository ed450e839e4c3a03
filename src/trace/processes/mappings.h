/* Keeps our picture of each process's code up to date, and the kernel's. */
#pragma once

#include "trace/processes/process_table.h"

void mappings_open(struct process_table *processes);
void mappings_close(struct process_table *processes);
/* Loads unwind tables ahead of their use, and reorders the list. */
void mappings_preload(struct process_table *processes, struct module_list *modules);
void mappings_read_log(struct process_table *processes);
/* The same, unless that was done after `time`. */
void mappings_read_log_up_to(struct process_table *processes, uint64_t time);
/* After a drain, frees the mappings and modules that no event can refer to any more. */
void mappings_forget_old(struct process_table *processes, uint64_t previous_cut);

void mappings_free(struct traced_process *process);
/* Gives a new child its parent's mappings, and those that it has made since. */
void mappings_inherit(struct traced_process *child, const struct traced_process *parent,
                      uint64_t time);
/* Logs the mappings of a launched command, from before its exec. */
void mappings_log_command(struct traced_process *process);
/* Says whether an attached process needs the log, or can do with /proc/PID/maps. */
void mappings_keep_log(struct traced_process *process, bool keep);
/* Reads /proc/PID/maps unless that has lately cost too much. Returns whether it did. */
bool mappings_reread(struct traced_process *process);
/* Asks for a reading now and then, for the changes that nothing reports. */
void mappings_refresh(struct traced_process *process);
/* Gives the kernel what has changed. Returns whether anything had. */
bool mappings_publish(struct traced_process *process);
