/* Frees the texts of a catalog's entries. */
#ifndef MEMTRACE_PROFILE_DEFINITIONS_H
#define MEMTRACE_PROFILE_DEFINITIONS_H

#include "catalog.h"

void process_definition_free(struct process_definition *process);
void module_definition_free(struct module *module);

#endif
