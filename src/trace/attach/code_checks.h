/* Compares the code around probe sites with the file. The kernel runs the file's instruction for a
 * breakpoint, and reports success also where it has set none. */
#pragma once

#include "trace/processes/process_table.h"

/* Why these sites cannot be probed or, if they are meant to be by now, why they are not. */
enum obstacle code_find_obstacle(const struct traced_process *process,
                                 const struct site_list *sites, bool is_probed,
                                 bool has_copied_code);
/* Whether the code of a hot site has a breakpoint, whoever put it there. */
bool code_has_hot_breakpoint(const struct traced_process *process);
bool code_is_translated(const struct traced_process *process);
/* Names heap sites at which BPF looks for the breakpoint when the process exits. */
void code_choose_checked_sites(const struct traced_process *process);
/* Whether it found one of them without. */
bool code_has_lost_checked_site(const struct traced_process *process);
