/* Samples first touches, which are the faults on pages that are not there. */
#pragma once

#include "bpf/pages/sampling.h"

/* By its next fault, a thread has written what it touched the page for. */
__noinline int send_print_of_last_touch(__u32 slot, __u64 address)
{
    struct process_state *process = process_at(slot);
    if (!process || process->pages.last_toucher != bpf_get_current_pid_tgid())
        return 0;

    struct page_event event = {.start = process->pages.last_touch, .end = address};
    process->pages.last_toucher = 0;
    event.print = word_print(user_word(event.start & ~7ULL));
    return send_page_event(slot, EVENT_PAGE_WRITTEN, &event);
}

/* Whoever touches that first is never accused, and would crowd out the samples that count. */
static __always_inline bool is_in_java_heap(const struct process_state *process, __u64 address)
{
    __u32 key = process->runtimes;
    const struct runtime_layout *runtimes =
        key ? bpf_map_lookup_elem(&runtime_layouts, &key) : NULL;

    return runtimes && address - runtimes->hotspot.heap_start < runtimes->hotspot.heap_bytes;
}

/* Returns whether the fault is to be sampled, and then fills in the event. */
__noinline int choose_touch(__u32 slot, struct page_event *event)
{
    struct process_state *process = process_at(slot);
    if (!process || !event || is_in_java_heap(process, event->start))
        return false;

    __u64 address = event->start;
    __u32 weight = process->paused ? 0 : draw_weight(&process->pages.touches);
    __u8 byte;

    event->end = address + 1;
    if (!weight &&
        !change_region(process->id, address / PAGE_SIZE, address / PAGE_SIZE + 1, CLEAR_TOUCHED))
        return false;
    /* A page that can be read is only being copied, as after a fork. */
    if (!bpf_probe_read_user(&byte, sizeof(byte), (void *)address)) {
        if (!weight)
            change_marks(process->id, address, event->end, MARK_TOUCHED);
        return false;
    }
    /* An earlier sample of this page has lost it to this toucher. */
    if (!weight) {
        send_page_event(slot, EVENT_PAGE_TOUCHED, event);
        return false;
    }
    event->weight = weight;
    process->pages.last_touch = address;
    process->pages.last_toucher = bpf_get_current_pid_tgid();
    return true;
}

static __always_inline void on_touch(const struct bpf_perf_event_data *sample)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    if (!process || !process->id)
        return;

    __u64 began = start_page_timing();
    struct page_event event = {.start = sample->addr, .period = sample->sample_period};

    send_print_of_last_touch(slot, event.start);
    if (choose_touch(slot, &event))
        send_sample(slot, process, EVENT_PAGE_TOUCHED, &event);
    if (began)
        account_page_run(slot, began, event.weight ? RUN_SAMPLED_FAULT : RUN_FAULT);
}
