/* Keeps the few names that are most like one that was not found. */
#pragma once

#include "base/base.h"

#define NEAREST_NAMES 5

struct nearest {
    const char *wanted; /* borrowed */
    struct {
        char *shown;
        unsigned distance;
    } best[NEAREST_NAMES];
    size_t count;
};

/* `name` is compared, and `shown` kept. */
void nearest_offer(struct nearest *nearest, const char *name, const char *shown);
/* Appends the names to the error's cause, and frees them. */
void nearest_finish(struct nearest *nearest, struct error *error);
