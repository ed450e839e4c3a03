/* Attaches the probes of triggers and mallctl. */
#pragma once

#include "trace/processes/process_table.h"

/* Whether the program that serves them is needed. */
bool trigger_probes_are_wanted(const struct capture_options *options);
void trigger_probes_fill_settings(const struct cut_options *cuts, struct settings *settings);
void trigger_files_open(struct process_table *processes);
void trigger_files_close(struct process_table *processes);
/* At the end, says which triggers never acted. */
void trigger_probes_tell_unused(const struct process_table *processes);

/* Finds and attaches a named process's triggers. `modules` are in their search order. */
int trigger_probes_prepare(struct traced_process *process, const struct module_list *modules,
                           struct error *error);
void trigger_probes_inherit(struct traced_process *child, const struct traced_process *parent);
/* Looks for more in the files that the process has come to map. */
void trigger_probes_follow_mappings(struct traced_process *process);
/* Takes the probes on mallctl out, or puts them back. */
void trigger_probes_watch_mallctl(struct traced_process *process, bool watch);
void trigger_probes_move(struct traced_process *process);
/* Puts them back after an obstacle, if that has gone. */
void trigger_probes_restore(struct traced_process *process);
void trigger_probes_detach(struct traced_process *process);
/* The name behind a MIB, which the caller frees. */
char *trigger_probes_name_mib(const struct traced_process *process, const struct mark_event *event);
/* After an exec, says which are in no file of the new program. */
void trigger_probes_tell_left_behind(const struct traced_process *process);
