/* Adds up a sheet's stacks by function, by caller or by process. */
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

/* It holds as long as its sheet. Among callers, `own` is of the chain's first function. */
struct row {
    const char *name;
    const char *place;
    const struct sheet_process *process; /* or NULL */
    struct sum own;
    struct sum total;
};

struct rows {
    ARRAY(struct row) list;
    struct sum whole; /* of which the rows have shares */
};

/* Replaces `out`. A recursive function counts once in a stack, at its innermost call. */
void rows_list(const struct sheet *sheet, const struct listing *listing, struct rows *out);
