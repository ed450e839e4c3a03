#include "trace/drain/untraced_children.h"

#include "process/program_name.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of the budget. Listing /proc may take half of that. */
#define BUDGET_SHARE 0.125
/* The capture thread answers nothing meanwhile. */
#define MOST_CREDIT_NS (10.0 * NS_PER_MS)
/* Most children that come and go have gone by this age, and cost no reading. */
#define YOUNGEST_NS NS_PER_S
/* A child that has reached a new high within this time is read so many times as often. */
#define LATELY_NS (10 * NS_PER_S)
#define RISING_FACTOR 16
/* Bounds the recording. The changes of the others add up until they are among the largest. */
#define MOST_READINGS 64

struct untraced_child {
    struct tree_member member;
    uint64_t read_ns; /* or when it is old enough for its first reading */
    uint64_t cpu_ns;  /* as of then */
    uint64_t memory;
    uint64_t highest;
    uint64_t rose_ns;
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

void untraced_children_start(struct untraced_children *children,
                             const struct process_table *processes)
{
    const struct capture_options *options = &processes->context->options;

    if (options->follow || options->sampling.whole_machine)
        return;
    process_tree_init(&children->tree);
    array_each (process, &processes->list)
        process_tree_add_root(&children->tree, (*process)->target.pid);
    children->earned_ns = clock_now_ns();
    children->credit_ns = MOST_CREDIT_NS / 2;
    find_new(children, children->earned_ns);
}

/* A process that has not run has not grown, and that is far cheaper to ask. */
static void read_child(struct untraced_child *child, uint64_t now)
{
    pid_t pid = child->member.pid;
    uint64_t cpu_ns = proc_cpu_ns(pid);
    struct process_status status;

    child->read_ns = now;
    if (cpu_ns && cpu_ns == child->cpu_ns)
        return;
    child->cpu_ns = cpu_ns;
    if (!proc_status(pid, &status) && status.zombie)
        proc_status(proc_live_thread(pid, 0), &status);
    child->memory = status.memory.anonymous + status.memory.swapped;
    child->has_ended = !status.memory.rss;
    if (child->highest && child->memory > child->highest)
        child->rose_ns = now;
    if (child->memory > child->highest)
        child->highest = child->memory;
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
        bool is_rising = child->rose_ns && now - child->rose_ns < LATELY_NS;
        double waited_ns = (double)now - (double)child->read_ns;

        child->rank = child->has_ended ? -1 : waited_ns * (is_rising ? RISING_FACTOR : 1);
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
        child->rank = child->has_ended ? 0 : fabs((double)child->memory - (double)child->recorded);
    sort_by_rank(children, count);
    for (size_t i = 0; i < count && i < MOST_READINGS && children[i].rank > 0; i++)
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
            now + (uint64_t)((double)(clock_thread_ns() - began_cpu_ns) / (share / 2));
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
