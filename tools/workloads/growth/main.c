/* Plays one scenario of memory growth by the clock, and prints "ready" once it has reached its age.
 *
 * Ten times a second it appends a line of JSON to the file of --truth: the Unix `time`, its `pid`,
 * its resident `anonymous` bytes, and the bytes that are `held` by each function. */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "growth.h"

#define USAGE                                                             \
    "usage: growth SCENARIO [OPTION...]\n"                                \
    "  --healthy      play the twin that lacks the fault\n"               \
    "  --age SECONDS  start as if it had run for this long\n"             \
    "  --seconds N    exit after this long (default: run until killed)\n" \
    "  --truth FILE   append what each function holds"

#define MOST_FUNCTIONS 8
#define TICKS_PER_WAKE 2
#define TICKS_PER_TRUTH 100
#define NS_PER_SECOND 1000000000L
#define REQUEST_BLOCKS 3

bool is_healthy;

static struct {
    struct scenario scenario;
    long first_tick, ticks;
    int truth;
    _Atomic long traffic;
    pthread_barrier_t aged;
} run = {.truth = -1, .traffic = USUAL_TRAFFIC};

static struct {
    const char *_Atomic function;
    _Atomic long bytes;
} held[MOST_FUNCTIONS];

long due(long now, long per_second)
{
    return (now + 1) * per_second / TICKS_PER_SECOND - now * per_second / TICKS_PER_SECOND;
}

size_t between(size_t low, size_t high)
{
    static __thread uint64_t state;

    if (!state)
        state = (uint64_t)gettid();
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return low + (state >> 33) % (high - low + 1);
}

void *fill(void *memory, size_t size)
{
    char *text = memory;

    if (!text)
        errx(1, "out of memory");
    memset(text, (int)between('a', 'z'), size);
    for (size_t i = 0, digits = between(0, INT32_MAX); i < size && digits; i++, digits /= 10)
        text[i] = (char)('0' + digits % 10);
    return text;
}

void count_held(const char *function, long bytes)
{
    for (size_t i = 0; i < MOST_FUNCTIONS; i++) {
        const char *unused = NULL;

        atomic_compare_exchange_strong(&held[i].function, &unused, function);
        if (!strcmp(held[i].function, function)) {
            held[i].bytes += bytes;
            return;
        }
    }
    errx(1, "too many functions");
}

void *hold(const char *function, void *block)
{
    count_held(function, (long)malloc_usable_size(block));
    return block;
}

void release(const char *function, void *block)
{
    count_held(function, -(long)malloc_usable_size(block));
    free(block);
}

static long anonymous_bytes(void)
{
    char text[128] = "", *next;
    int file = open("/proc/self/statm", O_RDONLY);

    if (file < 0 || read(file, text, sizeof(text) - 1) <= 0)
        err(1, "statm");
    close(file);

    long resident = strtol(text + strcspn(text, " "), &next, 10);
    return (resident - strtol(next, NULL, 10)) * getpagesize();
}

/* It allocates nothing, so that it is in no profile of the heap. */
static void write_truth(void)
{
    char line[1024];
    struct timespec now;

    if (run.truth < 0)
        return;
    clock_gettime(CLOCK_REALTIME, &now);

    int length = snprintf(line, sizeof(line),
                          "{\"time\": %ld.%09ld, \"pid\": %d, \"anonymous\": %ld, \"held\": {",
                          now.tv_sec, now.tv_nsec, getpid(), anonymous_bytes());
    for (size_t i = 0; i < MOST_FUNCTIONS && held[i].function; i++)
        length += snprintf(line + length, sizeof(line) - (size_t)length, "%s\"%s\": %ld",
                           i ? ", " : "", held[i].function, held[i].bytes);
    length += snprintf(line + length, sizeof(line) - (size_t)length, "}}\n");
    if (write(run.truth, line, (size_t)length) != length)
        err(1, "--truth");
}

SITE char *read_header(void)
{
    size_t size = between(16, 160);

    return fill(malloc(size), size);
}

