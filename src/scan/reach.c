#include "scan/reach.h"

#include "process/kernel_words.h"
#include "process/live_image.h"
#include "process/proc.h"
#include "scan/doubts.h"
#include "scan/edges.h"
#include "scan/python_holders.h"
#include "scan/revival.h"
#include "scan/thread_roots.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LEAST_PASSES 2
#define MOST_CHEAP_PASSES 16
/* None of its blocks is called certainly lost, however many passes there are. */
#define PYTHONS_CHEAP_PASSES 4
#define MOST_PASSES 32
#define MOST_QUIET_PASSES 8
/* The passes end once this few missed pointers are to be expected. */
#define EXPECTED_MISSES 0.001
#define WALKS_PER_PASS 2
#define CHEAP_BYTES (64ULL << 20)
/* Many mappings, threads or untouched pages make a pass slow, although it reads little. */
#define CHEAP_NS NS_PER_S
/* So that the process does some work between two passes, and its threads give their registers. */
#define SHORTEST_PASS_NS (10 * NS_PER_MS)
/* One in so many of the blocks. */
#define UNHELD_SHARE 32
#define LINKED_SHARE 512
/* A pass that finds no missed pointer still leaves room for a few. */
#define FEW_POINTERS 3

static bool seems_to_have_lost(const struct graph *graph)
{
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++)
        if (!(graph->nodes[block].flags & BLOCK_ALIVE))
            return true;
    return false;
}

static void rebuild_layout(struct heap_reading *reading)
{
    scan_layout_build(&reading->layout, reading->image, reading->walks, &reading->registers);
    reading->roots.end = 0;
}

static void refresh(struct heap_reading *reading)
{
    image_refresh(reading->image);
    rebuild_layout(reading);
}

static void hold_all(struct heap_reading *reading, const uint64_t *words, size_t count,
                     const char *root)
{
    for (size_t i = 0; i < count; i++)
        holders_hold(&reading->holders, block_list_find(&reading->graph.blocks, words[i]),
                     roots_called(&reading->roots, root, RANK_MAPPING));
}

static void follow_kernel_words(struct heap_reading *reading)
{
    struct kernel_words words;

    kernel_words_read(reading->image, &words);
    hold_all(reading, words.of_epoll.items, words.of_epoll.count, "[epoll data]");
    hold_all(reading, words.of_timers.items, words.of_timers.count, "[timer data]");
    reading->has_kernel_queues = words.has_io_uring;
    array_each (mapping, &reading->image->mappings)
        reading->has_kernel_queues |= text_starts_with(mapping->path, "/[aio]");
    kernel_words_free(&words);
}

/* The kernel adds a running thread's time only at its ticks. */
static bool has_stood_still(const struct heap_reading *reading, uint64_t cpu_ns)
{
    array_each (thread, &reading->image->threads)
        if (!thread->stack_pointer && !thread->has_exited)
            return false;
    return cpu_ns && proc_cpu_ns(reading->image->pid) == cpu_ns;
}

static void run_pass(struct revival *revival, struct thread_roots *threads)
{
    struct heap_reading *reading = revival->reading;
    uint64_t due = clock_now_ns() + SHORTEST_PASS_NS;

    thread_roots_ask(threads, reading);
    revival_pass(revival);

    uint64_t now = clock_now_ns();
    if (now < due)
        usleep((useconds_t)((due - now) / NS_PER_US));
    thread_roots_take(threads, reading);
}

/* A freed block can look unchanged: jemalloc writes nothing into it, and a purged page is all
 * zeroes each time. Then only a walk shows that it was freed, and a busy block can look in use to
 * two walks in a row. So walks are repeated while they are cheap, or revive blocks. The image
 * must be fresh. */
static void walk_again(struct revival *revival, uint64_t most_bytes)
{
    struct heap_reading *reading = revival->reading;
    uint64_t first_byte = reading->image->bytes_read;

    for (unsigned walks = 0; walks < WALKS_PER_PASS && seems_to_have_lost(&reading->graph);
         walks++) {
        uint64_t start = reading->image->bytes_read;
        size_t before = revival->revived;

        if ((walks || revival->has_quiet_walk) &&
            start - first_byte + revival->walk_bytes > most_bytes)
            return;
        if (walks)
            image_refresh(reading->image);
        revival_walk(revival);
        revival->walk_bytes = reading->image->bytes_read - start;
        revival->has_quiet_walk = revival->revived == before;
    }
}

struct decay {
    size_t latest; /* how many blocks the latest pass that revived any has revived */
    unsigned latest_pass;
    double share; /* the most that a pass has revived, against the one before it */
};

static void decay_add(struct decay *decay, unsigned pass, size_t revived)
{
    if (decay->latest)
        decay->share = MAX(decay->share, pow((double)revived / (double)decay->latest,
                                             1.0 / (pass - decay->latest_pass)));
    decay->latest = revived;
    decay->latest_pass = pass;
}

