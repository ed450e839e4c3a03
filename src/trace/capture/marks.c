/* Marks on their way from the probes to their epochs. */
#include "trace/capture/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Between two drains. The rest are lost, unless they are snapshots or repeats. */
#define MAX_WAITING_MARKS 4096
/* So many calls of mallctl in an epoch that are alike get a mark each. */
#define SINGLE_CALLS 4

#define AS_IS_SNAPSHOT(kind, name, words, snapshot) snapshot,
static const bool is_snapshot[] = {MARK_KINDS(AS_IS_SNAPSHOT)};

static char *label_of(const struct capture *capture, const struct process *process,
                      const struct mark_event *event)
{
    const struct triggers *triggers = &capture->options.cuts.triggers;

    if (event->trigger < triggers->list.count)
        return text_copy(triggers->list.items[event->trigger].label);
    if (event->kind != MARK_DUMP && event->kind != MARK_MALLCTL)
        return text_copy("");
    return event->mib_length ? triggers_name_mib(capture, process, event)
                             : text_format("%.*s", TEXT_BYTES - 1, event->text);
}

struct repeat {
    size_t latest;
    unsigned count;
};

/* Returns whether an earlier mark now stands for this one too. */
static bool join_repeats(struct waiting_marks *marks, const struct mark_event *event,
                         const char *label)
{
    uint64_t facts[] = {event->epoch, event->header.process, event->stack, (uint64_t)event->result};
    uint64_t hash = hash_bytes(label, strlen(label), hash_bytes(facts, sizeof(facts), 0));

    if (!marks->repeats.value_size)
        marks->repeats = TABLE_OF(struct repeat);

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

static uint64_t since_start(const struct capture *capture, uint64_t time)
{
    return time > capture->start_ns ? time - capture->start_ns : 0;
}

void marks_take(struct capture *capture, struct process *process, const struct mark_event *event)
{
    struct waiting_marks *marks = &capture->marks;
    enum mark_kind kind = event->kind;
    char *label = label_of(capture, process, event);
    bool is_sized = kind == MARK_REQUEST || kind == MARK_ABOVE;
    size_t most = event->has_cut ? SIZE_MAX : MAX_WAITING_MARKS * (is_snapshot[kind] ? 16 : 1);

    if (kind == MARK_START || kind == MARK_RESUME)
        probes_start_late(capture, process);

    bool joined = kind == MARK_MALLCTL && join_repeats(marks, event, label);
    if (joined || marks->waiting.count >= most) {
        capture->open.losses[LOSS_MARKS] += !joined;
        free(label);
        return;
    }
    *array_add(&marks->waiting) = (struct waiting_mark){
        .mark = {.kind = kind,
                 .merged = is_snapshot[kind] && !event->has_cut,
                 .process = event->header.process,
                 .time_ns = since_start(capture, event->header.time),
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

void marks_add_plain(struct capture *capture, struct mark mark, uint64_t time, uint32_t epoch)
{
    mark.time_ns = since_start(capture, time);
    mark.label = text_copy("");
    *array_add(&capture->marks.waiting) = (struct waiting_mark){.mark = mark, .epoch = epoch};
}

void marks_add_asked(struct capture *capture, uint32_t epoch, uint32_t count)
{
    while (count--)
        marks_add_plain(capture, (struct mark){.kind = MARK_ASKED}, capture->last_cut_ns, epoch);
}

static int by_epoch_and_time(const void *left, const void *right)
{
    const struct waiting_mark *one = left, *other = right;

    if (one->epoch != other->epoch)
        return one->epoch < other->epoch ? -1 : 1;
    return (one->mark.time_ns > other->mark.time_ns) - (one->mark.time_ns < other->mark.time_ns);
}

void marks_sort(struct capture *capture)
{
    struct waiting_marks *marks = &capture->marks;

    table_free(&marks->repeats);
    if (marks->waiting.count)
        qsort(marks->waiting.items, marks->waiting.count, sizeof(struct waiting_mark),
              by_epoch_and_time);
}

void marks_drain(struct capture *capture, size_t *next, struct epoch *epoch)
{
    struct waiting_marks *marks = &capture->marks;

    for (; *next < marks->waiting.count && marks->waiting.items[*next].epoch <= epoch->number;
         ++*next) {
        struct waiting_mark *waiting = &marks->waiting.items[*next];
        const struct known_stack *known =
            waiting->stack ? stacks_use(capture, waiting->stack) : NULL;
        struct image *image = image_find(capture, waiting->mark.process);
        struct mark *mark = array_add(&epoch->marks);

        *mark = waiting->mark;
        waiting->mark.label = NULL;
        mark->stack = known ? known->stack : 0;
        mark->process = image ? image->id : 0;
        mark->snapshot = is_snapshot[mark->kind] ? ++marks->snapshots : 0;
        if (waiting->has_cut)
            epoch->end_ns = MAX(MIN(mark->time_ns, epoch->end_ns), epoch->start_ns);
        if (image && mark->kind == MARK_RESET)
            image->reset_epoch = epoch->number;
    }
}

void marks_note_pauses(struct capture *capture, const struct epoch *epoch)
{
    array_each (mark, &epoch->marks) {
        struct image *image = image_find(capture, mark->process);
        struct process_epoch *part = epoch_part(epoch, image);
        bool resumes = mark->kind == MARK_START || mark->kind == MARK_RESUME;

        if (!part || (!resumes && mark->kind != MARK_STOP && mark->kind != MARK_PAUSE))
            continue;
        image->process->is_paused = !resumes;
        /* Without a cut of its own, it came in the midst of the epoch. */
        part->paused &= !resumes || mark->time_ns >= epoch->end_ns;
    }
}

void marks_forget(struct capture *capture, size_t next)
{
    struct waiting_marks *marks = &capture->marks;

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
