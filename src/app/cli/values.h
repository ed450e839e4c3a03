/* The values that options take. Each parser returns 0, -EINVAL for text of the wrong form, or
 * -ERANGE for a value that is too large, and leaves `out` alone on failure. */
#pragma once

#include "model/selection.h"

/* About 146 years: adding it to any clock overflows nothing. */
#define MAX_TIME_NS (1ULL << 62)

/* Digits and nothing else. */
int parse_number(const char *text, uint64_t *out);
/* 5000, 200k, 1.5M: powers of 1000. */
int parse_count(const char *text, uint64_t *out);
#define PERCENT 10000ULL
/* 2%, 0.5%, or a bare number of them; gives millionths. */
int parse_percent(const char *text, uint64_t *out);
/* 4096, 64k, 64 KiB, 1.5G: powers of 1024, rounded down to a byte. */
int parse_size(const char *text, uint64_t *out);
/* 500ms, 1.5s, 2 min, 1h30m, 7d, or bare seconds; gives nanoseconds. */
int parse_time(const char *text, uint64_t *out);
/* A time since the start, or an ISO 8601 date and time, which without a zone is local. */
int parse_moment(const char *text, struct moment *out);
