/* Simulated heaps, block by block, through the codec and the aggregator to the leaks view. */
#pragma once

#include "analysis/aggregator/add_epoch.h"
#include "analysis/profile/profile.h"
#include "store/codec.h"
#include "tests/support/scratch.h"

#include <math.h>
#include <string.h>

#define SEEDS 100
#define BLOCK 64
#define MIB (1024.0 * 1024)
#define MOST_SITES 4
#define FOR_EVER 1e9
#define SAMPLE_BYTES 65536

/* Blocks come at random. `rate` counts those that the mode sees, and each stands for `weight`. */
struct site {
    double rate;
    double from;
    double until;    /* when it stops allocating; 0 for never */
    double lifetime; /* 0 for a leak */
    bool random_lifetime;
    bool was_full; /* of blocks from before the attach, which die as its own do */
    double weight;
    int64_t size;
    enum evidence evidence;
    uint32_t callers; /* among which its blocks are spread at random; 0 is as 1 */
};

struct shift {
    double start, stop;
};

struct scene {
    enum heap_mode mode;
    double seconds;
    double rss_rate;
    struct site sites[MOST_SITES]; /* numbered from 1 */
    struct shift recorded[2];      /* it is stopped outside them, if there are any */
};

struct life {
    uint32_t stack, epoch;
    double birth, death;
};

struct simulation {
    const struct scene *scene;
    uint64_t random;
    ARRAY(struct life) lives;
    double next_birth[MOST_SITES];
};

struct outcome {
    size_t count;
    int stacks[MOST_SITES]; /* the suspects' sites, each once */
    struct suspicion first; /* summed with its group */
    struct leak_search search;
};

static inline double wait_for(struct simulation *simulation, double rate)
{
    return rate > 0 ? -log(random_unit(&simulation->random)) / rate : FOR_EVER;
}

static inline void add_count(struct process_epoch *part, const struct site *site, enum metric kind,
                             const struct life *life, uint32_t epoch)
{
    struct count count = count_in_cohort(kind, life->stack, cohort_of(life->epoch, epoch));
    double weight = fmax(site->weight, 1), size = site->size ? (double)site->size : BLOCK;
    double doubt = part->mode == HEAP_WINDOWED && weight > 1 ? 5 : 1, bytes = size * weight;

    count.amount = (struct quantity){
        .blocks = llround(weight), .requested = llround(bytes), .actual = llround(bytes)};
    if (part->mode != HEAP_EXACT) {
        count.amount.samples = 1;
        count.amount.below = round(bytes) - round(bytes / doubt);
        count.amount.above = bytes * doubt - round(bytes);
        count.amount.variance = size * bytes * (weight - 1);
    }
    if (kind == METRIC_SURVIVOR)
        count.evidence = site->evidence ? site->evidence : EVIDENCE_UNCHANGED;
    *array_add(&part->counts) = count;
}

static inline void simulate_epoch(struct simulation *simulation, uint32_t epoch, double end,
                                  struct process_epoch *part)
{
    const struct site *sites = simulation->scene->sites;
    size_t kept = 0;

    for (uint32_t i = 0; i < MOST_SITES; i++) {
        const struct site *site = &sites[i];
        double *next = &simulation->next_birth[i];

        while (*next < end && (site->until <= 0 || *next < site->until)) {
            double lifetime = site->lifetime <= 0     ? FOR_EVER
                              : site->random_lifetime ? wait_for(simulation, 1 / site->lifetime)
                                                      : site->lifetime;

            if (part->paused) {
                *next += wait_for(simulation, site->rate);
                continue;
            }

            uint32_t caller = site->callers ? random_next(&simulation->random) % site->callers : 0;
            struct life *life = array_add(&simulation->lives);
            *life = (struct life){i + 1 + MOST_SITES * caller, epoch, *next, *next + lifetime};
            add_count(part, site, METRIC_ALLOC, life, epoch);
            part->older_frees += site->was_full && *next < site->lifetime;
            *next += wait_for(simulation, site->rate);
        }
    }
    part->windows = part->mode == HEAP_WINDOWED ? 4 : 0;
    array_each (life, &simulation->lives) {
        const struct site *site = &sites[(life->stack - 1) % MOST_SITES];

        if (life->death < end) {
            add_count(part, site, METRIC_FREE, life, epoch);
            continue;
        }
        if (part->mode == HEAP_WINDOWED && life->birth < end - 0.5)
            add_count(part, site, METRIC_SURVIVOR, life, epoch);
        simulation->lives.items[kept++] = *life;
    }
    simulation->lives.count = kept;
}

/* Ends an epoch at the next start or stop. Returns whether it is a paused one. */
static inline bool cut_at_triggers(const struct scene *scene, double start, double *end)
{
    bool paused = scene->recorded->stop > 0;

    for (size_t i = 0; i < COUNT_OF(scene->recorded); i++) {
        double on = scene->recorded[i].start, off = scene->recorded[i].stop;

        if (start < on) {
            *end = fmin(*end, on);
        } else if (start < off) {
            *end = fmin(*end, fmin(off, start + 1));
            paused = false;
        }
    }
    return paused;
}

