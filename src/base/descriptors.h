/* A list of file descriptors that are closed together. */
#pragma once

#include "base/base.h"

struct descriptors {
    ARRAY(int) list;
};

/* Leaves an empty list. */
void descriptors_close(struct descriptors *descriptors);
