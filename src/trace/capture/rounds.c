/* Heap windows that go round a whole machine's processes under one budget. */
#include "trace/capture/state.h"

#include <sys/param.h>
#include <unistd.h>

/* The rest go to busy processes alike, so that the first signs of a leak are seen too. */
#define SHARE_FOR_GROWERS 0.8
/* A process counts as busy for this many epochs after a sample has fallen into it. */
#define BUSY_EPOCHS 3
/* A younger process will often be gone before its blocks can tell anything. */
#define YOUNGEST_NS NS_PER_S

static bool is_candidate(const struct capture *capture, const struct image *image, uint64_t now)
{
    const struct process *process = image->process;
    pid_t pid = process->target.pid;

    return !image->last_epoch && !image->has_no_allocator && pid != 1 && pid != getpid() &&
           image->memory.anonymous && image->active_epoch + BUSY_EPOCHS > capture->last_drained &&
           now - image->began_ns >= YOUNGEST_NS;
}

/* One pass of a weighted lottery. */
static struct image *draw(struct capture *capture, bool by_growth, uint64_t now)
{
    struct image *chosen = NULL;
    double tickets = 0;

    table_each (slot, &capture->images) {
        struct image *image = table_value(&capture->images, slot);
        double own = by_growth ? image->growth_rate : 1;

        if (own <= 0 || !is_candidate(capture, image, now))
            continue;
        tickets += own;
        if (random_unit(&capture->random) * tickets < own)
            chosen = image;
    }
    return chosen;
}

static uint64_t files_key(const struct module_list *modules)
{
    uint64_t key = 1;

    array_each (module, &modules->list)
        key = hash_bytes(&(*module)->id, sizeof((*module)->id), key);
    return key;
}

/* Processes of one program share the work of planning. */
static void plan(struct capture *capture, struct process *process)
{
    struct module_list modules = {0};
    struct error error;

    process_code_search_order(&process->target, &modules);
    uint64_t key = files_key(&modules);
    array_each (other, &capture->processes) {
        if ((*other)->planned_files == key && !process->plans.list.count)
            probe_plans_copy(&process->plans, &(*other)->plans);
    }
    if (!process->plans.list.count)
        probes_plan(capture, process, &modules, &error);
    process->planned_files = key;
    array_free(&modules.list);
}

static void open_next(struct capture *capture, uint64_t now)
{
    struct image *image =
        random_unit(&capture->random) < SHARE_FOR_GROWERS ? draw(capture, true, now) : NULL;

    if (!image)
        image = draw(capture, false, now);
    if (!image)
        return;

    struct process *process = image->process;
    if (process->pace.mode == HEAP_OFF) {
        plan(capture, process);
        image->has_no_allocator = !process->plans.list.count;
        if (image->has_no_allocator)
            return;
        process->pace.mode = process->pace.next_mode = HEAP_WINDOWED;
        process->pace.covered_until_ns = image->began_ns;
        image_describe(capture, process);
    }
    capture->rounds.slot = process->slot;
    window_open(capture, process);
}

/* All that has been spent since the last time goes to the process of the latest window. */
static void account(struct capture *capture, uint64_t own_ns)
{
    struct rounds *rounds = &capture->rounds;
    struct process *process = capture->by_slot[rounds->slot];
    uint64_t now = clock_now_ns();

    uint64_t guard_ns = guard_cpu_ns(capture->guard);
    uint64_t cost = own_ns + guard_ns - rounds->guard_cpu_ns;
    rounds->guard_cpu_ns = guard_ns;
    if (process && process->pace.opened_ns) {
        cost += costs_take(capture, process);
        process->pace.cost_ns += cost;
    }
    budget_spend(&rounds->budget, cost);
    budget_earn(&rounds->budget, now - rounds->accounted_ns);
    rounds->accounted_ns = now;
}

/* The budget is a share of one CPU, for the windows alone. */
void rounds_start(struct capture *capture)
{
    capture->rounds = (struct rounds){
        .budget = budget_new(budget_aim(capture->options.budget, false, false)),
        .accounted_ns = capture->start_ns,
        .guard_cpu_ns = guard_cpu_ns(capture->guard),
    };
}

uint64_t rounds_tend(struct capture *capture, bool must_close)
{
    struct rounds *rounds = &capture->rounds;
    struct process *process = capture->by_slot[rounds->slot];
    uint64_t now = clock_now_ns(), began = clock_thread_ns();
    bool was_open = process && process->pace.window_is_open;

    if (was_open && (must_close || window_tend(process, now)))
        window_close(capture, process);
    if (!capture->open_windows && now >= rounds->check_due_ns) {
        rounds->check_due_ns = UINT64_MAX;
        array_each (each, &capture->processes) {
            uint64_t due =
                (*each)->exited ? UINT64_MAX : window_check_survivors(capture, *each, now);

            rounds->check_due_ns = MIN(due, rounds->check_due_ns);
        }
        rounds->check_due_ns =
            rounds->check_due_ns == UINT64_MAX ? now + NS_PER_S : rounds->check_due_ns;
    }

    account(capture, clock_thread_ns() - began);
    if (process && process->pace.lingering_ns)
        return costs_due(process);

    /* No process has been drawn yet, so the debt is held against the least allowance. */
    bool is_due = !was_open && !must_close && now >= rounds->due_ns;
    if (is_due && !budget_is_overdrawn(&rounds->budget, budget_window_allowance(0, 1))) {
        began = clock_thread_ns();
        open_next(capture, now);
        account(capture, clock_thread_ns() - began);
    }
    if (capture->open_windows)
        return capture->by_slot[rounds->slot]->pace.due_ns;
    if (was_open || is_due)
        rounds->due_ns = now + budget_pause(&rounds->budget, 1, &capture->random);
    return MIN(rounds->due_ns, rounds->check_due_ns);
}
