/* The object `scan`: what the last scans found. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "report/json/writer.h"

struct suppressions;

struct scan_request {
    int32_t pid;                             /* 0 for the sum of all that were scanned */
    const struct suppressions *suppressions; /* or NULL */
    bool with_views;                         /* their heaviest entries */
    unsigned top;                            /* of those, 0 for all */
};

/* Null if there was no scan. */
void json_put_scan(struct json *json, const struct aggregator *aggregator,
                   struct scan_request request);
