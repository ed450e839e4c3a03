/* Adds up a view model's stacks by function, by caller or by process. */
#pragma once

#include "app/top/view_model.h"

enum sorting {
    SORT_OWN,
    SORT_TOTAL, /* of functions only */
    SORT_CPU,   /* of processes only, as the next */
    SORT_RSS,
    SORT_NAME,
    SORT_COUNT
};

/* A function, its caller, that one's caller and so on. */
struct chain {
    ARRAY(char *) names;
};

struct listing {
    bool processes;
    int32_t pid;        /* whose functions; 0 for all */
    struct chain chain; /* whose callers; empty for all functions */
    const char *filter; /* part of a name, or "" */
    enum weight weight;
    enum sorting sorting;
    bool reversed;
};

/* It holds as long as its view model. Among callers, `own` is of the chain's first function. */
struct listing_row {
    const char *name;
    const char *place;
    const struct view_process *process; /* or NULL */
    struct stack_sum own;
    struct stack_sum total;
};

struct listing_rows {
    ARRAY(struct listing_row) list;
    struct stack_sum whole; /* of which the rows have shares */
};

/* Replaces `out`. A recursive function counts once in a stack, at its innermost call. */
void listing_find_rows(const struct view_model *model, const struct listing *listing,
                       struct listing_rows *out);
