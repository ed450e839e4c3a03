/* The order in which a process's dynamic loader looks for a symbol. */
#pragma once

#include "process/process_code.h"

/* The readable modules in the order that the dynamic loader searches them, not held. */
void process_code_search_order(const struct process_code *code, struct module_list *out);
