/* The suspects of one process by their sites, as a statement names them. */
#pragma once

#include "analysis/leaks/sites.h"

/* The suspects with one site and one cause. */
struct culprit {
    const struct profile_entry *lead; /* the fastest of them */
    double rate;
};

struct culprits {
    ARRAY(struct culprit) list; /* the fastest first; weak suspects are left out */
};

/* The caller frees the list, and the texts below. */
struct culprits culprits_of(const struct catalog *catalog, struct entry_run suspects,
                            uint32_t process);
bool culprit_is_of_mappings(const struct catalog *catalog, const struct profile_entry *lead);
/* "blocks from parse_request (server.c:34)", "blocks of 64 B", "memory that grow (pool.c:9) maps"
 */
char *culprit_text(const struct catalog *catalog, const struct profile_entry *lead);
/* For a culprit in a library without source lines: the first of its callers that has one, or NULL.
 */
char *culprit_caller(const struct catalog *catalog, const struct profile_entry *lead);
/* "`sessions`", "[thread worker]"; or NULL if that is not known. */
char *culprit_holder(const struct catalog *catalog, const struct profile_entry *lead);
