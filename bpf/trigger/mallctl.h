/* Turns the target's calls of mallctl into snapshots and marks. */
#pragma once

#include "bpf/call_end.h"
#include "bpf/trigger/arguments.h"
#include "bpf/trigger/marks.h"

struct pending_mark {
    __u64 sp; /* of the call */
    struct mark_event mark;
};

/* By thread, until the call's result is known. */
HASH(pending_marks, __u32, struct pending_mark, 1 << 10);

/* The arguments of mallctl. Its by-MIB form has one more before them. */
enum control_argument {
    CONTROL_OLD_VALUE = 1,
    CONTROL_NEW_VALUE = 3,
    CONTROL_NEW_SIZE,
};

#define CONTROL_NAME_BYTES 16
#define AS_NAME(control, name) name,
static const char control_names[][CONTROL_NAME_BYTES] = {CONTROLS(AS_NAME)};

__noinline int is_control(const struct mark_event *mark, const struct trigger_site *site,
                          __u64 control)
{
    barrier_var(control);
    if (!mark || !site || control >= CONTROL_OTHER)
        return false;

    const struct mib_start *start = &site->mibs[control];
    if (site->flags & SITE_MALLCTL_BY_MIB)
        return start->length && start->length <= mark->mib_length &&
               start->parts[0] == mark->words[0] &&
               (start->length == 1 || start->parts[1] == mark->words[1]);

    const char *name = control_names[control];
    for (__u32 i = 0; i < CONTROL_NAME_BYTES; i++) {
        if (!name[i])
            return !mark->text[i] || (i && name[i - 1] == '.');
        if (name[i] != mark->text[i])
            return false;
    }
    return false;
}

static __always_inline __u64 control_argument(struct scratch *scratch,
                                              const struct trigger_site *site, __u32 index)
{
    return read_operand(scratch, site, index + !!(site->flags & SITE_MALLCTL_BY_MIB))
               ? scratch->word
               : 0;
}

static __always_inline bool read_control_name(struct scratch *scratch,
                                              const struct trigger_site *site)
{
    __u64 name = read_operand(scratch, site, 0) ? scratch->word : 0;
    if (!(site->flags & SITE_MALLCTL_BY_MIB))
        return read_text(scratch, name);

    __u64 length = read_operand(scratch, site, 1) ? scratch->word : 0;
    barrier_var(length);
    if (!length || length > MAX_MIB)
        return false;
    scratch->mark.mib_length = length;
    return !bpf_probe_read_user(scratch->mark.words, length * 8, (void *)name) ||
           (read_word(scratch, name, 1) && read_word(scratch, name + length * 8 - 1, 1));
}

/* Prepares `scratch->mark` for a call, and changes nothing else. Returns whether it needs one. */
__noinline int prepare_mallctl_mark(struct scratch *scratch, const struct trigger_site *site)
{
    if (!scratch || !site)
        return false;

    struct mark_event *mark = mark_begin(scratch, MARK_MALLCTL, NO_TRIGGER, 0);
    if (!read_control_name(scratch, site))
        return false;

    __u32 control = 0;
    while (control < CONTROL_OTHER && !is_control(mark, site, control))
        control++;

    __u64 value = control_argument(scratch, site, CONTROL_NEW_VALUE);
    __u64 size = value ? control_argument(scratch, site, CONTROL_NEW_SIZE) : 0;
    bool only_reads = !value && control_argument(scratch, site, CONTROL_OLD_VALUE);
    switch (control) {
    case CONTROL_DUMP:
        mark->kind = MARK_DUMP;
        mark->mib_length = 0;
        clear_text(mark);
        if (size == 8 && read_word(scratch, value, 8) && scratch->word)
            read_text(scratch, scratch->word);
        return true;
    case CONTROL_ACTIVE:
        /* One that changes nothing is a call like any other. */
        if (settings.obeys_mallctl && size == 1 && read_word(scratch, value, 1) &&
            !scratch->word == !scratch->paused)
            mark->kind = scratch->word ? MARK_RESUME : MARK_PAUSE;
        return !only_reads;
    case CONTROL_RESET:
        mark->kind = settings.obeys_mallctl ? MARK_RESET : MARK_MALLCTL;
        return true;
    case CONTROL_NEW_ARENA:
    case CONTROL_NEW_CACHE:
        return true;
    case CONTROL_OTHER:
        return !only_reads;
    default:
        /* These take a new value, but only as part of a question. */
        return false;
    }
}

/* Frees of the blocks so far are passed over from the cut on, and harmlessly a moment before. */
static __always_inline void reset_figures(struct scratch *scratch, struct process_state *process)
{
    __u32 before = process->reset_epoch;

    WRITE_ONCE(process->reset_epoch, READ_ONCE(control.epoch));

    __s64 live = __sync_lock_test_and_set(&process->live, 0);
    if (send_mark(scratch, CUT_NEEDED)) {
        process->reset_epoch = scratch->epoch - 1;
        process->reset_ns = scratch->mark.header.time;
        return;
    }
    process->reset_epoch = before;
    __sync_fetch_and_add(&process->live, live);
}

/* Acts on `scratch->mark`, at the stack that has just been identified. `sp` is the call's, or 0 if
 * its end will not be seen. */
__noinline int on_mallctl(struct scratch *scratch, __u64 sp)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    if (!process)
        return 0;

    __u32 thread = scratch->thread;
    scratch->mark.stack = scratch->stack.id;
    switch (scratch->mark.kind) {
    case MARK_DUMP:
        return send_mark(scratch, CUT_IF_ROOM);
    case MARK_PAUSE:
        return pause(scratch);
    case MARK_RESUME:
        return resume(scratch);
    case MARK_RESET:
        reset_figures(scratch, process);
        return 0;
    default:
        break;
    }

    static const struct pending_mark empty_mark;
    struct pending_mark *pending = sp ? find_or_insert(&pending_marks, &thread, &empty_mark) : NULL;
    if (!pending)
        return send_mark(scratch, CUT_NONE);
    pending->sp = sp;
    pending->mark = scratch->mark;
    return 0;
}

__noinline int on_mallctl_return(struct scratch *scratch, const struct trigger_site *site,
                                 __u64 flags)
{
    if (!scratch || !site)
        return 0;

    const struct walk *walk = &scratch->stack.walk;
    __u32 thread = scratch->thread, kind = call_end_kind(site->end, flags);
    const struct pending_mark *pending =
        kind == END_NOT_YET ? NULL : bpf_map_lookup_elem(&pending_marks, &thread);
    if (!pending ||
        pending->sp != call_end_sp(walk, site->end) - site->frame_bytes * !site->end.from_fp)
        return 0;
    scratch->mark = pending->mark;
    bpf_map_delete_elem(&pending_marks, &thread);
    scratch->mark.has_result = true;
    scratch->mark.result = (__s32)call_end_result(walk, site->end, kind);
    return send_mark(scratch, CUT_NONE);
}
