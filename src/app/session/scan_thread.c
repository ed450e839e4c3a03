#include "app/session/scan_thread.h"

#include "app/session/paced_scan.h"
#include "app/session/scan_turns.h"
#include "base/threads.h"
#include "process/proc.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Each holds descriptors and names. A process without one only takes longer to scan. */
#define MOST_SCANNERS 8

struct scanned_process {
    struct scan_candidate candidate;
    struct scan_turn turn;
    struct scanner *scanner; /* or NULL */
    struct growing_kinds growing[SCAN_WHOLE + 1];
    struct watched_objects watched;
    uint64_t waiting_ns; /* for a CPU, by the end of its last scan */
    bool is_listed;
    bool is_unreadable;
    bool has_result;
    enum scan_depth deepest; /* of its results */
};

struct finished_scan {
    uint32_t process;
    uint64_t time_ns; /* since the recording's start */
    struct scan *scan;
};

struct scan_thread {
    struct scan_link *link;
    pthread_t thread;
    bool is_running;

    /* The thread's own. */
    const struct debug_search *search;
    struct table processes; /* struct scanned_process by id */
    size_t scanners;
    struct scan_calendar calendar;
    struct scan_pace pace;
    bool latest_was_growing;

    /* Shared with the main thread. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t epochs; /* that it has seen */
    ARRAY(struct finished_scan) finished;
};

struct scan_thread *scan_thread_new(struct scan_link *link, const struct capture_options *options,
                                    uint64_t keep_ns)
{
    struct scan_thread *scans = memory_new(1, sizeof(*scans));
    bool wide = options->sampling.whole_machine;

    scans->link = link;
    scans->search = options->debug_search;
    scans->processes = TABLE_OF(struct scanned_process);
    scans->calendar = (struct scan_calendar){
        .end_ns = wide ? 0 : options->duration_ns, .keep_ns = keep_ns, .whole_machine = wide};
    scans->pace = pace_new((struct pace_limits){options->budget, options->sampling.cpu != CPU_OFF,
                                                wide, (unsigned)sysconf(_SC_NPROCESSORS_ONLN)});
    pthread_mutex_init(&scans->lock, NULL);
    pthread_cond_init(&scans->changed, NULL);
    return scans;
}

/* The end of the run cuts it short, and so does the next epoch if `until_epoch` is set. */
static void sleep_for(struct scan_thread *scans, uint64_t length_ns, bool until_epoch)
{
    uint64_t until_ns = clock_now_ns() + MIN(length_ns, 3600 * NS_PER_S);

    pthread_mutex_lock(&scans->lock);
    for (uint32_t epochs = scans->epochs; !scan_link_is_closed(scans->link) &&
                                          !(until_epoch && scans->epochs != epochs) &&
                                          clock_now_ns() < until_ns;)
        thread_wait_until(&scans->changed, &scans->lock, until_ns);
    pthread_mutex_unlock(&scans->lock);
}

static void rest(void *scans, uint64_t length_ns)
{
    sleep_for(scans, length_ns, false);
}

static void close_scanner(struct scan_thread *scans, struct scanned_process *process)
{
    if (!process->scanner)
        return;
    scanner_close(process->scanner);
    process->scanner = NULL;
    scans->scanners--;
}

static void forget_process(struct scan_thread *scans, struct scanned_process *process)
{
    close_scanner(scans, process);
    for (size_t depth = 0; depth < COUNT_OF(process->growing); depth++)
        growing_kinds_free(&process->growing[depth]);
    watched_objects_free(&process->watched);
}

static bool keep_if_listed(uint64_t id, void *value, void *scans)
{
    struct scanned_process *process = value;
    bool is_listed = process->is_listed;

    (void)id;
    process->is_listed = false;
    if (!is_listed)
        forget_process(scans, process);
    return is_listed;
}

/* Returns false once the run has ended. */
static bool update_processes(struct scan_thread *scans)
{
    struct scan_candidates candidates = {0};
    bool is_open = scan_link_list(scans->link, &candidates);

    scans->calendar.round_ns = 0;
    array_each (candidate, &candidates.list) {
        struct scanned_process *process = table_put(&scans->processes, candidate->process);

        if (!process->candidate.process)
            process->turn.found_ns = scan_link_time(scans->link);
        process->candidate = *candidate;
        process->is_listed = true;
        scans->calendar.round_ns += process->turn.ended_ns - process->turn.began_ns;
    }
    array_free(&candidates.list);
    table_filter(&scans->processes, keep_if_listed, scans);
    return is_open;
}

static bool is_growing(const struct scanned_process *process)
{
    return process->candidate.growth_rate >= LEAST_GROWTH_RATE;
}

/* Those that grow have every other turn, however many others there are. Apart from that, it is the
 * one that has waited longer for a scan, or else grows faster. */
static bool comes_before(const struct scan_thread *scans, const struct scanned_process *a,
                         const struct scanned_process *b)
{
    if (is_growing(a) != is_growing(b))
        return is_growing(a) != scans->latest_was_growing;
    if (a->turn.ended_ns != b->turn.ended_ns)
        return a->turn.ended_ns < b->turn.ended_ns;
    return a->candidate.growth_rate > b->candidate.growth_rate;
}

