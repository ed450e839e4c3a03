/* Marks, the cuts that they make, and starting and stopping. */
#pragma once

#include "bpf/counters.h"

/* Fills in all of `scratch->mark` but its text. */
static __always_inline struct mark_event *mark_begin(struct scratch *scratch, enum mark_kind kind,
                                                     __u32 trigger, __u64 number)
{
    struct mark_event *mark = &scratch->mark;

    event_begin(&mark->header, scratch, EVENT_MARK);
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

/* Sends `scratch->mark`. After a cut, the run goes on in the new epoch. Returns whether it cut. */
__noinline int send_mark(struct scratch *scratch, __u32 cut)
{
    if (!scratch)
        return false;

    bool cuts = cut &&
                READ_ONCE(control.epoch) - READ_ONCE(control.drained) <= MAX_UNDRAINED_EPOCHS &&
                !READ_ONCE(control.table_is_full);
    /* The second half of the ring is kept for snapshots. */
    bool crowded = cut ? cut == CUT_NEEDED && !cuts
                       : bpf_ringbuf_query(&marks, BPF_RB_AVAIL_DATA) > MARK_RING_BYTES / 2;
    struct mark_event *mark = crowded ? NULL : bpf_ringbuf_reserve(&marks, sizeof(*mark), 0);
    if (!mark) {
        scratch->losses[LOSS_MARKS]++;
        return false;
    }
    *mark = scratch->mark;
    mark->has_cut = cuts;
    mark->epoch = scratch->epoch;
    if (cuts) {
        mark->epoch = __sync_fetch_and_add(&control.epoch, 1);
        scratch->epoch = mark->epoch + 1;
    }
    bpf_ringbuf_submit(mark, 0);
    return cuts;
}

#define RESUMING 2

/* These send `scratch->mark`, if they change anything. No thread records outside the cuts. */
__noinline int resume(struct scratch *scratch)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;

    if (!process || __sync_val_compare_and_swap(&process->paused, true, RESUMING) != true)
        return 0;
    process->resumed_ns = scratch->mark.header.time;
    send_mark(scratch, CUT_IF_ROOM);
    scratch->paused = false;
    STORE_RELEASE(process->paused, false);
    return 0;
}

__noinline int pause(struct scratch *scratch)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;

    if (!process || __sync_val_compare_and_swap(&process->paused, false, true))
        return 0;
    scratch->paused = true;
    return send_mark(scratch, CUT_IF_ROOM);
}

/* Returns the event's number. */
static __always_inline __u64 begin_event(struct scratch *scratch, struct process_state *process,
                                         __u32 trigger)
{
    __u64 number = __sync_fetch_and_add(&process->events_begun, 1) + 1;

    if (number == settings.start_event) {
        mark_begin(scratch, MARK_START, trigger, number);
        resume(scratch);
    }
    return number;
}

__noinline int end_event(struct scratch *scratch, __u32 trigger, __u64 number)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    if (!process || scratch->paused)
        return 0;

    struct epoch_totals *totals = totals_of(scratch, process);
    if (totals)
        __sync_fetch_and_add(&totals->events, 1);
    if (number == settings.stop_event) {
        mark_begin(scratch, MARK_STOP, trigger, number);
        pause(scratch);
    } else if (settings.dump_every && number > settings.start_event &&
               (number - settings.start_event) % settings.dump_every == 0) {
        mark_begin(scratch, MARK_EVENT, trigger, number);
        send_mark(scratch, CUT_IF_ROOM);
    }
    return 0;
}

/* At the stack that has just been identified. */
__noinline int mark_request(struct scratch *scratch, __u64 size, __u32 failed)
{
    if (!scratch)
        return 0;

    struct mark_event *mark = mark_begin(scratch, MARK_REQUEST, NO_TRIGGER, size);
    mark->stack = scratch->stack.id;
    mark->has_result = true;
    mark->result = failed ? ENOMEM : 0;
    return send_mark(scratch, CUT_NONE);
}

__noinline int check_threshold(struct scratch *scratch)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    __s64 live = process ? READ_ONCE(process->live) : 0;

    if (!process || live <= 0 || (__u64)live <= settings.snapshot_above ||
        process->passed_threshold || __sync_val_compare_and_swap(&process->passed_threshold, 0, 1))
        return 0;
    mark_begin(scratch, MARK_ABOVE, NO_TRIGGER, settings.snapshot_above)->stack = scratch->stack.id;
    return send_mark(scratch, CUT_IF_ROOM);
}
