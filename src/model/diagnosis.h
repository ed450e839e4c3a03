/* The answer to "why does memory grow?", which every format gives in the same words. */
#pragma once

#include "model/catalog.h"

/* What memory grows by, mostly. */
enum cause {
    CAUSE_UNKNOWN, /* the run was too short to tell, or saw too little */
    CAUSE_NONE,
    CAUSE_LOST,
    CAUSE_RETAINED,
    CAUSE_FRAGMENTATION,
    CAUSE_MAPPINGS,
    CAUSE_UNEXPLAINED,
    CAUSE_COUNT
};

enum confidence {
    CONFIDENCE_POSSIBLE,
    CONFIDENCE_LIKELY,
    CONFIDENCE_CERTAIN,
    CONFIDENCE_COUNT
};

/* CAUSE_UNKNOWN has no name. */
extern const struct term cause_terms[CAUSE_COUNT];
extern const char *const confidence_names[CONFIDENCE_COUNT];

struct diagnosis {
    enum cause cause;
    enum confidence confidence;
    int32_t pid;           /* the process that it is about, which grows fastest; or 0 */
    double growth;         /* bytes a second */
    char *summary;         /* whole sentences on one line, safe to print */
    char *next;            /* a command, or NULL; `summary` says what it is for */
    const char *next_view; /* that this command reports, or NULL */
    size_t finding_length; /* of `summary`, without the sentence on `next` */
};

/* For a reader who has just run that command. */
void diagnosis_drop_next(struct diagnosis *diagnosis);
void diagnosis_clear(struct diagnosis *diagnosis);
