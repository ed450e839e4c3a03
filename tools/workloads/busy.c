/* A busy process: CPU-bound, with its work calibrated to a rate of allocations. Its small blocks
 * all have one size, so that its sites keep taking over each other's addresses.
 *
 * Of the allocations, churn_a makes 40%, churn_b 25%, churn_c 15%, churn_d 8% and fill_cache 12%.
 * It prints "ready" once the cache is full. SIGUSR1 makes it quiet, and SIGUSR2 busy. */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../../tests/targets/site.h"
#include "slow_spells.h"

#define USAGE                                                                             \
    "usage: busy [OPTION...]\n"                                                           \
    "  --threads N      threads that allocate (1)\n"                                      \
    "  --rate N         allocations a second on each, when nothing slows it (4000000)\n"  \
    "  --paced          keep to that rate by the clock, and sleep instead of working\n"   \
    "  --cache N        blocks in each thread's cache (50000)\n"                          \
    "  --leak N         leak_small loses one block in N\n"                                \
    "  --callers N      it does so through 2^N chains of callers, at random\n"            \
    "  --large-leak MS  leak_large loses 1 MiB this often\n"                              \
    "  --map-leak MS    leak_mapping maps and touches 1 MiB this often\n"                 \
    "  --fill HOW       distinct (default), identical, or linked: each leaked block is\n" \
    "                   later made to point to the next\n"                                \
    "  --count N        print a checksum and exit after N allocations on each thread\n"   \
    "  --quiet          start quiet\n"                                                    \
    "  --spells FILE    where the first thread logs its slow spells\n"                    \
    "  --progress FILE  counters, 8 words a thread: allocations, small leaks, large leaks\n"

#define BLOCK_WORDS 8
#define LARGE_BYTES (1 << 20)
#define MOST_THREADS 64
#define IN_FLIGHT 16
#define BATCH 1000
#define SLICE_STEPS 5
#define LOGGED_SPELLS 65536
#define QUIET_PAUSE_US 10000

enum fill {
    FILL_DISTINCT,
    FILL_IDENTICAL,
    FILL_LINKED,
    FILL_COUNT
};

struct settings {
    long threads, rate, cache, leak, large_leak_ms, map_leak_ms, count, callers;
    enum fill fill;
    bool paced;
    const char *progress_path, *spells_path;
    long spins; /* of work for each allocation */
};

struct block {
    struct block *next;
    uint64_t words[BLOCK_WORDS - 1];
};

struct progress {
    volatile uint64_t allocations, small_leaks, large_leaks;
} __attribute__((aligned(64)));

struct spell_log {
    volatile struct spell_sum sums[SPELL_KINDS];
    volatile uint64_t count;
    volatile struct spell spells[LOGGED_SPELLS]; /* but for the interrupts */
};

struct worker {
    struct settings settings;
    struct progress *progress;
    struct spell_log *log; /* or NULL */
    struct slice_timer timer;
    pthread_t thread;
    uint64_t random, checksum, steps;
    long until_leak;
    struct block *in_flight[IN_FLIGHT], **cache, *last_leaked;
    double next_large_ms, next_map_ms;
} __attribute__((aligned(64)));

static volatile sig_atomic_t quiet;

