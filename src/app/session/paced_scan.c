#include "app/session/paced_scan.h"

#include "process/proc.h"
#include "process/spare_cpu.h"
#include "trace/capture/gather_blocks.h"
#include "trace/capture/gather_pages.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

/* Long enough for a few steps of the kernel's count of idle time. */
#define FIRST_WATCH_NS (40 * NS_PER_MS)
/* A rest is cut short this often, in case a CPU has become spare or the target's load has changed.
 */
#define LONGEST_REST_NS (250 * NS_PER_MS)
/* Measuring takes long with many CPUs or threads. It gets at most this part of the scan's time. */
#define MEASURING_SHARE 0.1
#define SLOW_SCAN_NS (10 * NS_PER_S)

struct pace_reading {
    uint64_t time_ns;
    uint64_t own_ns;
    uint64_t running_ns;
    struct scheduling scheduling;
};

struct pacer {
    struct paced_scan *scan;
    struct spare_cpu *spare;
    struct pace_reading last;
    uint64_t measuring_ns; /* the CPU time that the last reading took */
    uint64_t in_debt_ns;   /* how long the scan has rested for the budget's sake */
    bool is_in_burst;
    bool lacks_stacks; /* the run ended before the traced blocks were known */
    struct block_gathering gathering;
};

static struct pace_reading read_target(pid_t pid)
{
    return (struct pace_reading){clock_now_ns(), clock_thread_ns(), proc_cpu_ns(pid),
                                 proc_scheduling(pid)};
}

/* A sum over threads falls when one exits. */
static uint64_t rise(uint64_t before, uint64_t after)
{
    return after - MIN(before, after);
}

static void measure(struct pacer *pacer)
{
    struct pace_reading last = pacer->last, now = read_target(pacer->scan->target.pid);
    cpu_set_t cpus = {0};

    sched_getaffinity(0, sizeof(cpus), &cpus);

    struct pace_span span = {
        .length_ns = now.time_ns - last.time_ns,
        .own_ns = now.own_ns - last.own_ns,
        .spare_ns = spare_cpu_take(pacer->spare, &cpus, now.time_ns),
        .running_ns = rise(last.running_ns, now.running_ns),
        .waiting_ns = rise(last.scheduling.waiting_ns, now.scheduling.waiting_ns),
        .switches = rise(last.scheduling.timeslices, now.scheduling.timeslices),
    };
    scan_link_charge(pacer->scan->link, pace_account(pacer->scan->pace, &span));
    pacer->last = now;
    pacer->measuring_ns = clock_thread_ns() - now.own_ns;
}

static const char *or_raise_budget(const struct paced_scan *scan)
{
    return budget_can_rise(scan->pace->limits.budget) ? "raise --budget or " : "";
}

static void note_debt(struct pacer *pacer, uint64_t rest_ns)
{
    const struct paced_scan *scan = pacer->scan;

    if (pacer->in_debt_ns < SLOW_SCAN_NS && pacer->in_debt_ns + rest_ns >= SLOW_SCAN_NS &&
        !scan->turn->is_taken && !scan->pace->limits.whole_machine)
        log_line("the scan of process %d keeps to the budget, since no CPU is spare; for a result "
                 "sooner, %srun `memtrace scan -p %d`",
                 scan->target.pid, or_raise_budget(scan), scan->target.pid);
    pacer->in_debt_ns += rest_ns;
}

static void keep_pace(struct pacer *pacer)
{
    const struct paced_scan *scan = pacer->scan;

    measure(pacer);
    for (uint64_t rest_ns;
         (rest_ns = pace_rest_ns(scan->pace)) && !scan_link_is_closed(scan->link);) {
        double affordable_ns =
            (double)pacer->measuring_ns / MEASURING_SHARE / pace_budgeted_share(scan->pace);

        /* Each measurement adds to a debt, so they must be rare enough for it to be paid. */
        if (pace_debt_ns(scan->pace)) {
            rest_ns = (uint64_t)fmax(fmin((double)rest_ns, LONGEST_REST_NS), affordable_ns);
            note_debt(pacer, rest_ns);
        }
        scan->rest(scan->context, rest_ns);
        measure(pacer);
    }
}