/* Each pass misses a share of the pointers that the passes before it have missed. That share is
 * small while the process happens not to run, so the largest counts. */
static bool has_settled(const struct decay *decay, unsigned passes)
{
    unsigned quiet = passes - decay->latest_pass;

    return quiet >= MOST_QUIET_PASSES ||
           (quiet && (double)decay->latest * pow(decay->share, quiet + 1) <= EXPECTED_MISSES);
}

static void confirm(struct heap_reading *reading, struct thread_roots *threads)
{
    struct process_image *image = reading->image;
    uint64_t first_byte = image->bytes_read, first_ns = clock_thread_ns();
    unsigned cheap_passes = reading->python.minor ? PYTHONS_CHEAP_PASSES : MOST_CHEAP_PASSES;
    struct decay decay = {0};
    struct revival revival;

    revival_init(&revival, reading);
    while (!image_has_ended(image) && seems_to_have_lost(&reading->graph)) {
        uint64_t pass_start = image->bytes_read;
        size_t before = revival.revived;

        run_pass(&revival, threads);

        uint64_t pass_bytes = image->bytes_read - pass_start;
        bool is_cheap =
            image->bytes_read - first_byte < CHEAP_BYTES && clock_thread_ns() - first_ns < CHEAP_NS;
        image_refresh(image);
        walk_again(&revival, is_cheap ? pass_bytes : pass_bytes / 4);
        rebuild_layout(reading);
        revival_watch_busy(&revival, MAX(pass_bytes / 4, CHEAP_BYTES));

        size_t revived = revival.revived - before;
        reading->moving_pointers = FEW_POINTERS + revived;
        if (revived)
            decay_add(&decay, revival.passes, revived);
        if (revival.passes == MOST_PASSES ||
            (revival.passes >= (is_cheap ? cheap_passes : LEAST_PASSES) &&
             has_settled(&decay, revival.passes)))
            break;
    }
    revival_free(&revival);
}

/* They take a walk. It is spared if the globals hold nearly all, and the rest is no long list. */
static bool needs_young_blocks(const struct graph *graph, bool is_walk_cheap)
{
    uint64_t linked = 0, unheld = 0;

    for (uint32_t block = 0; block < block_count(&graph->blocks); block++) {
        if (graph->nodes[block].flags & BLOCK_HELD)
            continue;
        unheld++;
        graph_each_edge (edge, graph, block)
            linked += !(graph->nodes[*edge].flags & BLOCK_HELD);
    }
    return linked * LINKED_SHARE > block_count(&graph->blocks) ||
           (is_walk_cheap && unheld * UNHELD_SHARE > block_count(&graph->blocks));
}

static void hold_reached(struct heap_reading *reading, uint64_t cpu_ns, bool is_walk_cheap)
{
    struct holders *holders = &reading->holders;

    if (reading->python.minor)
        python_hold_variables(reading);
    holders_hold_offered(holders, RANK_GLOBAL);
    if (reading->young.strays.count && !has_stood_still(reading, cpu_ns) &&
        needs_young_blocks(&reading->graph, is_walk_cheap)) {
        refresh(reading);
        young_read(&reading->young, &reading->graph, reading->image, reading->walks);
    }
    young_follow(&reading->young, holders, RANK_GLOBAL);
    for (enum root_rank rank = RANK_THREAD; rank < RANK_UNSURE; rank++) {
        holders_hold_offered(holders, rank);
        young_follow(&reading->young, holders, rank);
    }
    holders_follow_weak_edges(holders);
    holders_hold_offered(holders, RANK_UNSURE);
    young_free(&reading->young);
}

static void hold_moved(struct heap_reading *reading)
{
    const struct graph *graph = &reading->graph;
    uint16_t root = roots_of_moved(&reading->roots);

    for (uint32_t block = 0; block < block_count(&graph->blocks); block++)
        if (graph->nodes[block].flags & BLOCK_ALIVE)
            holders_hold(&reading->holders, block, root);
}

void reach_decide(struct heap_reading *reading, uint64_t cpu_ns, const char **stage)
{
    uint64_t walk_bytes = reading->image->bytes_read;
    struct thread_roots threads = {0};

    *stage = "following pointers";
    refresh(reading);
    edges_read(reading);
    if (!image_proceed(reading->image))
        return;
    hold_reached(reading, cpu_ns, walk_bytes < MAX(reading->image->bytes_read / 4, CHEAP_BYTES));
    if (!seems_to_have_lost(&reading->graph))
        return;
    *stage = "checking the blocks that seem lost";
    follow_kernel_words(reading);
    refresh(reading);
    thread_roots_take(&threads, reading);

    bool is_still = has_stood_still(reading, cpu_ns);
    if (is_still)
        doubts_drop_leftovers(reading);
    holders_hold_offered(&reading->holders, RANK_LEFTOVER);
    if (reading->python.minor)
        python_hold_cycles(&reading->roots);
    if (!is_still)
        confirm(reading, &threads);
    thread_roots_free(&threads);
    hold_moved(reading);
}
