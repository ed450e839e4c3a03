/* The result of --fail-on-leak. It goes to stderr, since a report may be off or be JSON. */
#pragma once

#include "analysis/leak_check/leak_check.h"

/* Runs `leak_check_run`, and prints the outcome with its reasons. */
enum leak_outcome report_leak_check(const struct aggregator *aggregator,
                                    const struct profile_request *request, uint64_t limit,
                                    const struct recording_facts *facts);
