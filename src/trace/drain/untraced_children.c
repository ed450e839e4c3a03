#include "trace/drain/untraced_children.h"

#include "process/program_name.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Of the budget. Listing /proc may take a quarter of that. */
#define BUDGET_SHARE 0.125
#define LISTING_SHARE 0.25
/* The capture thread answers nothing meanwhile. */
#define MOST_CREDIT_NS (10.0 * NS_PER_MS)
/* Most children that come and go have gone by this age, and cost no reading. */
#define YOUNGEST_NS NS_PER_S
/* For each such rate of growth, in bytes a second, a child is read once more in a round. */
#define RATE_STEP 8192.0
#define MOST_STEPS 64
#define RATE_MEMORY_NS (10.0 * NS_PER_S)
/* A child is recorded once it has gained this much, which most never do. */
#define NOTABLE_GAIN (16U << 10)
/* Bounds the recording. The changes of the others add up until they are among the largest. */
#define MOST_RECORDED 32

struct untraced_child {
    struct tree_member member;
    uint64_t read_ns; /* or when it is old enough for its first reading */
    uint64_t cpu_ns;  /* as of then */
    uint64_t memory;
    uint64_t lowest;
    double rate;       /* lately */
    uint64_t recorded; /* the latest memory that an epoch has had, or 0 */
    uint64_t stack_start;
    char name[CHILD_NAME_BYTES];
    bool has_ended;
    double rank; /* the highest comes first */
};

static void find_new(struct untraced_children *children, uint64_t first_reading_ns)
{
    struct tree_members found = {0};

    process_tree_find_new(&children->tree, &found);
    array_each (child, &children->list)
        child->has_ended |= !process_tree_has(&children->tree, &child->member);
    array_each (member, &found.list)
        *array_add(&children->list) =
            (struct untraced_child){.member = *member, .read_ns = first_reading_ns};
    array_free(&found.list);
}

static bool is_notable(const struct untraced_child *child)
{
    return !child->has_ended && (child->recorded || child->memory >= child->lowest + NOTABLE_GAIN);
}

/* A process that has not run has not grown, and that is far cheaper to ask. */
static void read_child(struct untraced_child *child, uint64_t now)
{
    pid_t pid = child->member.pid;
    uint64_t cpu_ns = proc_cpu_ns(pid), before = child->memory;
    struct process_status status;

    if (!cpu_ns || cpu_ns != child->cpu_ns) {
        if (!proc_status(pid, &status) && status.zombie)
            proc_status(proc_live_thread(pid, 0), &status);
        child->memory = status.memory.anonymous + status.memory.swapped;
        child->has_ended = !status.memory.rss;
    }
    child->lowest = before ? MIN(child->lowest, child->memory) : child->memory;
    if (before)
        child->rate =
            (child->rate * RATE_MEMORY_NS + ((double)child->memory - (double)before) * NS_PER_S) /
            (RATE_MEMORY_NS + (double)(now - child->read_ns));
    child->cpu_ns = cpu_ns;
    child->read_ns = now;
}

void untraced_children_start(struct untraced_children *children,
                             const struct process_table *processes)
{
    const struct capture_options *options = &processes->context->options;

    if (options->follow || options->sampling.whole_machine)
        return;
    process_tree_init(&children->tree);
    array_each (process, &processes->list)
        process_tree_add_root(&children->tree, (*process)->target.pid);
    find_new(children, 0);
    children->earned_ns = clock_now_ns();
    array_each (child, &children->list)
        read_child(child, children->earned_ns);
}

static int by_rank(const void *left, const void *right)
{
    const struct untraced_child *a = left, *b = right;

    return (a->rank < b->rank) - (a->rank > b->rank);
}

static void sort_by_rank(struct untraced_child *children, size_t count)
{
    if (count)
        qsort(children, count, sizeof(*children), by_rank);
}

/* Returns how many it has read. They come first in the list. */
static size_t read_due(struct untraced_children *children, uint64_t now, double until_cpu_ns)
{
    size_t count = 0;

    array_each (child, &children->list) {
        double steps = fmin(fmax(child->rate, 0) / RATE_STEP, MOST_STEPS);
        double waited_ns = (double)now - (double)child->read_ns;

        child->rank = child->has_ended ? -1 : waited_ns * (1 + steps);
    }
    sort_by_rank(children->list.items, children->list.count);
    while (count < children->list.count && children->list.items[count].rank >= 0 &&
           (double)clock_thread_ns() < until_cpu_ns)
        read_child(&children->list.items[count++], now);
    return count;
}

/* The name is read again only after an exec, which moves the stack. */
static void record(struct untraced_child *child, struct epoch *epoch)
{
    pid_t pid = child->member.pid;
    uint64_t stack_start = proc_stat(pid).stack_start;
    struct child_reading *reading = array_add(&epoch->children);

    if (!child->recorded || stack_start != child->stack_start) {
        struct program_name name = program_name_read(pid, proc_live_thread(pid, 0));

        snprintf(child->name, sizeof(child->name), "%s", name.name);
        program_name_free(&name);
    }
    child->stack_start = stack_start;
    child->recorded = child->memory;
    *reading = (struct child_reading){pid, child->member.root, child->memory, ""};
    memcpy(reading->name, child->name, sizeof(reading->name));
}

static void record_changes(struct untraced_child *children, size_t count, struct epoch *epoch)
{
    for (struct untraced_child *child = children; child < children + count; child++)
        child->rank = is_notable(child) ? fabs((double)child->memory - (double)child->recorded) : 0;
    sort_by_rank(children, count);
    for (size_t i = 0; i < count && i < MOST_RECORDED && children[i].rank > 0; i++)
        record(&children[i], epoch);
}

/* The next process with its pid is too young to have a reading in the same epoch. */
static void record_ends(struct untraced_children *children, struct epoch *epoch)
{
    size_t kept = 0;

    array_each (child, &children->list) {
        if (!child->has_ended)
            children->list.items[kept++] = *child;
        else if (child->recorded)
            *array_add(&epoch->children) =
                (struct child_reading){.pid = child->member.pid, .ancestor = child->member.root};
    }
    children->list.count = kept;
}

void untraced_children_read(struct untraced_children *children, const struct trace_context *context,
                            struct epoch *epoch)
{
    double share = context->options.budget * BUDGET_SHARE;
    uint64_t now = clock_now_ns(), began_cpu_ns = clock_thread_ns();

    if (!children->earned_ns)
        return;
    children->credit_ns =
        fmin(children->credit_ns + (double)(now - children->earned_ns) * share, MOST_CREDIT_NS);
    children->earned_ns = now;
    if (children->credit_ns <= 0)
        return;
    if (now >= children->listing_ns) {
        find_new(children, now + YOUNGEST_NS);
        children->listing_ns =
            now + (uint64_t)((double)(clock_thread_ns() - began_cpu_ns) / (share * LISTING_SHARE));
    }

    size_t count = read_due(children, now, (double)began_cpu_ns + children->credit_ns);
    record_changes(children->list.items, count, epoch);
    record_ends(children, epoch);
    children->credit_ns -= (double)(clock_thread_ns() - began_cpu_ns);
}

void untraced_children_free(struct untraced_children *children)
{
    process_tree_free(&children->tree);
    array_free(&children->list);
}
