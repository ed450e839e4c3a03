/* Marks, the cuts that they make, and starting and stopping. */
#pragma once

#include "counts.h"

/* Fills in all of `space->mark` but its text. */
static __always_inline struct mark_event *mark_begin(struct scratch *space, enum mark_kind kind,
                                                     __u32 trigger, __u64 number)
{
    struct mark_event *mark = &space->mark;

    event_begin(&mark->header, space, EVENT_MARK);
    mark->kind = kind;
    mark->trigger = trigger;
    mark->number = number;
    mark->stack = mark->result = mark->has_result = mark->mib_length = 0;
    return mark;
}

enum cut {
    CUT_NONE,
    CUT_IF_ROOM, /* or else the snapshot is merged */
    CUT_NEEDED,  /* or else the mark is lost */
};

/* Sends `space->mark`. After a cut, the run goes on in the new epoch. Returns whether it cut. */
__noinline int send_mark(struct scratch *space, __u32 cut)
{
    if (!space)
        return false;

    bool cuts = cut && FRESH(control.epoch) - FRESH(control.drained) <= MAX_UNDRAINED_EPOCHS &&
                !FRESH(control.table_is_full);
    /* The second half of the ring is kept for snapshots. */
    bool crowded = cut ? cut == CUT_NEEDED && !cuts
                       : bpf_ringbuf_query(&marks, BPF_RB_AVAIL_DATA) > MARK_RING_BYTES / 2;
    struct mark_event *mark = crowded ? NULL : bpf_ringbuf_reserve(&marks, sizeof(*mark), 0);
    if (!mark) {
        space->losses[LOSS_MARKS]++;
        return false;
    }
    *mark = space->mark;
    mark->has_cut = cuts;
    mark->epoch = space->epoch;
    if (cuts) {
        mark->epoch = __sync_fetch_and_add(&control.epoch, 1);
        space->epoch = mark->epoch + 1;
    }
    bpf_ringbuf_submit(mark, 0);
    return cuts;
}

#define RESUMING 2

/* These send `space->mark`, if they change anything. No thread records outside the cuts. */
__noinline int resume(struct scratch *space)
{
    struct process_state *process = space ? process_at(space->slot) : NULL;

    if (!process || __sync_val_compare_and_swap(&process->paused, true, RESUMING) != true)
        return 0;
    process->resumed_ns = space->mark.header.time;
    send_mark(space, CUT_IF_ROOM);
    FRESH(process->paused) = space->paused = false;
    return 0;
}

__noinline int pause(struct scratch *space)
{
    struct process_state *process = space ? process_at(space->slot) : NULL;

    if (!process || __sync_val_compare_and_swap(&process->paused, false, true))
        return 0;
    space->paused = true;
    return send_mark(space, CUT_IF_ROOM);
}

/* Returns the event's number. */
static __always_inline __u64 begin_event(struct scratch *space, struct process_state *process,
                                         __u32 trigger)
{
    __u64 number = __sync_fetch_and_add(&process->events_begun, 1) + 1;

    if (number == settings.start_event) {
        mark_begin(space, MARK_START, trigger, number);
        resume(space);
    }
    return number;
}

__noinline int end_event(struct scratch *space, __u32 trigger, __u64 number)
{
    struct process_state *process = space ? process_at(space->slot) : NULL;
    if (!process || space->paused)
        return 0;

    struct epoch_totals *totals = totals_of(space, process);
    if (totals)
        __sync_fetch_and_add(&totals->events, 1);
    if (number == settings.stop_event) {
        mark_begin(space, MARK_STOP, trigger, number);
        pause(space);
    } else if (settings.dump_every && number > settings.start_event &&
               (number - settings.start_event) % settings.dump_every == 0) {
        mark_begin(space, MARK_EVENT, trigger, number);
        send_mark(space, CUT_IF_ROOM);
    }
    return 0;
}

/* At the stack that has just been identified. */
__noinline int mark_request(struct scratch *space, __u64 size, __u32 failed)
{
    if (!space)
        return 0;

    struct mark_event *mark = mark_begin(space, MARK_REQUEST, NO_TRIGGER, size);
    mark->stack = space->stack.id;
    mark->has_result = true;
    mark->result = failed ? ENOMEM : 0;
    return send_mark(space, CUT_NONE);
}

__noinline int check_threshold(struct scratch *space)
{
    struct process_state *process = space ? process_at(space->slot) : NULL;
    __s64 live = process ? FRESH(process->live) : 0;

    if (!process || live <= 0 || (__u64)live <= settings.snapshot_above ||
        process->passed_threshold || __sync_val_compare_and_swap(&process->passed_threshold, 0, 1))
        return 0;
    mark_begin(space, MARK_ABOVE, NO_TRIGGER, settings.snapshot_above)->stack = space->stack.id;
    return send_mark(space, CUT_IF_ROOM);
}
