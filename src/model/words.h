/* Numbers as people read them. Results are values, so that they can be printf's arguments. */
#pragma once

#include "model/deaths.h"
#include "model/quantity.h"

struct words {
    char text[160];
};

struct words words_bytes(double bytes);                     /* 1.50 MiB */
struct words words_change(double bytes);                    /* +1.50 MiB; -20 B */
struct words words_number(int64_t number);                  /* 1,234,567 */
struct words words_count(int64_t number, const char *noun); /* 1 block; 2 blocks */
struct words words_duration(uint64_t ns);                   /* 5.0s; 2m05s */
struct words words_moment(uint64_t ns);    /* 125.031s, as --from and --to take it */
struct words words_thread_time(double ns); /* 1.25 s; 310 ms */
/* Never 100% for less than all, nor 0% for more than none. */
struct words words_share(double part, double whole);

/* Estimates keep two digits, and ranges are rounded outwards. */
struct words words_rough_bytes(double bytes);                     /* 1.5 MiB */
struct words words_rough_number(double number);                   /* 1,200,000 */
struct words words_rough_seconds(double seconds);                 /* 40s; 12m */
struct words words_byte_range(struct range range);                /* 1.2 MiB to 1.9 MiB */
struct words words_number_range(struct range range);              /* 1,100 to 1,400 */
struct words words_share_range(double share, struct range range); /* 41% (38% to 44%) */
/* "1.50 MiB", "about 1.5 MiB (1.2 MiB to 1.9 MiB)", or the range alone if the quantity is vague.
 * `bytes` is one of its figures. */
struct words words_quantity(struct quantity quantity, int64_t bytes);

/* What was lost and how often, in words that fit any count: "stacks lost (1): memtrace fell..." */
struct words words_loss(int loss, uint64_t count);

struct words words_signal(int32_t signal); /* SIGSEGV; signal 40 */
/* "server (pid 7) died of SIGSEGV at 1.250s". With `index` at the count, it tells of the earlier
 * ones. There are `words_death_count` lines. */
struct words words_death(const struct deaths *deaths, size_t index);
size_t words_death_count(const struct deaths *deaths);

/* In local time. */
struct words words_time(uint64_t unix_ns, bool with_date);
