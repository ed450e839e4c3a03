/* Numbers as people read them. Results are values, so that they can be printf's arguments. */
#pragma once

#include "base/base.h"

struct words {
    char text[160];
};

struct words words_of(const char *format, ...) PRINTF_LIKE(1, 2);
/* Scales `bytes` to the unit that it gives. */
const char *byte_unit_for(double *bytes);

struct words words_bytes(double bytes);                     /* 1.50 MiB */
struct words words_change(double bytes);                    /* +1.50 MiB; -20 B */
struct words words_number(int64_t number);                  /* 1,234,567 */
struct words words_count(int64_t number, const char *noun); /* 1 block; 2 blocks */
struct words words_duration(uint64_t ns);                   /* 5.0s; 2m05s */
struct words words_moment(uint64_t ns);    /* 125.031s, as --from and --to take it */
struct words words_thread_time(double ns); /* 1.25 s; 310 ms */
/* Never 100% for less than all, nor 0% for more than none. */
struct words words_share(double part, double whole);
struct words words_rough_seconds(double seconds); /* 40s; 12m */
struct words words_signal(int32_t signal);        /* SIGSEGV; signal 40 */
/* In local time. */
struct words words_time(uint64_t unix_ns, bool with_date);
