/* Numbers as people read them. Results are values, so that they can be printf's arguments. */
#ifndef MEMTRACE_VIEW_UNITS_H
#define MEMTRACE_VIEW_UNITS_H

#include "base.h"

struct words {
    char text[64];
};

struct words words_bytes(double bytes);                     /* 1.50 MiB */
struct words words_number(int64_t number);                  /* 1,234,567 */
struct words words_count(int64_t number, const char *noun); /* 1 block; 2 blocks */
struct words words_duration(uint64_t ns);                   /* 5.0s; 2m05s */
/* Never 100% for less than all, nor 0% for more than none. */
struct words words_share(double part, double whole);
/* In local time. */
struct words words_time(uint64_t unix_ns, bool with_date);

#endif
