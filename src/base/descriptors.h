/* File descriptors: lists that are closed together, and the limit on their number. */
#pragma once

#include "base/base.h"

struct descriptors {
    ARRAY(int) list;
};

/* Leaves an empty list. */
void descriptors_close(struct descriptors *descriptors);
/* As far as it can be raised. Without multi links, each probe in each process takes some. */
void descriptors_raise_limit(void);