static inline void run_scene(const struct scene *scene, uint64_t seed,
                             struct aggregator *aggregator)
{
    struct simulation simulation = {.scene = scene, .random = seed};
    struct blob blob = {0};
    double start = 0;

    for (size_t i = 0; i < MOST_SITES; i++)
        simulation.next_birth[i] =
            scene->sites[i].from + wait_for(&simulation, scene->sites[i].rate);
    for (uint32_t number = 1; start < scene->seconds; number++) {
        double end = fmin(start + fmin(fmax(0.5, start / 8), 5), scene->seconds);
        bool paused = cut_at_triggers(scene, start, &end);
        uint64_t rss = (uint64_t)(8 * MIB + scene->rss_rate * end);
        struct process_epoch part = {.process = 1,
                                     .mode = scene->mode,
                                     .paused = paused,
                                     .sample_bytes = scene->mode == HEAP_SAMPLED ? SAMPLE_BYTES : 0,
                                     .memory = {rss, rss, 0, rss}};
        struct epoch epoch = {.number = number,
                              .start_ns = (uint64_t)(start * NS_PER_S),
                              .end_ns = (uint64_t)(end * NS_PER_S),
                              .processes = {&part, 1, 1}};

        simulate_epoch(&simulation, number, end, &part);
        counts_encode(&part, number, &blob);
        part.counts.count = 0;
        assert_int_equal(counts_decode(blob.bytes.items, blob.bytes.count, number, ~0U, &part), 0);
        assert_int_equal(aggregator_add(aggregator, &epoch), 0);
        array_free(&part.counts);
        start = end;
    }
    array_free(&blob.bytes);
    array_free(&simulation.lives);
}

static inline uint32_t define_call(struct catalog *catalog, const char *function, uint32_t line)
{
    uint32_t location = catalog_add_location(catalog, (struct frame){0}, true);

    catalog_add_line(catalog, (struct source_line){catalog_add_name(catalog, function), 0, line});
    return location;
}

/* All sites allocate through one wrapper. A stack's scope is the number of its site. */
static inline void define_stacks(struct catalog *catalog, const struct scene *scene)
{
    uint32_t wrapper = define_call(catalog, "xmalloc", 1);

    for (uint32_t site = 1; site <= MOST_SITES; site++) {
        uint32_t calls[] = {wrapper, define_call(catalog, "site", site), 0};

        for (uint32_t caller = 0; !caller || caller < scene->sites[site - 1].callers; caller++) {
            calls[2] = define_call(catalog, "main", caller + 1);
            catalog_add_stack(catalog, site + MOST_SITES * caller,
                              (struct stack){.process = 1,
                                             .scope = site,
                                             .depth = COUNT_OF(calls),
                                             .locations = memory_copy(calls, sizeof(calls))});
        }
    }
}

static inline struct outcome outcome_of(const struct scene *scene, uint64_t seed)
{
    struct outcome outcome = {0};
    struct catalog catalog;
    struct profile profile;
    struct aggregator aggregator;
    struct profile_entry first = {0};
    unsigned accused = 0;

    catalog_init(&catalog);
    catalog_put_process(&catalog, &(struct process_definition){.id = 1, .pid = 7});
    define_stacks(&catalog, scene);
    aggregator_init(&aggregator, &catalog, WHOLE_RUN);
    run_scene(scene, seed, &aggregator);
    profile_build(&aggregator, &(struct profile_request){.view = VIEW_LEAKS}, &profile);
    array_each (entry, &profile.entries) {
        if (!(accused & 1U << entry->stack->scope))
            outcome.stacks[outcome.count++] = (int)entry->stack->scope;
        accused |= 1U << entry->stack->scope;
    }
    if (outcome.count)
        profile_join_suspects(&profile, 0, &first);
    outcome.first = first.suspicion;
    outcome.search = profile.search;
    profile_free(&profile);
    aggregator_free(&aggregator);
    catalog_free(&catalog);
    return outcome;
}

/* In 19 runs of 20 the first site is the only suspect, and 9 ranges in 10 hold its rate. */
static inline void assert_found(struct scene scene)
{
    const struct site *leak = scene.sites;
    double rate = leak->rate * fmax(leak->weight, 1) * (leak->size ? (double)leak->size : BLOCK);
    unsigned found = 0, held = 0;

    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct outcome outcome = outcome_of(&scene, seed);

        found += outcome.count == 1 && outcome.stacks[0] == 1;
        held += outcome.first.range.low <= rate && rate <= outcome.first.range.high;
    }
    assert_in_range(found, SEEDS * 19 / 20, SEEDS);
    if (scene.mode != HEAP_EXACT)
        assert_in_range(held, SEEDS * 9 / 10, SEEDS);
}

static inline void assert_clean(struct scene scene)
{
    unsigned accused = 0;

    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct outcome outcome = outcome_of(&scene, seed);

        assert_int_equal(outcome.search.judged, 1);
        accused += outcome.count > 0;
    }
    assert_in_range(accused, 0, SEEDS / 20);
}
