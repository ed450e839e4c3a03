/* Says during a trace which files leave important frames without names, and what would name them.
 */
#pragma once

#include "analysis/report_input.h"

struct debug_search;

struct missing_names {
    const struct debug_search *search; /* or NULL */
    bool only_suspects;                /* no other stacks are printed */
    struct id_list told;               /* modules; 0 stands for code outside any file */
};

/* Tells of each file once, and of a few files at most. It builds profiles, so call it seldom. */
void missing_names_tell(struct missing_names *names, const struct interval_row *row);
void missing_names_free(struct missing_names *names);