static double milliseconds(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static uint64_t shuffled(uint64_t value)
{
    value ^= value << 13;
    value ^= value >> 7;
    return value ^ value << 17;
}

static void *present(void *memory)
{
    if (!memory || memory == MAP_FAILED)
        err(1, "out of memory");
    return memory;
}

static struct block *filled(const struct worker *worker, struct block *block)
{
    uint64_t seed = worker->settings.fill == FILL_IDENTICAL ? 0x5eed : worker->random;

    block->next = NULL;
    for (int i = 0; i < BLOCK_WORDS - 1; i++)
        block->words[i] = seed + i;
    return block;
}

#define BLOCK_SITE(name)                                              \
    SITE struct block *name(const struct worker *worker)              \
    {                                                                 \
        return filled(worker, present(malloc(sizeof(struct block)))); \
    }

BLOCK_SITE(churn_a)
BLOCK_SITE(churn_b)
BLOCK_SITE(churn_c)
BLOCK_SITE(churn_d)
BLOCK_SITE(fill_cache)
BLOCK_SITE(leak_small)

SITE void leak_large(void)
{
    memset(present(malloc(LARGE_BYTES)), 1, LARGE_BYTES);
}

SITE void leak_mapping(void)
{
    void *pages =
        mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memset(present(pages), 1, LARGE_BYTES);
}

static void replace(struct worker *worker, struct block **slot, struct block *block)
{
    if (*slot) {
        worker->checksum = worker->checksum * 31 + (*slot)->words[0];
        free(*slot);
    }
    *slot = block;
}

static void lose(struct worker *worker, struct block *block)
{
    if (worker->settings.fill == FILL_LINKED && worker->last_leaked)
        worker->last_leaked->next = block;
    worker->last_leaked = block;
    worker->progress->small_leaks++;
}

/* Each level has two call sites, and so doubles the stacks. */
/* NOLINTNEXTLINE(misc-no-recursion) */
SITE void leak_from_afar(struct worker *worker, long levels)
{
    if (!levels) {
        lose(worker, leak_small(worker));
    } else if (worker->random >> levels & 1) {
        leak_from_afar(worker, levels - 1);
        __asm__ volatile("nop");
    } else {
        leak_from_afar(worker, levels - 1);
    }
}

/* One allocation, and the work that goes with it. */
SITE void step(struct worker *worker)
{
    uint64_t random = worker->random;

    for (long i = 0; i <= worker->settings.spins; i++)
        random = shuffled(random);
    worker->random = random;

    struct block **slot = &worker->in_flight[worker->steps++ % IN_FLIGHT];
    uint64_t lot = (random >> 32) % 100;
    if (worker->settings.leak && ++worker->until_leak == worker->settings.leak) {
        worker->until_leak = 0;
        leak_from_afar(worker, worker->settings.callers);
    } else if (lot < 40) {
        replace(worker, slot, churn_a(worker));
    } else if (lot < 65) {
        replace(worker, slot, churn_b(worker));
    } else if (lot < 80) {
        replace(worker, slot, churn_c(worker));
    } else if (lot < 88) {
        replace(worker, slot, churn_d(worker));
    } else {
        replace(worker, &worker->cache[(uint32_t)random % worker->settings.cache],
                fill_cache(worker));
    }
}

static bool is_due(double *next_ms, long period_ms)
{
    if (!period_ms || milliseconds(CLOCK_MONOTONIC) < *next_ms)
        return false;
    *next_ms = milliseconds(CLOCK_MONOTONIC) + (double)period_ms;
    return true;
}

/* Time that was lost to probes or to other processes is made up for. */
static void keep_pace(const struct worker *worker, double began_ms)
{
    double due_ms = began_ms + 1e3 * (double)worker->steps / (double)worker->settings.rate;
    double early_ms = due_ms - milliseconds(CLOCK_MONOTONIC);

    if (early_ms > 0)
        usleep((useconds_t)(1e3 * early_ms));
}

static void log_slice(struct worker *worker)
{
    struct spell spell = end_slice(&worker->timer);
    struct spell_log *log = worker->log;

    if (!spell.length_ns)
        return;
    log->sums[spell.kind] = worker->timer.sums[spell.kind];
    if (spell.kind != SPELL_INTERRUPT && log->count < LOGGED_SPELLS) {
        log->spells[log->count] = spell;
        log->count++;
    }
}

SITE void *serve(void *argument)
{
    struct worker *worker = argument;
    const struct settings *settings = &worker->settings;
    uint64_t last = settings->count ? (uint64_t)settings->count : UINT64_MAX;
    double began_ms = milliseconds(CLOCK_MONOTONIC);

    while (worker->steps < last) {
        int batch = quiet ? 1 : BATCH;

        for (int i = 0; i < batch && worker->steps < last; i++) {
            step(worker);
            if (worker->log && batch == BATCH && worker->steps % SLICE_STEPS == 0)
                log_slice(worker);
        }
        worker->progress->allocations = worker->steps;
        if (is_due(&worker->next_large_ms, settings->large_leak_ms)) {
            leak_large();
            worker->progress->large_leaks++;
        }
        if (is_due(&worker->next_map_ms, settings->map_leak_ms))
            leak_mapping();
        if (quiet)
            usleep(QUIET_PAUSE_US);
        else if (settings->paced)
            keep_pace(worker, began_ms);
        if (batch < BATCH || settings->paced)
            restart_slice(&worker->timer);
    }
    return NULL;
}

static void prepare(struct worker *worker, const struct settings *settings, long number)
{
    *worker = (struct worker){.settings = *settings, .random = 0x9e3779b97f4a7c15 * (number + 1)};
    worker->cache = present(calloc(settings->cache, sizeof(struct block *)));
    for (long i = 0; i < settings->cache; i++) {
        worker->random = shuffled(worker->random);
        worker->cache[i] = fill_cache(worker);
    }
}

/* The least of several tries, since other processes only ever add to it. */
static double step_ms(struct worker *worker, long spins)
{
    const int steps = 20000;
    double least = 1e9;

    worker->settings.spins = spins;
    for (int try = 0; try < 5; try++) {
        double began = milliseconds(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < steps; i++)
            step(worker);
        double taken = milliseconds(CLOCK_THREAD_CPUTIME_ID) - began;
        least = taken < least ? taken : least;
    }
    return least / steps;
}

static long calibrated_spins(const struct settings *settings)
{
    const long many = 200;
    struct worker trial;

    prepare(&trial, settings, 0);
    trial.settings.leak = 0;
    double bare = step_ms(&trial, 0), spin = (step_ms(&trial, many) - bare) / (double)many;
    double spins = (1e3 / (double)settings->rate - bare) / spin;

    for (long i = 0; i < settings->cache; i++)
        free(trial.cache[i]);
    for (int i = 0; i < IN_FLIGHT; i++)
        free(trial.in_flight[i]);
    free(trial.cache);
    return spins > 0 ? (long)spins : 0;
}

/* `path` may be NULL. */
static void *share(const char *path, size_t size)
{
    int file = -1;

    if (path) {
        file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
        if (file < 0 || ftruncate(file, (off_t)size))
            err(1, "%s", path);
    }
    return present(mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_POPULATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0));
}

