/* A thread that times equal slices of its own work. A slow spell is a run of slices that each took
 * several times as long as usual. The machine's speed drifts by less, so it does not show here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define SLOW_FACTOR 3
/* The first slices only teach the usual time. */
#define LEARNING_SLICES 1000
/* The usual time follows the median, by this share of itself at each slice. */
#define USUAL_STEP (1.0 / 256)

struct slow_spell {
    uint64_t start_ns;
    uint64_t length_ns;
    uint64_t slices; /* 1 if the thread was interrupted, rather than slowed */
};

struct slice_timer {
    uint64_t lost_ns; /* what the slow slices took beyond the usual */
    uint64_t slices;
    uint64_t last_ns;
    double usual_ns;
    struct slow_spell open;
};

/* Returns the spell that this slice has ended, or one of no slices. */
static inline struct slow_spell end_slice(struct slice_timer *timer)
{
    struct slow_spell ended = {0};
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);

    uint64_t now = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    uint64_t taken = now - timer->last_ns;
    if (timer->slices++ < 2) {
        timer->usual_ns = (double)taken;
    } else if (timer->slices > LEARNING_SLICES && (double)taken > SLOW_FACTOR * timer->usual_ns) {
        if (!timer->open.slices++)
            timer->open.start_ns = timer->last_ns;
        timer->open.length_ns += taken;
        timer->lost_ns += taken - (uint64_t)timer->usual_ns;
    } else {
        timer->usual_ns *= (double)taken > timer->usual_ns ? 1 + USUAL_STEP : 1 - USUAL_STEP;
        ended = timer->open;
        timer->open = (struct slow_spell){0};
    }
    timer->last_ns = now;
    return ended;
}
