/* The traced processes that died of a signal. */
#pragma once

#include "base/base.h"

struct death {
    int32_t pid;
    int32_t signal;
    uint64_t time_ns;
    char name[72];
};

#define MOST_DEATHS 8

/* Unlike their marks, these outlast the processes and any limit on marks. */
struct deaths {
    struct death items[MOST_DEATHS]; /* the latest, oldest first */
    size_t count;
    uint64_t earlier; /* that are no longer among them */
};
