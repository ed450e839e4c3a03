/* Frees the texts of a catalog's entries. */
#pragma once

#include "model/catalog.h"

void process_definition_free(struct process_definition *process);
void module_definition_free(struct catalog_module *module);
