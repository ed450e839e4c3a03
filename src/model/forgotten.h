/* Takes out of a catalog what --keep no longer needs. */
#pragma once

#include "model/catalog.h"

struct scan_key {
    uint32_t epoch;
    uint32_t process;
};

/* What is to leave a catalog, and then what left it. */
struct forgotten {
    uint32_t horizon; /* modules that were retired up to this epoch go, if nothing uses them */
    struct id_list processes;
    struct id_list stacks;             /* all those of `processes` among them */
    ARRAY(struct scan_key) last_scans; /* from up to the horizon, which stay all the same */

    struct id_list locations;
    struct id_list names;
    struct id_list modules;
    struct id_list new_indexes; /* by a stack's old index; STACK_GONE for those that left */
};

#define STACK_GONE UINT32_MAX

/* Takes out the processes and stacks, and all that only they used. Stacks keep their order. */
void catalog_forget(struct catalog *catalog, struct forgotten *forgotten);
void forgotten_free(struct forgotten *forgotten);
