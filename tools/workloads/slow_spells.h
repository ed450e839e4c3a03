/* A thread that times equal slices of its own work, of about a microsecond each. A spell is a run
 * of slices that took several times as long as usual. The machine's speed drifts by less, so that
 * does not show here. */
#pragma once

#include <stdint.h>
#include <time.h>

#define SLOW_FACTOR 3
/* A spell ends with so many usual slices in a row. */
#define CALM_SLICES 8
#define LONGEST_INTERRUPT_NS 100000
/* The first slices only teach the usual time. */
#define LEARNING_SLICES 5000
/* The usual time follows the median, by this share of itself at each slice. */
#define USUAL_STEP (1.0 / 256)

enum spell_kind {
    SPELL_INTERRUPT, /* a brief one */
    SPELL_STOP,      /* mostly one slice: another thread or the host has had the CPU */
    SPELL_SLOW,      /* slice after slice, as with probes */
    SPELL_KINDS,
};

struct spell {
    uint64_t length_ns; /* 0 for none */
    uint64_t kind;
};

struct spell_sum {
    uint64_t count;
    uint64_t lost_ns; /* what the slices took beyond the usual */
};

struct slice_timer {
    struct spell_sum sums[SPELL_KINDS];
    uint64_t slices;
    uint64_t last_ns;
    double usual_ns;
    struct {
        uint64_t start_ns, end_ns, lost_ns, longest_slice_ns;
        unsigned calm_slices;
    } open;
};

static inline uint64_t slice_clock_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* After the thread has waited of its own accord, which is no part of a spell. */
static inline void restart_slice(struct slice_timer *timer)
{
    uint64_t waited_ns = slice_clock_ns() - timer->last_ns;

    timer->last_ns += waited_ns;
    timer->open.start_ns += timer->open.start_ns ? waited_ns : 0;
    timer->open.end_ns += waited_ns;
}

static inline struct spell end_spell(struct slice_timer *timer)
{
    struct spell spell = {timer->open.end_ns - timer->open.start_ns, SPELL_SLOW};
    uint64_t rest_ns = spell.length_ns - timer->open.longest_slice_ns;

    if (spell.length_ns < LONGEST_INTERRUPT_NS)
        spell.kind = SPELL_INTERRUPT;
    else if (rest_ns < LONGEST_INTERRUPT_NS)
        spell.kind = SPELL_STOP;
    timer->sums[spell.kind].count++;
    timer->sums[spell.kind].lost_ns += timer->open.lost_ns;
    timer->open.start_ns = timer->open.lost_ns = timer->open.longest_slice_ns = 0;
    return spell;
}

/* Returns the spell that this slice has ended, if any. */
static inline struct spell end_slice(struct slice_timer *timer)
{
    uint64_t now = slice_clock_ns(), taken = now - timer->last_ns;

    timer->last_ns = now;
    if (timer->slices++ < 2) {
        timer->usual_ns = (double)taken;
    } else if (timer->slices > LEARNING_SLICES && (double)taken > SLOW_FACTOR * timer->usual_ns) {
        timer->open.start_ns = timer->open.start_ns ?: now - taken;
        timer->open.end_ns = now;
        timer->open.lost_ns += taken - (uint64_t)timer->usual_ns;
        if (taken > timer->open.longest_slice_ns)
            timer->open.longest_slice_ns = taken;
        timer->open.calm_slices = 0;
    } else {
        timer->usual_ns *= (double)taken > timer->usual_ns ? 1 + USUAL_STEP : 1 - USUAL_STEP;
        if (timer->open.start_ns && ++timer->open.calm_slices == CALM_SLICES)
            return end_spell(timer);
    }
    return (struct spell){0};
}