SITE char *render_body(void)
{
    size_t size = between(100, 1200);

    return fill(malloc(size), size);
}

/* Its blocks have the sizes of most leaks, and so keep taking over their neighbours' addresses. */
SITE void answer_request(void)
{
    char *blocks[REQUEST_BLOCKS] = {read_header(), read_header(), render_body()};

    for (size_t i = 0; i < REQUEST_BLOCKS; i++)
        free(blocks[i]);
}

void set_traffic(long per_second)
{
    run.traffic = per_second;
}

static void play_traffic(long now)
{
    for (long n = due(now, run.traffic / REQUEST_BLOCKS / run.scenario.threads); n > 0; n--)
        answer_request();
}

/* A thread that has fallen behind does not sleep, and so catches up. */
static void await_tick(const struct timespec *start, long tick)
{
    long ns = start->tv_nsec + tick * (NS_PER_SECOND / TICKS_PER_SECOND);
    struct timespec then = {start->tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};

    if (tick % TICKS_PER_WAKE == 0)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &then, NULL);
}

void serve_traffic(void)
{
    struct timespec start;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long tick = 0;; tick++) {
        await_tick(&start, tick);
        play_traffic(tick);
    }
}

static void *play(void *unused)
{
    bool is_main = gettid() == getpid();
    struct timespec start;

    for (long now = 0; now < run.first_tick; now++)
        run.scenario.tick(now);
    pthread_barrier_wait(&run.aged);
    if (is_main) {
        write_truth();
        puts("ready");
        fflush(stdout);
    }
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long tick = 0; !run.ticks || tick < run.ticks; tick++) {
        await_tick(&start, tick);
        play_traffic(tick);
        run.scenario.tick(run.first_tick + tick);
        if (is_main && (tick + 1) % TICKS_PER_TRUTH == 0)
            write_truth();
    }
    return unused;
}

static const struct scenario *find_scenario(const char *name)
{
    static const struct scenario *const lists[] = {
        lost_scenarios,    retained_scenarios,      object_scenarios,
        mapping_scenarios, fragmentation_scenarios, bounded_scenarios,
    };

    for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++)
        for (const struct scenario *scenario = lists[i]; scenario->name; scenario++)
            if (!strcmp(scenario->name, name))
                return scenario;
    errx(2, "there is no scenario %s", name);
}

static const struct scenario *parse(int count, char **arguments)
{
    static const struct option options[] = {
        {"healthy", no_argument, NULL, 'h'},
        {"age", required_argument, NULL, 'a'},
        {"seconds", required_argument, NULL, 's'},
        {"truth", required_argument, NULL, 't'},
        {0},
    };
    long age = -1;

    for (int option; (option = getopt_long(count, arguments, "", options, NULL)) != -1;) {
        if (option == 'h')
            is_healthy = true;
        else if (option == 'a')
            age = strtol(optarg, NULL, 10);
        else if (option == 's')
            run.ticks = strtol(optarg, NULL, 10) * TICKS_PER_SECOND;
        else if (option != 't')
            errx(2, USAGE);
        else if ((run.truth = open(optarg, O_WRONLY | O_CREAT | O_APPEND, 0644)) < 0)
            err(1, "%s", optarg);
    }
    if (optind != count - 1)
        errx(2, USAGE);

    const struct scenario *scenario = find_scenario(arguments[optind]);
    run.first_tick = (age < 0 ? scenario->age : age) * TICKS_PER_SECOND;
    return scenario;
}

int main(int count, char **arguments)
{
    const struct scenario *scenario = parse(count, arguments);

    run.scenario = *scenario;
    if (scenario->start)
        scenario->start();
    pthread_barrier_init(&run.aged, NULL, (unsigned)scenario->threads);
    for (int i = 1; i < scenario->threads; i++) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, play, NULL))
            errx(1, "cannot start a thread");
    }
    play(NULL);
    if (scenario->finish)
        scenario->finish();
    return 0;
}
