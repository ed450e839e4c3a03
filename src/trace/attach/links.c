#include "trace/attach/links.h"

#include "process/proc.h"
#include "trace/attach/code_checks.h"
#include "trace/processes/mappings.h"
#include "trace/processes/plans.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_RETRY_NS (50 * NS_PER_MS)
#define LONGEST_RETRY_NS NS_PER_S
/* Until then, a new program may map files that we have yet to hear of. */
#define START_UP_NS NS_PER_S

#define AS_WORDS(obstacle, words) words,
static const char *const obstacle_words[] = {OBSTACLES(AS_WORDS)};

static const struct {
    enum probe_program program;
    const char *what;
} kinds[LINK_KINDS] = {
    [LINKS_HEAP] = {PROGRAM_HEAP, "its allocations and frees"},
    [LINKS_GROWTH] = {PROGRAM_HEAP, "its allocator's calls of mmap and sbrk between windows"},
    [LINKS_TRIGGERS] = {PROGRAM_TRIGGERS, "its triggers and scopes"},
    [LINKS_MALLCTL] = {PROGRAM_TRIGGERS, "its calls of mallctl"},
};

/* Probes that come and go together. */
struct link_set {
    uint64_t group;          /* the guard's, or 0 while they are out */
    uint64_t released_group; /* the latest that was */
    ARRAY(struct site_list) files;
    enum obstacle obstacle;
    bool was_missing;  /* in the open epoch */
    uint32_t met;      /* a bit for each obstacle that it has ever had */
    bool owes_message; /* that they are in again */
};

struct process_links {
    struct link_set sets[LINK_KINDS];
    uint64_t retry_ns;
    uint64_t retry_wait_ns;
    bool has_copied_code;
    ARRAY(const struct object *) trigger_files;
};

void links_init(struct traced_process *process, const struct traced_process *parent)
{
    process->links = memory_new(1, sizeof(*process->links));
    process->links->has_copied_code = parent && parent->links->has_copied_code;
}

void links_free(struct traced_process *process)
{
    array_free(&process->links->trigger_files);
    free(process->links);
}

bool links_are_in(const struct traced_process *process, enum link_kind kind)
{
    return process->links->sets[kind].group;
}

enum obstacle links_obstacle(const struct traced_process *process, enum link_kind kind)
{
    return process->links->sets[kind].obstacle;
}

void links_clear_obstacle(struct traced_process *process, enum link_kind kind)
{
    process->links->sets[kind].obstacle = OBSTACLE_NONE;
}

bool links_had_obstacle(const struct traced_process *process, enum link_kind kind)
{
    return process->links->sets[kind].met;
}

uint64_t links_release(struct traced_process *process, enum link_kind kind)
{
    struct link_set *set = &process->links->sets[kind];
    uint64_t group = set->group;

    array_each (sites, &set->files) {
        object_release(sites->object);
        array_free(&sites->list);
    }
    array_free(&set->files);
    set->released_group = group ? group : set->released_group;
    set->group = 0;
    return group;
}

void links_remove(struct traced_process *process, enum link_kind kind)
{
    uint64_t group = links_release(process, kind);

    /* Its descendants lose the breakpoints with it. */
    if (kind == LINKS_HEAP) {
        process->state->heap = process->state->heap_after_exec = HEAP_STATE_OFF;
        process->state->heap_probed_ns = 0;
    }
    if (group)
        guard_detach(process->context->guard, group);
}

void links_sweep(struct traced_process *process)
{
    for (enum link_kind kind = 0; kind < LINK_KINDS; kind++) {
        array_each (sites, &process->links->sets[kind].files)
            guard_sweep(process->context->guard, &process->context->kernel, sites);
    }
}

