/* Follows in which time buckets a stack's live blocks were born, and makes a cell of each change.
 *
 * A cohort of frees can span several buckets, and is then split by a guess. That adds 1 to the
 * `guesses` of the last of those buckets and -1 to those of the first. So the guesses from a bucket
 * on add up to more than 0 just if one crossed that bucket's start, also after buckets merge. */
#pragma once

#include "report/html/time_buckets.h"

/* All zeroes is an empty one. */
struct births {
    ARRAY(struct birth_bucket) list; /* oldest first */
    bool is_overdrawn;               /* a guess may have taken more from a bucket than it had */
};

/* Where the changes go. The key's detail is ignored. */
struct birth_cells {
    struct time_buckets *buckets;
    struct cell_key key;
};

/* Adds (1) or takes out (-1) a count. `sum` is the stack's running sum after the change. */
void births_change(struct births *births, struct birth_cells cells, const struct count *count,
                   int sign, const struct quantity *sum);
/* Adds blocks whose births are taken to be even over their epochs, without a mark of guessing. */
void births_add_even(struct births *births, struct birth_cells cells, struct epoch_range born,
                     struct quantity amount);
void births_empty(struct births *births, struct birth_cells cells);
/* Keeps what was born from each bucket on between nothing and the running sum, as a report does. */
void births_clamp(struct births *births, struct birth_cells cells, const struct quantity *sum);
/* Follows a merge of time buckets. */
void births_renumber(struct births *births, const uint32_t *indexes);

/* Makes cells by birth of a count that changes no running sum. */
void births_spread(struct birth_cells cells, const struct count *count);
