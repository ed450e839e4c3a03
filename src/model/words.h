/* Estimates, modes, losses and deaths as people read them. */
#pragma once

#include "base/units.h"
#include "model/deaths.h"
#include "model/quantity.h"
#include "model/view.h"

/* Estimates keep two digits, and ranges are rounded outwards. */
struct words words_rough_bytes(double bytes);                     /* 1.5 MiB */
struct words words_rough_number(double number);                   /* 1,200,000 */
struct words words_byte_range(struct range range);                /* 1.2 MiB to 1.9 MiB */
struct words words_number_range(struct range range);              /* 1,100 to 1,400 */
struct words words_share_range(double share, struct range range); /* 41% (38% to 44%) */
/* "1.50 MiB", "about 1.5 MiB (1.2 MiB to 1.9 MiB)", or the range alone if the quantity is vague.
 * `bytes` is one of its figures. */
struct words words_quantity(struct quantity quantity, int64_t bytes);
/* A value of a metric in the unit of a weight. Bytes keep two digits if they are `rough`. */
struct words words_weighed(enum metric metric, enum weight weight, double value, bool rough);
/* The names of a set of heap modes, with `joint` between them. */
struct words words_heap_modes(unsigned modes, const char *joint);

/* What was missed and how often, in words that fit any count: "stacks dropped (1): memtrace..." */
struct words words_loss(int loss, uint64_t count);

/* "server (pid 7) died of SIGSEGV at 1.250s". With `index` at the count, it tells of the earlier
 * ones. There are `words_death_count` lines. */
struct words words_death(const struct deaths *deaths, size_t index);
size_t words_death_count(const struct deaths *deaths);
