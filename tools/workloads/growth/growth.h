/* What the scenarios of the growth program are written with. A scenario is one way in which memory
 * grows, or only seems to. It runs amid short-lived allocations, and counts the bytes that each of
 * its functions holds, which are the truth that memtrace's figures are compared with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "../../../tests/targets/site.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TICKS_PER_SECOND 1000L
#define USUAL_TRAFFIC 300000

struct scenario {
    const char *name;
    /* Each thread calls this once for each tick, counting from 0. */
    void (*tick)(long now);
    int threads;
    long age;             /* seconds that are played at full speed before the program is ready */
    void (*start)(void);  /* or NULL */
    void (*finish)(void); /* or NULL; it is called when --seconds have passed */
};

/* Each list ends with a scenario that has no name. */
extern const struct scenario lost_scenarios[], retained_scenarios[], object_scenarios[],
    mapping_scenarios[], fragmentation_scenarios[], bounded_scenarios[];

/* Whether to play the scenario's twin, which does the same work without the fault. */
extern bool is_healthy;

/* Sets the short-lived allocations a second, over all threads. */
void set_traffic(long per_second);
/* Makes only those allocations, for ever. */
void serve_traffic(void) __attribute__((noreturn));

/* How many events fall into this tick, of those that happen `per_second` times a second. */
long due(long now, long per_second);
/* A random number, with both ends included. */
size_t between(size_t low, size_t high);
/* Writes text that differs from call to call, and gives `memory`, which must not be NULL. */
void *fill(void *memory, size_t size);

/* Adds to the bytes that `function` has allocated and that are still in use. */
void count_held(const char *function, long bytes);
/* Counts a block from malloc as held by `function`, and gives it. */
void *hold(const char *function, void *block);
/* Frees such a block, unless it is NULL. */
void release(const char *function, void *block);

#ifdef __cplusplus
}
#endif