static long positive(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (*end || number < 1)
        errx(2, "%s is not a positive number", text);
    return number;
}

static enum fill fill_named(const char *name)
{
    static const char *const names[FILL_COUNT] = {"distinct", "identical", "linked"};

    for (enum fill fill = 0; fill < FILL_COUNT; fill++)
        if (!strcmp(name, names[fill]))
            return fill;
    errx(2, "%s is not a way to fill blocks\n" USAGE, name);
}

static struct settings parse(int count, char **arguments)
{
    static const struct option options[] = {
        {"threads", 1, NULL, 'n'},    {"rate", 1, NULL, 'n'},
        {"cache", 1, NULL, 'n'},      {"leak", 1, NULL, 'n'},
        {"large-leak", 1, NULL, 'n'}, {"map-leak", 1, NULL, 'n'},
        {"count", 1, NULL, 'n'},      {"callers", 1, NULL, 'n'},
        {"fill", 1, NULL, 'f'},       {"quiet", 0, NULL, 'q'},
        {"paced", 0, NULL, 'c'},      {"progress", 1, NULL, 'p'},
        {"spells", 1, NULL, 's'},     {0},
    };
    struct settings settings = {.threads = 1, .rate = 4000000, .cache = 50000};
    long *numbers[] = {&settings.threads, &settings.rate,          &settings.cache,
                       &settings.leak,    &settings.large_leak_ms, &settings.map_leak_ms,
                       &settings.count,   &settings.callers}; /* in the order of `options` */
    int kind, index;

    while ((kind = getopt_long(count, arguments, "", options, &index)) != -1) {
        if (kind == 'n')
            *numbers[index] = positive(optarg);
        else if (kind == 'f')
            settings.fill = fill_named(optarg);
        else if (kind == 'q')
            quiet = true;
        else if (kind == 'c')
            settings.paced = true;
        else if (kind == 'p')
            settings.progress_path = optarg;
        else if (kind == 's')
            settings.spells_path = optarg;
        else
            errx(2, USAGE);
    }
    if (optind < count || settings.threads > MOST_THREADS)
        errx(2, USAGE);
    return settings;
}

static void change_pace(int number)
{
    quiet = number == SIGUSR1;
}

int main(int count, char **arguments)
{
    static struct worker workers[MOST_THREADS];
    struct settings settings = parse(count, arguments);
    struct progress *progress = share(settings.progress_path, settings.threads * sizeof(*progress));

    signal(SIGUSR1, change_pace);
    signal(SIGUSR2, change_pace);
    /* The work decides the checksum, so a run that prints one must not depend on the clock. */
    settings.spins = settings.count ? 100 : settings.paced ? 0 : calibrated_spins(&settings);
    for (long i = 0; i < settings.threads; i++) {
        prepare(&workers[i], &settings, i);
        workers[i].progress = &progress[i];
    }
    if (settings.spells_path)
        workers->log = share(settings.spells_path, sizeof(*workers->log));
    for (long i = 1; i < settings.threads; i++)
        if (pthread_create(&workers[i].thread, NULL, serve, &workers[i]))
            errx(1, "cannot start a thread");
    puts("ready");
    fflush(stdout);
    serve(&workers[0]);
    for (long i = 0; i < settings.threads; i++) {
        if (i)
            pthread_join(workers[i].thread, NULL);
        printf("checksum %016lx\n", workers[i].checksum);
    }
    return 0;
}