static bool proceed(void *context)
{
    struct pacer *pacer = context;
    uint64_t slice_ns =
        MAX(SCAN_SLICE_NS, (uint64_t)((double)pacer->measuring_ns / MEASURING_SHARE));

    /* A thread that wakes on this CPU would otherwise wait for our time slice to end. */
    if (pace_has_spare_cpu(pacer->scan->pace))
        sched_yield();
    /* The thread's clock takes a system call, and the other does not. */
    if (!pacer->is_in_burst && clock_now_ns() - pacer->last.time_ns >= slice_ns &&
        clock_thread_ns() - pacer->last.own_ns >= slice_ns)
        keep_pace(pacer);
    return !scan_link_is_closed(pacer->scan->link);
}

/* A census should be of one moment, so it goes as far as a burst takes it before it rests. */
static bool on_progress(void *context, const struct scan_progress *progress)
{
    struct pacer *pacer = context;

    pacer->is_in_burst = pacer->is_in_burst && !progress->counted_ns &&
                         clock_thread_ns() - pacer->last.own_ns < SCAN_BURST_NS;
    return proceed(pacer);
}

static void give_traced(void *context, uint64_t before_ns, struct traced_blocks *out)
{
    struct pacer *pacer = context;

    gather_traced_blocks(&pacer->gathering, before_ns, out);
    pacer->lacks_stacks = scan_link_is_closed(pacer->scan->link);
}

static void give_pages(void *context, uint64_t before_ns, struct traced_pages *out)
{
    struct pacer *pacer = context;

    gather_traced_pages(pacer->scan->link, before_ns, out);
    pacer->lacks_stacks = scan_link_is_closed(pacer->scan->link);
}

static void take_findings(void *context, const struct traced_blocks *traced)
{
    struct pacer *pacer = context;

    gather_take_findings(&pacer->gathering, traced);
}

static enum scan_depth choose_depth(const struct paced_scan *scan)
{
    double share = pace_has_spare_cpu(scan->pace) ? 1 : pace_budgeted_share(scan->pace);
    struct process_status status;

    return proc_status(scan->target.pid, &status)
               ? SCAN_WHOLE
               : scan_turn_depth(scan->turn, status.memory.anonymous, share);
}

static int run(struct pacer *pacer, struct scan **out)
{
    const struct paced_scan *scan = pacer->scan;
    struct scan_options options = {.depth = choose_depth(scan),
                                   .start_ns = scan->link->events->context->start_ns,
                                   .proceed = on_progress,
                                   .traced = give_traced,
                                   .pages = give_pages,
                                   .found = take_findings,
                                   .context = pacer};
    struct scan *found = memory_new(1, sizeof(*found));

    pacer->gathering = (struct block_gathering){.link = scan->link,
                                                .growing = &scan->growing[options.depth],
                                                .watched = scan->watched,
                                                .depth = options.depth,
                                                .proceed = proceed,
                                                .context = pacer};

    pacer->is_in_burst = true;

    int result = scanner_run(scan->scanner, &options, found);

    if (result && result != -EINTR) {
        scan_free(found);
        return result;
    }
    if (pacer->in_debt_ns && found->summary.depth < SCAN_WHOLE &&
        (result || options.depth < SCAN_WHOLE))
        scan_add_note(&found->summary, SCAN_NOTE_GAP,
                      "no CPU was spare, and the budget had not yet paid for a whole scan; trace "
                      "for longer, or %srun `memtrace scan -p %d`",
                      or_raise_budget(scan), scan->target.pid);
    else if (options.depth < SCAN_WHOLE && found->summary.depth == SCAN_CENSUS)
        scan_add_note(&found->summary, SCAN_NOTE_GAP,
                      "a whole scan takes long, so a census measured the growth first");
    *out = found;
    return pacer->lacks_stacks ? -EINTR : result;
}

int paced_scan_run(struct paced_scan *scan, struct scan **out, struct error *error)
{
    struct pacer pacer = {.scan = scan, .last = read_target(scan->target.pid)};
    int result = 0;

    *out = NULL;
    pacer.spare = spare_cpu_new("", pacer.last.time_ns);
    scan->rest(scan->context, FIRST_WATCH_NS);
    measure(&pacer);
    if (!scan->scanner)
        result = scanner_open(scan->target.pid, scan->search, &scan->scanner, error);
    keep_pace(&pacer);
    /* The pid may have come to stand for another program before the scanner was opened. */
    if (!result && !scan_link_begin(scan->link, scan->target.process))
        result = -ESRCH;
    if (!result)
        result = run(&pacer, out);
    measure(&pacer);
    gather_free(&pacer.gathering);
    spare_cpu_free(pacer.spare);
    return result;
}
