/* Sorts a replay's epochs into stretches of time, from which the page adds up any run of them. */
#pragma once

#include "analysis/replay.h"
#include "report/html/births.h"
#include "report/html/rows.h"

struct chronicle {
    struct replay *replay;
    uint64_t lost; /* the sum of all losses so far */
    struct rows rows;
    struct annals steps;  /* stacks and totals: what can be selected */
    struct annals points; /* totals alone, and so finer: what the timeline draws */
    struct table left;    /* pid to the bytes, a double, that it held as it ended; 0 has all */

    /* Private to counts.c. */
    struct profile_request request;
    struct stack_filter stack_filter;
    uint32_t *stack_rows;           /* by a stack's index; 0 until it is looked up */
    struct table pair_rows;         /* likewise, for the ids of two stacks */
    ARRAY(struct holding) holdings; /* by row */
    struct id_list moved;           /* the rows whose heap changed in the open step */
    struct table owners;            /* process id to struct owner */
    struct id_list present;         /* the processes of the open step */
};

/* Runs the replay, for all its views. The caller frees the chronicle whatever the result. */
int chronicle_run(struct chronicle *chronicle, struct replay *replay, struct error *error);
void chronicle_free(struct chronicle *chronicle);

/* The part that follows stacks, in counts.c. */
void chronicle_init_counts(struct chronicle *chronicle);
void chronicle_add_counts(struct chronicle *chronicle, const struct process_epoch *part,
                          uint32_t epoch);
/* Follows the epoch's counts. No later cohort has blocks from before it. */
void chronicle_note_reset(struct chronicle *chronicle, uint32_t process, uint32_t epoch);
void chronicle_close_step(struct chronicle *chronicle);
void chronicle_free_counts(struct chronicle *chronicle);
