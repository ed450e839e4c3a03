/* A heap to scan: a table of blocks of 200 bytes on average, or of chains of them, which one thread
 * replaces and moves without pause. One block in a thousand is lost from the start.
 *
 * usage: large-heap BLOCKS CHAIN_LENGTH
 *
 * It answers each line of input with one line:
 *   lap    the steps a second since the last lap, and the milliseconds of the longest stall and of
 *          the longest mapping and unmapping of a page
 *   check  the seconds of one check by LeakSanitizer, which must be preloaded */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define STEPS_PER_ROUND 32
/* Often enough to meet any stall of a millisecond, and too seldom to set the pace. */
#define MAPPING_PERIOD_NS 500000

struct node {
    struct node *next;
    uint64_t key;
    char text[];
};

int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

static struct node **chains;
static size_t chain_count;
static uint64_t seed = 1, steps, longest_round_ns, longest_mapping_ns;

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000UL + now.tv_nsec;
}

static size_t random_below(size_t limit)
{
    seed = seed * 6364136223846793005UL + 1442695040888963407UL;
    return (seed >> 33) % limit;
}

static struct node *new_node(struct node *next)
{
    size_t size = 24 + random_below(353);
    struct node *node = malloc(size);

    if (!node)
        abort();
    *node = (struct node){next, seed};
    memset(node->text, 'a' + (int)random_below(26), size - sizeof(*node));
    return node;
}

/* Replaces a chain's first or second block, and swaps the chain with another. */
static void step(void)
{
    struct node **chain = &chains[random_below(chain_count)];
    struct node **link = random_below(2) || !(*chain)->next ? chain : &(*chain)->next, *old = *link;

    *link = new_node(old->next);
    free(old);

    struct node **other = &chains[random_below(chain_count)], *head = *chain;
    *chain = *other;
    *other = head;
}

static void keep_longest(uint64_t *longest, uint64_t ns)
{
    if (ns > __atomic_load_n(longest, __ATOMIC_RELAXED))
        __atomic_store_n(longest, ns, __ATOMIC_RELAXED);
}

static void *churn(void *unused)
{
    for (uint64_t began = now_ns(), mapped = began;;) {
        for (int i = 0; i < STEPS_PER_ROUND; i++)
            step();

        uint64_t ended = now_ns();
        if (ended - mapped >= MAPPING_PERIOD_NS) {
            mapped = ended;
            munmap(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                   4096);
            ended = now_ns();
            keep_longest(&longest_mapping_ns, ended - mapped);
        }
        keep_longest(&longest_round_ns, ended - began);
        __atomic_fetch_add(&steps, STEPS_PER_ROUND, __ATOMIC_RELAXED);
        began = ended;
    }
    return unused;
}

static double take(uint64_t *counter)
{
    return (double)__atomic_exchange_n(counter, 0, __ATOMIC_RELAXED);
}

static void answer(const char *line)
{
    static uint64_t lap_began;
    uint64_t began = now_ns();

    if (!strcmp(line, "check\n") && __lsan_do_recoverable_leak_check) {
        __lsan_do_recoverable_leak_check();
        printf("%f\n", (double)(now_ns() - began) / 1e9);
    } else if (!strcmp(line, "lap\n")) {
        printf("%f %f %f\n", take(&steps) * 1e9 / (double)(began - lap_began),
               take(&longest_round_ns) / 1e6, take(&longest_mapping_ns) / 1e6);
        lap_began = began;
    } else {
        puts("unknown command");
    }
}

int main(int count, char **arguments)
{
    pthread_t thread;
    char line[64];
    size_t length = count == 3 ? strtoul(arguments[2], NULL, 10) : 0;

    chain_count = length ? strtoul(arguments[1], NULL, 10) / length : 0;
    if (!chain_count || !(chains = calloc(chain_count, sizeof(*chains)))) {
        fputs("usage: large-heap BLOCKS CHAIN_LENGTH\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < chain_count * length; i++) {
        struct node **chain = &chains[i < chain_count ? i : random_below(chain_count)];

        *chain = new_node(*chain);
        if (i % 1000 == 0)
            new_node(NULL);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    pthread_create(&thread, NULL, churn, NULL);
    puts("ready");
    while (fgets(line, sizeof(line), stdin))
        answer(line);
    _Exit(0);
}