static void retry_later(struct traced_process *process, bool at_once)
{
    struct process_links *links = process->links;
    uint64_t wait = at_once && !links->retry_wait_ns ? 0 : FIRST_RETRY_NS;

    links->retry_ns = clock_now_ns() + MAX(wait, links->retry_wait_ns);
    links->retry_wait_ns = MIN(MAX(2 * links->retry_wait_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
    process_request_update(process);
}

static void block(struct traced_process *process, enum link_kind kind, enum obstacle obstacle)
{
    struct link_set *set = &process->links->sets[kind];

    links_remove(process, kind);
    /* A window is a sample, so one that is given up loses nothing. */
    if (obstacle == OBSTACLE_LATE &&
        (kind == LINKS_GROWTH || (kind == LINKS_HEAP && !process_probes_stay(process))))
        return;
    set->obstacle = obstacle;
    set->was_missing = true;
    retry_later(process, obstacle == OBSTACLE_MISSING);
    if (set->met >> obstacle & 1)
        return;
    set->met |= 1U << obstacle;
    if (process->context->options.sampling.whole_machine)
        return;
    set->owes_message = true;
    log_line("process %d %s; for now, %s are not seen", process->target.pid,
             obstacle_words[obstacle], kinds[kind].what);
}

/* A thread's wait for the guard counts as a cost of the probes, so we may have taken them out for
 * the budget's sake before the guard's report came. Its reason holds all the same. */
static bool is_about(const struct guard_report *report, const struct link_set *set)
{
    return set->group ? set->group == report->group
                      : set->released_group == report->group && report->obstacle != OBSTACLE_LATE;
}

void links_take_reports(struct process_table *processes)
{
    struct guard_report report;

    while (guard_next_report(processes->context->guard, &report)) {
        struct traced_process *process = processes->by_slot[report.slot % MAX_PROCESSES];

        if (process && report.obstacle == OBSTACLE_COPIED)
            process->links->has_copied_code = true;
        for (enum link_kind kind = 0; process && report.group && kind < LINK_KINDS; kind++) {
            if (is_about(&report, &process->links->sets[kind]))
                block(process, kind, report.obstacle);
        }
    }
    if (!guard_has_ended(processes->context->guard))
        return;
    /* Between windows there is no probe whose loss would show it. */
    array_each (process, &processes->list) {
        if (!(*process)->exited && heap_mode_has((*process)->mode, MODE_USES_WINDOWS) &&
            !links_obstacle(*process, LINKS_HEAP))
            block(*process, LINKS_HEAP, OBSTACLE_NO_GUARD);
    }
}

/* What is found may only show that our picture of its mappings is out of date. In the midst of an
 * exec there is no new one to be had, and probes that are in then stay until the next check. */
static enum obstacle find_obstacle(struct traced_process *process, const struct site_list *sites,
                                   bool is_probed)
{
    /* Until its exec has ended, a launched command is known only by the mappings that it is losing.
     */
    if (is_probed && !process->program)
        return OBSTACLE_NONE;

    enum obstacle obstacle =
        code_find_obstacle(process, sites, is_probed, process->links->has_copied_code);

    if (obstacle && process->program) {
        uint64_t read_ns = process->target.read_ns;

        mappings_reread(process);
        process_request_update(process);
        if (is_probed && process->target.read_ns == read_ns)
            return OBSTACLE_NONE;
        obstacle = code_find_obstacle(process, sites, is_probed, process->links->has_copied_code);
    }
    return process->state->id == process->program ? obstacle : OBSTACLE_NONE;
}

void links_note_trigger_file(struct traced_process *process, const struct object *object)
{
    *array_add(&process->links->trigger_files) = object;
}

static bool is_planned(const struct traced_process *process, const struct object *object)
{
    array_each (file, &process->links->trigger_files) {
        if (*file == object)
            return true;
    }
    return plans_cover(process, object);
}

void links_publish_code(struct traced_process *process)
{
    const struct traced_program *program = program_of(process);
    struct process_state *state = process->state;
    size_t count = 0;

    if (!state->probed_code_of)
        return;
    __atomic_store_n(&state->probed_code_of, PROBED_CODE_UNKNOWN, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    array_each (mapping, &process->target.layout.current) {
        if (!mapping->module || !is_planned(process, mapping->module->object))
            continue;
        /* They are sorted, so the last range can take in all the rest. */
        if (count < PROBED_RANGES)
            state->probed_code[count++] = (struct file_piece){mapping->start, 0, mapping->offset,
                                                              object_size(mapping->module->object)};
        state->probed_code[count - 1].end = mapping->end;
    }
    while (count < PROBED_RANGES)
        state->probed_code[count++] = (struct file_piece){0};
    if (process_probes_stay(process) && links_are_in(process, LINKS_HEAP))
        code_choose_checked_sites(process);
    if (program && (!program->from_start || clock_now_ns() - program->began_ns > START_UP_NS))
        __atomic_store_n(&state->probed_code_of, program->id, __ATOMIC_SEQ_CST);
}

static int attach(struct traced_process *process, enum link_kind kind,
                  const struct site_list *sites)
{
    struct link_set *set = &process->links->sets[kind];
    const struct process_code *target = &process->target;
    struct probe_link link;
    int result = kernel_choose_link(&process->context->kernel, kinds[kind].program, target->pid,
                                    target->thread, &link);

    if (result)
        return result;
    if (!process->state->probed_code_of)
        process->state->probed_code_of = PROBED_CODE_UNKNOWN;
    links_publish_code(process);
    if (kind == LINKS_HEAP && !process->state->heap_probed_ns)
        process->state->heap_probed_ns = clock_now_ns();
    if (!set->group)
        set->group = guard_new_group(process->context->guard);

    struct site_list *kept = array_add(&set->files);
    *kept = *sites;
    object_hold(kept->object);
    array_unshare(&kept->list);
    result = guard_attach(process->context->guard,
                          (struct link_group){set->group, process->slot, kind == LINKS_HEAP}, link,
                          sites);
    /* Its traps are counted by its own probes from here on. */
    if (kind == LINKS_HEAP)
        bpf_map_delete_elem(process->context->kernel.maps[MAP_DESCENDANTS], &target->pid);
    return result;
}

static bool is_alive(const struct traced_process *process)
{
    struct process_status status;

    return !proc_status(process->target.thread, &status) && status.memory.rss;
}

int links_add(struct traced_process *process, enum link_kind kind, const struct site_list *sites)
{
    if (process->links->sets[kind].obstacle || !sites->list.count)
        return 0;

    uint32_t changes = __atomic_load_n(&process->state->code_changes, __ATOMIC_SEQ_CST);
    enum obstacle obstacle = find_obstacle(process, sites, false);
    int result = obstacle ? 0 : attach(process, kind, sites);

    if (result == -EBUSY)
        obstacle = OBSTACLE_DEBUGGER;
    else if (result == -EPIPE)
        obstacle = OBSTACLE_NO_GUARD;
    else if (result && is_alive(process))
        obstacle = OBSTACLE_FAILED;
    else if (!result && !obstacle &&
             changes != __atomic_load_n(&process->state->code_changes, __ATOMIC_SEQ_CST))
        obstacle = find_obstacle(process, sites, true);
    if (obstacle)
        block(process, kind, obstacle);
    return result == -EBUSY || result == -EPIPE ? 0 : result;
}

int links_explain_failure(int code, const struct object *object, pid_t pid, struct error *error)
{
    error_set(error, code, "cannot probe %s in process %d: %s", object_name(object), pid,
              strerror(-code));
    return error_remedy(error, code, "%s",
                        code == -ESRCH ? "it has exited; start it again"
                                       : "the kernel needs CONFIG_UPROBE_EVENTS, and the "
                                         "file must be on a file system that uprobes support");
}

bool links_check(struct traced_process *process, enum link_kind kind)
{
    struct link_set *set = &process->links->sets[kind];
    enum obstacle obstacle = OBSTACLE_NONE;

    array_each (sites, &set->files)
        obstacle = obstacle ? obstacle : find_obstacle(process, sites, true);
    /* The guard reports before it takes breakpoints out, and knows why. */
    if (obstacle && !guard_catch_up(process->context->guard))
        obstacle = OBSTACLE_NO_GUARD;
    links_take_reports(process->table);
    if (obstacle && set->group)
        block(process, kind, obstacle);
    if (set->group && set->owes_message && is_alive(process)) {
        log_line("process %d is probed again, and %s are seen", process->target.pid,
                 kinds[kind].what);
        set->owes_message = false;
    }
    return set->group;
}

void links_note_exec(struct traced_process *process)
{
    process->links->has_copied_code = false;
}

void links_note_exit(struct traced_process *process)
{
    if (process->state->code_changes)
        guard_catch_up(process->context->guard);
    links_take_reports(process->table);
    if (code_has_lost_checked_site(process))
        block(process, LINKS_HEAP, OBSTACLE_MISSING);
}

uint64_t links_retry_ns(const struct traced_process *process)
{
    return process->links->retry_ns;
}

void links_cancel_retry(struct traced_process *process)
{
    process->links->retry_ns = 0;
}

bool links_begin_retry(struct traced_process *process)
{
    if (!process->links->retry_ns || clock_now_ns() < process->links->retry_ns)
        return false;
    links_cancel_retry(process);
    /* An attach waits for every slow close, and holds up this thread. */
    if (process_detaches_quickly(process) || !guard_is_detaching(process->context->guard, false))
        return true;
    retry_later(process, false);
    return false;
}

void links_check_process(struct traced_process *process)
{
    for (enum link_kind kind = 0; !process->exited && kind < LINK_KINDS; kind++) {
        if (process->links->sets[kind].group)
            links_check(process, kind);
    }
}

void links_check_all(struct process_table *processes)
{
    links_take_reports(processes);
    for (size_t i = 0; i < processes->list.count; i++) {
        struct traced_process *process = processes->list.items[i];

        links_check_process(process);
        if (!process->exited && process->state->probed_code_of != process->program)
            links_publish_code(process);
    }
}

/* Growth probes only add to what windows see, and each epoch says whether they were in. Of a whole
 * machine's processes, none is expected to be probed in every epoch. */
void links_count_missing(struct process_table *processes)
{
    array_each (process, &processes->list) {
        bool is_missing = false;

        for (enum link_kind kind = 0; kind < LINK_KINDS; kind++) {
            struct link_set *set = &(*process)->links->sets[kind];

            is_missing |= set->was_missing && kind != LINKS_GROWTH;
            set->was_missing = set->obstacle && !(*process)->exited &&
                               !processes->context->options.sampling.whole_machine;
        }
        processes->context->open.losses[LOSS_UNPROBED] += is_missing;
    }
}
