/* A process's sets of probes. A set is in whole, or is out and counted as missing: with only some
 * of its sites, calls would be seen to begin and not to end. */
#include "trace/capture/state.h"

#include <bpf/bpf.h>
#include <errno.h>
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

uint64_t links_release(struct process *process, enum link_kind kind)
{
    struct link_set *set = &process->links[kind];
    uint64_t group = set->group;

    array_each (sites, &set->files) {
        object_release(sites->object);
        array_free(&sites->list);
    }
    array_free(&set->files);
    set->group = 0;
    return group;
}

void links_remove(struct capture *capture, struct process *process, enum link_kind kind)
{
    uint64_t group = links_release(process, kind);

    /* Its descendants lose the breakpoints with it. */
    if (kind == LINKS_HEAP) {
        process->state->heap = process->state->heap_after_exec = HEAP_STATE_OFF;
        process->state->heap_probed_ns = 0;
    }
    if (group)
        guard_detach(capture->guard, group);
}

static void retry_later(struct capture *capture, struct process *process, bool at_once)
{
    uint64_t wait = at_once && !process->retry_wait_ns ? 0 : FIRST_RETRY_NS;

    process->retry_ns = clock_now_ns() + MAX(wait, process->retry_wait_ns);
    process->retry_wait_ns = MIN(MAX(2 * process->retry_wait_ns, FIRST_RETRY_NS), LONGEST_RETRY_NS);
    process_wants_attention(capture, process);
}

static void block(struct capture *capture, struct process *process, enum link_kind kind,
                  enum obstacle obstacle)
{
    struct link_set *set = &process->links[kind];

    links_remove(capture, process, kind);
    /* A window is a sample, so one that is given up loses nothing. */
    if (obstacle == OBSTACLE_LATE &&
        (kind == LINKS_GROWTH || (kind == LINKS_HEAP && !probes_stay(process))))
        return;
    set->obstacle = obstacle;
    set->was_missing = true;
    capture->has_missed_triggers |= kind == LINKS_TRIGGERS;
    retry_later(capture, process, obstacle == OBSTACLE_MISSING);
    if (set->told >> obstacle & 1 || capture->options.sampling.whole_machine)
        return;
    set->told |= 1U << obstacle;
    set->awaits_good_news = true;
    notice("process %d %s; for now, %s are not seen", process->target.pid, obstacle_words[obstacle],
           kinds[kind].what);
}

void links_take_reports(struct capture *capture)
{
    struct guard_report report;

    while (guard_next_report(capture->guard, &report)) {
        struct process *process = capture->by_slot[report.slot % MAX_PROCESSES];

        if (process && report.obstacle == OBSTACLE_COPIED)
            process->has_copied_code = true;
        for (enum link_kind kind = 0; process && report.group && kind < LINK_KINDS; kind++) {
            if (process->links[kind].group == report.group)
                block(capture, process, kind, report.obstacle);
        }
    }
}

/* What is found may only show that our picture of its mappings is out of date. In the midst of an
 * exec there is no new one to be had, and probes that are in then stay until the next check. */
static enum obstacle find_obstacle(struct capture *capture, struct process *process,
                                   const struct site_list *sites, bool is_probed)
{
    enum obstacle obstacle = code_find_obstacle(process, sites, is_probed);

    if (obstacle && process->image) {
        uint64_t read_ns = process->target.read_ns;

        mappings_reread(capture, process);
        process_wants_attention(capture, process);
        if (is_probed && process->target.read_ns == read_ns)
            return OBSTACLE_NONE;
        obstacle = code_find_obstacle(process, sites, is_probed);
    }
    return process->state->id == process->image ? obstacle : OBSTACLE_NONE;
}

static bool is_planned(const struct capture *capture, const struct process *process,
                       const struct object *object)
{
    array_each (plan, &process->plans.list) {
        if (plan->object == object)
            return true;
    }
    array_each (index, &process->trigger_files) {
        if (capture->trigger_files.items[*index].module->object == object)
            return true;
    }
    return false;
}

void links_publish_code(const struct capture *capture, struct process *process)
{
    const struct image *image = image_find(capture, process->image);
    struct process_state *state = process->state;
    size_t count = 0;

    if (!state->probed_code_of)
        return;
    __atomic_store_n(&state->probed_code_of, PROBED_CODE_UNKNOWN, __ATOMIC_SEQ_CST);
    array_each (mapping, &process->target.layout.current) {
        if (!mapping->module || !is_planned(capture, process, mapping->module->object))
            continue;
        /* They are sorted, so the last range can take in all the rest. */
        if (count < PROBED_RANGES)
            state->probed_code[count++] = (struct file_piece){mapping->start, 0, mapping->offset,
                                                              object_size(mapping->module->object)};
        state->probed_code[count - 1].end = mapping->end;
    }
    while (count < PROBED_RANGES)
        state->probed_code[count++] = (struct file_piece){0};
    code_choose_checked_sites(process);
    if (image && (!image->from_start || clock_now_ns() - image->began_ns > START_UP_NS))
        __atomic_store_n(&state->probed_code_of, image->id, __ATOMIC_SEQ_CST);
}

