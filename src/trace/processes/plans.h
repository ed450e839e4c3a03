/* Which allocators each process uses, and the plans for their probes. */
#pragma once

#include "trace/processes/process_table.h"

void plans_inherit(struct traced_process *child, const struct traced_process *parent);
void plans_clear(struct traced_process *process);

/* Whether every process is planned for as soon as its files are known. */
bool plans_are_needed(const struct capture_options *options);
/* Adds plans for the allocators among `modules` that the process has no plan for. */
int plans_add(struct traced_process *process, const struct module_list *modules,
              struct error *error);
/* The same for the files that it maps. */
int plans_add_mapped(struct traced_process *process, struct error *error);
/* Likewise, but copies those of a process with the same files if there is one. */
void plans_add_shared(struct traced_process *process);
/* A hash of the mapped files that hold an allocator and have no plan, or 0. */
uint64_t plans_missing_files(const struct traced_process *process);

bool plans_cover(const struct traced_process *process, const struct object *object);
/* Whether the allocator in this file is the one that serves malloc. */
bool plans_serve_malloc(const struct traced_process *process, const struct object *object);
/* The rule that all its blocks follow, or SIZE_REQUESTED. */
enum size_rule plans_size_rule(const struct traced_process *process);
/* The allocators' names, which the caller frees. */
char *plans_describe(const struct traced_process *process);
