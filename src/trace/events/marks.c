#include "trace/events/marks.h"

#include "trace/attach/trigger_probes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Between two drains. The rest are lost, unless they are snapshots or repeats. */
#define MAX_WAITING_MARKS 4096
/* So many calls of mallctl in an epoch that are alike get a mark each. */
#define SINGLE_CALLS 4

#define AS_IS_SNAPSHOT(kind, name, words, snapshot) snapshot,
static const bool is_snapshot[] = {MARK_KINDS(AS_IS_SNAPSHOT)};

/* A mark until its epoch is drained. */
struct waiting_mark {
    struct mark mark;
    uint32_t epoch;
    bool has_cut;
    uint64_t stack; /* the kernel's id */
};

struct repeat {
    size_t latest;
    unsigned count;
};

struct marks {
    struct process_table *processes;
    struct stacks *stacks;
    ARRAY(struct waiting_mark) waiting;
    struct table repeats; /* struct repeat by a hash of all that is the same */
    uint32_t snapshots;
};

struct marks *marks_new(struct process_table *processes, struct stacks *stacks)
{
    struct marks marks = {
        .processes = processes, .stacks = stacks, .repeats = TABLE_OF(struct repeat)};

    return memory_copy(&marks, sizeof(marks));
}

static char *label_of(const struct traced_process *process, const struct mark_event *event)
{
    const struct triggers *triggers = &process->context->options.cuts.triggers;

    if (event->trigger < triggers->list.count)
        return text_copy(triggers->list.items[event->trigger].label);
    if (event->kind != MARK_DUMP && event->kind != MARK_MALLCTL)
        return text_copy("");
    return event->mib_length ? trigger_probes_name_mib(process, event)
                             : text_format("%.*s", TEXT_BYTES - 1, event->text);
}

/* Returns whether an earlier mark now stands for this one too. */
static bool join_repeats(struct marks *marks, const struct mark_event *event, const char *label)
{
    uint64_t facts[] = {event->epoch, event->header.process, event->stack, (uint64_t)event->result};
    uint64_t hash = hash_bytes(label, strlen(label), hash_bytes(facts, sizeof(facts), 0));

    struct repeat *repeat = table_find(&marks->repeats, hash);
    if (repeat && repeat->count == SINGLE_CALLS) {
        marks->waiting.items[repeat->latest].mark.repeats++;
        return true;
    }
    if (marks->waiting.count < MAX_WAITING_MARKS) {
        repeat = table_put(&marks->repeats, hash);
        *repeat = (struct repeat){marks->waiting.count, repeat->count + 1};
    }
    return false;
}

static uint64_t since_start(const struct marks *marks, uint64_t time)
{
    return time - MIN(time, marks->processes->context->start_ns);
}

void marks_take(struct marks *marks, const struct traced_process *process,
                const struct mark_event *event)
{
    enum mark_kind kind = event->kind;
    char *label = label_of(process, event);
    bool is_sized = kind == MARK_REQUEST || kind == MARK_ABOVE;
    size_t most = event->has_cut ? SIZE_MAX : MAX_WAITING_MARKS * (is_snapshot[kind] ? 16 : 1);

    bool joined = kind == MARK_MALLCTL && join_repeats(marks, event, label);
    if (joined || marks->waiting.count >= most) {
        marks->processes->context->open.losses[LOSS_MARKS] += !joined;
        free(label);
        return;
    }
    *array_add(&marks->waiting) = (struct waiting_mark){
        .mark = {.kind = kind,
                 .merged = is_snapshot[kind] && !event->has_cut,
                 .process = event->header.process,
                 .time_ns = since_start(marks, event->header.time),
                 .event = is_sized ? 0 : event->number,
                 .has_result = event->has_result,
                 .result = event->result,
                 .size = is_sized ? event->number : 0,
                 .label = label},
        .epoch = event->epoch,
        .has_cut = event->has_cut,
        .stack = event->stack,
    };
}

void marks_add_plain(struct marks *marks, struct mark mark, uint64_t time, uint32_t epoch)
{
    mark.time_ns = since_start(marks, time);
    mark.label = text_copy("");
    *array_add(&marks->waiting) = (struct waiting_mark){.mark = mark, .epoch = epoch};
}

static int by_epoch_and_time(const void *left, const void *right)
{
    const struct waiting_mark *one = left, *other = right;

    if (one->epoch != other->epoch)
        return one->epoch < other->epoch ? -1 : 1;
    return (one->mark.time_ns > other->mark.time_ns) - (one->mark.time_ns < other->mark.time_ns);
}

void marks_sort(struct marks *marks)
{
    table_free(&marks->repeats);
    if (marks->waiting.count)
        qsort(marks->waiting.items, marks->waiting.count, sizeof(struct waiting_mark),
              by_epoch_and_time);
}

void marks_drain(struct marks *marks, size_t *next, struct epoch *epoch)
{
    for (; *next < marks->waiting.count && marks->waiting.items[*next].epoch <= epoch->number;
         ++*next) {
        struct waiting_mark *waiting = &marks->waiting.items[*next];
        const struct known_stack *known =
            waiting->stack ? stacks_use(marks->stacks, waiting->stack) : NULL;
        struct traced_program *program = program_by_id(marks->processes, waiting->mark.process);
        struct mark *mark = array_add(&epoch->marks);

        *mark = waiting->mark;
        waiting->mark.label = NULL;
        mark->stack = known ? known->stack : 0;
        mark->process = program ? program->id : 0;
        mark->snapshot = is_snapshot[mark->kind] ? ++marks->snapshots : 0;
        if (waiting->has_cut)
            epoch->end_ns = MAX(MIN(mark->time_ns, epoch->end_ns), epoch->start_ns);
        if (program && mark->kind == MARK_RESET)
            program->reset_epoch = epoch->number;
    }
}

void marks_forget(struct marks *marks, size_t next)
{
    for (size_t i = 0; i < marks->waiting.count; i++) {
        if (i < next)
            free(marks->waiting.items[i].mark.label);
        else
            marks->waiting.items[i - next] = marks->waiting.items[i];
    }
    marks->waiting.count -= MIN(next, marks->waiting.count);
    table_free(&marks->repeats);
    if (!marks->waiting.count)
        array_free(&marks->waiting);
}

void marks_free(struct marks *marks)
{
    marks_forget(marks, SIZE_MAX);
    free(marks);
}
