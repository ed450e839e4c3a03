/* The one test of whether an amount grows: of memory, of a part of it, or of a stack's blocks. */
#pragma once

#include "model/quantity.h"

#define MOST_READINGS 24

struct point {
    double seconds;
    double amount;
    double chance; /* the standard deviation of the last amount less this one, if it is known */
};

struct time_series {
    struct point items[MOST_READINGS]; /* oldest first */
    size_t count;
    bool has_ended; /* with its process, so a fall at the end is only the clean-up */
};

/* The first third of the time holds the start-up, so the rate is that of the other two. */
struct trend {
    bool grew;  /* after the first third, by more than chance and its own falls explain */
    bool grows; /* and its lows have passed its earlier highs, and it has not stopped */
    bool is_slowing;
    bool never_falls;
    bool began_late;
    bool has_stopped; /* its pause at the end is longer than the earlier ones make likely */
    unsigned rises;
    double quiet_seconds; /* since the last of them */
    size_t first;         /* the readings that the rate is taken over */
    size_t last;
    double since;     /* in seconds, as the readings */
    double gain;      /* from `first` to `last` */
    double last_gain; /* in the last third */
    double fall;      /* the deepest among them */
    double rate;      /* by least squares */
    struct range range;
};

/* A reading that is no later than the last, or finds the series full, is left out. */
void series_add(struct time_series *series, struct point reading);
/* The rate over the readings of another series' trend. The rates of parts add up to the whole's. */
double series_rate(const struct time_series *series, const struct trend *over);
/* The standard deviation of the trend's gain, if the series were a random walk with such steps. */
double series_scatter(const struct time_series *series, const struct trend *over);
/* The index of the last reading that counts. The series is not empty. */
size_t series_last_before_clean_up(const struct time_series *series);
struct trend trend_of(const struct time_series *series);