/* Gives NULL if none is due, and then the time at which the first one is. */
static struct scanned_process *choose(const struct scan_thread *scans, uint64_t now,
                                      uint64_t *next_ns)
{
    const struct scan_turn *latest = &scans->calendar.latest;
    uint64_t paid_ns = latest->ended_ns + pace_debt_ns(&scans->pace);
    struct scanned_process *chosen = NULL;

    *next_ns = UINT64_MAX;
    table_each (slot, &scans->processes) {
        struct scanned_process *process = table_value(&scans->processes, slot);
        uint64_t due_ns =
            scan_turn_due_ns(&scans->calendar, &process->turn, process->candidate.memory);

        if (process->is_unreadable)
            continue;
        *next_ns = MIN(*next_ns, MAX(due_ns, paid_ns));
        if (MAX(due_ns, paid_ns) <= now && (!chosen || comes_before(scans, process, chosen)))
            chosen = process;
    }
    return chosen;
}

/* A scan that was stopped must not take the place of one that got as far. */
static void hand_over(struct scan_thread *scans, struct scanned_process *process, struct scan *scan,
                      bool was_stopped)
{
    if (was_stopped && process->has_result && scan->summary.depth <= process->deepest) {
        scan_free(scan);
        return;
    }
    process->has_result = true;
    process->deepest = MAX(process->deepest, scan->summary.depth);
    process->turn.memory = scan->summary.memory.anonymous + scan->summary.memory.swapped;
    pthread_mutex_lock(&scans->lock);
    *array_add(&scans->finished) =
        (struct finished_scan){process->candidate.process, scan_link_time(scans->link), scan};
    pthread_mutex_unlock(&scans->lock);
}

static void take_turn(struct scan_thread *scans, struct scanned_process *process, uint64_t now)
{
    struct paced_scan paced = {scans->link,
                               &scans->pace,
                               scans->search,
                               rest,
                               scans,
                               process->candidate,
                               &process->turn,
                               process->scanner,
                               process->growing,
                               &process->watched};
    struct scan_turn *turn = &process->turn;
    uint64_t began_cpu_ns = clock_thread_ns();
    struct error error;
    struct scan *scan;

    scans->latest_was_growing = is_growing(process);
    double waited_ns =
        (double)proc_scheduling(process->candidate.pid).waiting_ns - (double)process->waiting_ns;
    pace_restart(&scans->pace, now - scans->calendar.latest.ended_ns,
                 turn->is_taken ? waited_ns / (double)MAX(now - turn->ended_ns, 1) : -1);

    int result = paced_scan_run(&paced, &scan, &error);
    scans->scanners += paced.scanner != process->scanner;
    process->scanner = paced.scanner;
    if (scan && !result)
        scan_turn_note_depth(turn, &scan->summary);
    if (scan)
        hand_over(scans, process, scan, result);
    scan_link_end(scans->link);
    process->is_unreadable = !process->scanner && result != -ESRCH;
    if (process->is_unreadable && !scans->calendar.whole_machine) {
        log_line("process %d gets no scans", process->candidate.pid);
        error_print(&error);
    }
    /* Turns go round, so closing the one that was used longest ago would keep none until its next.
     */
    if (result || scans->scanners > MOST_SCANNERS)
        close_scanner(scans, process);

    process->waiting_ns = proc_scheduling(process->candidate.pid).waiting_ns;
    turn->is_taken = true;
    turn->began_ns = now;
    turn->ended_ns = MAX(scan_link_time(scans->link), now);
    turn->cpu_ns = clock_thread_ns() - began_cpu_ns;
    scans->calendar.latest = *turn;
    scans->calendar.latest.found_ns = 0;
}

static void *run(void *context)
{
    struct scan_thread *scans = context;

    thread_give_way();
    while (update_processes(scans)) {
        uint64_t now = scan_link_time(scans->link), next_ns;
        struct scanned_process *process = choose(scans, now, &next_ns);

        if (process)
            take_turn(scans, process, now);
        else
            sleep_for(scans, next_ns - now, true);
    }
    return NULL;
}

int scan_thread_start(struct scan_thread *scans, struct error *error)
{
    int result = thread_start(&scans->thread, run, scans, error);

    scans->is_running = !result;
    return result;
}

/* It waits for the thread once the link is closed. */
static void wake_thread(struct scan_thread *scans)
{
    bool is_over = scan_link_is_closed(scans->link);

    pthread_mutex_lock(&scans->lock);
    scans->epochs++;
    pthread_cond_signal(&scans->changed);
    pthread_mutex_unlock(&scans->lock);
    if (is_over && scans->is_running) {
        pthread_join(scans->thread, NULL);
        scans->is_running = false;
    }
}

/* The process may have ended in an earlier epoch. */
static void add_to_epoch(struct epoch *epoch, const struct finished_scan *finished)
{
    array_each (part, &epoch->processes) {
        if (part->process == finished->process) {
            scan_free(part->scan);
            part->scan = finished->scan;
            return;
        }
    }
    scan_free(finished->scan);
}

void scan_thread_deliver(struct scan_thread *scans, struct epoch *epoch)
{
    size_t kept = 0;

    wake_thread(scans);
    pthread_mutex_lock(&scans->lock);
    array_each (finished, &scans->finished) {
        /* An epoch that ended before the scan did may lack the definitions of its stacks. */
        if (finished->time_ns > epoch->end_ns)
            scans->finished.items[kept++] = *finished;
        else
            add_to_epoch(epoch, finished);
    }
    scans->finished.count = kept;
    pthread_mutex_unlock(&scans->lock);
}

void scan_thread_free(struct scan_thread *scans)
{
    if (!scans)
        return;
    wake_thread(scans);
    array_each (finished, &scans->finished)
        scan_free(finished->scan);
    array_free(&scans->finished);
    table_each (slot, &scans->processes)
        forget_process(scans, table_value(&scans->processes, slot));
    table_free(&scans->processes);
    free(scans);
}