static int attach(struct capture *capture, struct process *process, enum link_kind kind,
                  const struct site_list *sites)
{
    struct link_set *set = &process->links[kind];
    const struct process_code *target = &process->target;
    struct probe_link link;
    int result = kernel_choose_link(&capture->kernel, kinds[kind].program, target->pid,
                                    target->thread, &link);

    if (result)
        return result;
    if (!process->state->probed_code_of)
        process->state->probed_code_of = PROBED_CODE_UNKNOWN;
    links_publish_code(capture, process);
    if (kind == LINKS_HEAP && !process->state->heap_probed_ns)
        process->state->heap_probed_ns = clock_now_ns();
    if (!set->group)
        set->group = guard_new_group(capture->guard);

    struct site_list *kept = array_add(&set->files);
    *kept = *sites;
    object_hold(kept->object);
    array_unshare(&kept->list);
    result = guard_attach(capture->guard,
                          (struct link_group){set->group, process->slot, kind == LINKS_HEAP}, link,
                          sites);
    /* Its traps are counted by its own probes from here on. */
    if (kind == LINKS_HEAP)
        bpf_map_delete_elem(capture->kernel.maps[MAP_DESCENDANTS], &target->pid);
    return result;
}

static bool is_alive(const struct process *process)
{
    struct process_status status;

    return !proc_status(process->target.thread, &status) && status.memory.rss;
}

int links_add(struct capture *capture, struct process *process, enum link_kind kind,
              const struct site_list *sites)
{
    if (process->links[kind].obstacle || !sites->list.count)
        return 0;

    uint32_t changes = __atomic_load_n(&process->state->code_changes, __ATOMIC_SEQ_CST);
    enum obstacle obstacle = find_obstacle(capture, process, sites, false);
    int result = obstacle ? 0 : attach(capture, process, kind, sites);

    if (result == -EBUSY)
        obstacle = OBSTACLE_DEBUGGER;
    else if (result == -EPIPE)
        obstacle = OBSTACLE_NO_GUARD;
    else if (result && is_alive(process))
        obstacle = OBSTACLE_FAILED;
    else if (!result && !obstacle &&
             changes != __atomic_load_n(&process->state->code_changes, __ATOMIC_SEQ_CST))
        obstacle = find_obstacle(capture, process, sites, true);
    if (obstacle)
        block(capture, process, kind, obstacle);
    return result == -EBUSY || result == -EPIPE ? 0 : result;
}

bool links_check(struct capture *capture, struct process *process, enum link_kind kind)
{
    struct link_set *set = &process->links[kind];
    enum obstacle obstacle = OBSTACLE_NONE;

    array_each (sites, &set->files)
        obstacle = obstacle ? obstacle : find_obstacle(capture, process, sites, true);
    /* The guard reports before it takes breakpoints out, and knows why. */
    if (obstacle && !guard_catch_up(capture->guard))
        obstacle = OBSTACLE_NO_GUARD;
    links_take_reports(capture);
    if (obstacle && set->group)
        block(capture, process, kind, obstacle);
    if (set->group && set->awaits_good_news && is_alive(process)) {
        notice("process %d is probed again, and %s are seen", process->target.pid,
               kinds[kind].what);
        set->awaits_good_news = false;
    }
    return set->group;
}

/* A witness can be of a probe that we have taken out ourselves, after an exec. */
void links_note_exit(struct capture *capture, struct process *process)
{
    if (process->state->code_changes)
        guard_catch_up(capture->guard);
    links_take_reports(capture);
    for (size_t i = 0; i < CHECKED_SITES; i++) {
        if (process->state->lost_sites >> i & 1 &&
            code_is_heap_site(process, process->state->checked_sites[i]))
            block(capture, process, LINKS_HEAP, OBSTACLE_MISSING);
    }
}

uint64_t links_tend(struct capture *capture, struct process *process)
{
    if (!process->retry_ns)
        return UINT64_MAX;
    if (clock_now_ns() < process->retry_ns)
        return process->retry_ns;
    process->retry_ns = 0;
    /* Without multi links, an attach waits for every close and holds up this thread. */
    if (!kernel_uses_multi_links(&capture->kernel, process->target.pid, process->target.thread) &&
        guard_is_detaching(capture->guard, false)) {
        retry_later(capture, process, false);
    } else {
        probes_restore(capture, process);
        triggers_restore(capture, process);
    }
    return process->retry_ns ? process->retry_ns : UINT64_MAX;
}

void links_check_process(struct capture *capture, struct process *process)
{
    for (enum link_kind kind = 0; !process->exited && kind < LINK_KINDS; kind++) {
        if (process->links[kind].group)
            links_check(capture, process, kind);
    }
}

void links_check_all(struct capture *capture)
{
    links_take_reports(capture);
    for (size_t i = 0; i < capture->processes.count; i++) {
        struct process *process = capture->processes.items[i];

        links_check_process(capture, process);
        if (!process->exited && process->state->probed_code_of != process->image)
            links_publish_code(capture, process);
    }
}

/* Growth probes only add to what windows see, and each epoch says whether they were in. Of a whole
 * machine's processes, none is expected to be probed in every epoch. */
void links_count_missing(struct capture *capture)
{
    array_each (process, &capture->processes) {
        bool is_missing = false;

        for (enum link_kind kind = 0; kind < LINK_KINDS; kind++) {
            struct link_set *set = &(*process)->links[kind];

            is_missing |= set->was_missing && kind != LINKS_GROWTH;
            set->was_missing =
                set->obstacle && !(*process)->exited && !capture->options.sampling.whole_machine;
        }
        capture->open.losses[LOSS_UNPROBED] += is_missing;
    }
}
