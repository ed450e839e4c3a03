/* Samples new mappings, and tells of the pages that go, with no probe and no hook on all system
 * calls. A call's arguments are seen as it locks the address space, and an address that the kernel
 * chooses is seen where it does so. */
#pragma once

#include "bpf/pages/sampling.h"

#include <linux/mman.h>

/* A call may wish for a place that turns out to be taken. These are the wishes that have been sent
 * as mappings, by thread, so that they can be taken back. */
#define WISHES 64

struct wish {
    __u64 thread;
    __u64 start;
    __u64 number;
};

static struct wish wishes[WISHES];

static __always_inline struct wish *own_wish(void)
{
    __u64 thread = bpf_get_current_pid_tgid();

    barrier_var(thread);
    return &wishes[thread % WISHES];
}

static __always_inline const struct pt_regs *current_call(void)
{
    return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

static long ignore_vma(struct task_struct *task UNUSED, struct vm_area_struct *vma UNUSED,
                       void *context UNUSED)
{
    return 0;
}

/* It does not wait for the lock, and says no while another thread has that. */
__noinline int is_mapped(__u64 address)
{
    return settings.lock_tries &&
           !bpf_find_vma(bpf_get_current_task_btf(), address, ignore_vma, NULL, 0);
}

/* Returns whether [start, start + size) is to be sampled, and then fills in the event. */
__noinline int choose_mapping(__u32 slot, __u64 start, __u64 size, struct page_event *event)
{
    struct process_state *process = process_at(slot);
    if (!process || !event || process->paused)
        return false;

    event->start = start;
    event->end = page_end(start + size);
    event->weight = event->end > start ? draw_weight(&process->pages.mappings) : 0;
    return event->weight;
}

/* Likewise, if all from `free_from` on seems to be free. */
__noinline int choose_wish(__u32 slot, __u64 start, __u64 size, __u64 free_from,
                           struct page_event *event)
{
    struct wish *wish = own_wish();

    if (wish->thread == bpf_get_current_pid_tgid())
        wish->thread = 0;
    if (!event || !choose_mapping(slot, start, size, event) || is_mapped(free_from) ||
        is_mapped(event->end - 1))
        return false;
    event->wish = bpf_get_prandom_u32() | 1;
    event->own_pages = (free_from - start) / PAGE_SIZE;
    *wish = (struct wish){bpf_get_current_pid_tgid(), start, event->wish};
    return true;
}

__noinline int before_remap(__u32 slot, struct page_event *event)
{
    const struct pt_regs *call = current_call();
    __u64 start = UNTAGGED(SYSCALL_ARGUMENT_1(call)),
          end = page_end(start + SYSCALL_ARGUMENT_2(call));
    __u64 size = page_end(SYSCALL_ARGUMENT_3(call)), to = SYSCALL_ARGUMENT_5(call);

    if (SYSCALL_ARGUMENT_4(call) & MREMAP_FIXED) {
        forget_pages(slot, start, end);
        forget_pages(slot, to, to + size);
        return choose_mapping(slot, to, size, event);
    }
    if (start + size > end)
        return choose_wish(slot, start, size, end, event);
    forget_pages(slot, start + size, end);
    return false;
}

/* Returns whether the call makes a mapping that is to be sampled. */
__noinline int before_call(__u32 slot, struct page_event *event)
{
    const struct pt_regs *call = current_call();
    __u64 number = SYSCALL_NUMBER(call);
    __u64 start = SYSCALL_ARGUMENT_1(call), size = SYSCALL_ARGUMENT_2(call);

    if (!event)
        return false;
    if (number == __NR_mremap)
        return before_remap(slot, event);
    if (number == __NR_brk) {
        __u64 old = page_end(bpf_get_current_task_btf()->mm->brk);

        event->is_break = true;
        if (start > old)
            return choose_mapping(slot, old, start - old, event);
        forget_pages(slot, page_end(start), old);
        return false;
    }
    if (number == __NR_mmap && !(SYSCALL_ARGUMENT_4(call) & MAP_FIXED))
        return choose_wish(slot, page_start(start), size, start, event);
    forget_pages(slot, UNTAGGED(start), UNTAGGED(start) + size);
    return number == __NR_mmap && choose_mapping(slot, start, size, event);
}

/* Nothing is unmapped, so what was in the way keeps its samples and its marks. */
static __always_inline void take_wish_back(__u32 slot, struct wish *wish, struct page_event *event)
{
    struct process_state *process = process_at(slot);

    wish->thread = 0;
    event->start = wish->start;
    event->wish = wish->number;
    if (!send_page_event(slot, EVENT_WISH_REFUSED, event) && process)
        process->pages.has_missed_unmapping = true;
    event->wish = 0;
}

/* The kernel asks for room for a huge page more, if it means to align the mapping to one. */
static __always_inline __u64 start_in_room(__u64 start, __u64 room, __u64 size, __u64 offset)
{
    return room == size + HUGE_PAGE_SIZE ? start + ((offset - start - 1) & (HUGE_PAGE_SIZE - 1)) + 1
                                         : start;
}

__noinline int after_search(__u32 slot, __u64 start, __u64 room, struct page_event *event)
{
    const struct pt_regs *call = current_call();
    __u64 old = UNTAGGED(SYSCALL_ARGUMENT_1(call)), size = page_end(SYSCALL_ARGUMENT_2(call)),
          offset = 0;
    struct wish *wish = own_wish();

    if (!event)
        return false;
    if (old && wish->thread == bpf_get_current_pid_tgid())
        take_wish_back(slot, wish, event);
    if (SYSCALL_NUMBER(call) == __NR_mremap) {
        forget_pages(slot, old, old + size);
        size = page_end(SYSCALL_ARGUMENT_3(call));
    } else if (!(SYSCALL_ARGUMENT_4(call) & MAP_ANONYMOUS)) {
        offset = SYSCALL_ARGUMENT_6(call);
    }
    return choose_mapping(slot, start_in_room(start, room, size, offset), size, event);
}

/* The C library gives a new thread the stack of one that was joined, if it has one. So a stack
 * belongs to the call that starts its thread, or to none if that is not sampled. */
__noinline int after_thread_start(__u32 slot, __u64 control_block, struct page_event *event)
{
    if (choose_mapping(slot, control_block, 1, event))
        return true;
    send_page_event(slot, EVENT_THREAD_STARTED, event);
    return false;
}

enum mapping_hook {
    HOOK_LOCK,
    HOOK_SEARCH,
    HOOK_THREAD,
};

/* The memory that the call adds, if an allocator could be asking for it for one large block. */
static __always_inline __u64 growth_of_call(enum mapping_hook hook)
{
    const struct pt_regs *call = current_call();
    __u64 start = SYSCALL_ARGUMENT_1(call), old = bpf_get_current_task_btf()->mm->brk;

    if (hook == HOOK_LOCK)
        return SYSCALL_NUMBER(call) == __NR_brk && start > old ? start - old : 0;
    return hook == HOOK_SEARCH && SYSCALL_NUMBER(call) == __NR_mmap &&
                   SYSCALL_ARGUMENT_4(call) & MAP_ANONYMOUS
               ? SYSCALL_ARGUMENT_2(call)
               : 0;
}

/* Does the work of the growth probes. None of these calls is skipped, and their cost is no part of
 * the watch's, so each of the two can rest without the other. */
static __always_inline void report_growth(enum mapping_hook hook, __u32 slot,
                                          const struct process_state *process, __u64 found,
                                          __u64 room)
{
    __u64 size = growth_of_call(hook);
    if (size < LARGE_BLOCK_BYTES || !process->watches_growth ||
        process->growth_source != GROWTH_BY_HOOKS || process->paused)
        return;

    __u64 began = bpf_ktime_get_ns();
    struct scratch *scratch = scratch_claim(slot, process);
    if (!scratch)
        return;
    scratch->address = hook == HOOK_LOCK ? bpf_get_current_task_btf()->mm->brk
                                         : start_in_room(found, room, page_end(size), 0);
    scratch->block.actual = size;
    if (!(load_user_position(scratch) & STACK_KERNEL_ONLY)) {
        identify_stack(scratch, heap_stack_flags(true));
        send_growth(scratch, hook == HOOK_LOCK ? EVENT_BREAK_MOVED : EVENT_MAPPED, 0);
    }
    scratch_release(scratch);
    add_overhead(slot, time_of_run(began));
}

static __always_inline void run_mapping_hook(enum mapping_hook hook, __u64 address, __u64 size)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    if (!process)
        return;
    report_growth(hook, slot, process, address, size);
    if (!process->pages.sees_mappings)
        return;

    __u64 began = start_page_timing();
    struct page_event event = {};
    if (hook == HOOK_LOCK     ? before_call(slot, &event)
        : hook == HOOK_SEARCH ? after_search(slot, address, size, &event)
                              : after_thread_start(slot, address, &event))
        send_sample(slot, process, hook == HOOK_THREAD ? EVENT_THREAD_STARTED : EVENT_PAGES_MAPPED,
                    &event);
    if (began)
        account_page_run(slot, began, RUN_MAPPING);
}

/* Each of these calls changes no known address if its first argument is 0. */
static __always_inline void watch_mapping_call(void)
{
    const struct pt_regs *call = current_call();
    __u64 number = SYSCALL_NUMBER(call);

    if (settings.watches_pages && SYSCALL_ARGUMENT_1(call) &&
        (number == __NR_munmap || number == __NR_mmap || number == __NR_mremap ||
         number == __NR_brk))
        run_mapping_hook(HOOK_LOCK, 0, 0);
}

static __always_inline void watch_search(__u64 address, __u64 room)
{
    __u64 number = SYSCALL_NUMBER(current_call());

    if ((number == __NR_mmap || number == __NR_mremap) && address == page_start(address))
        run_mapping_hook(HOOK_SEARCH, address, room);
}

static __always_inline void watch_thread_start(const struct task_struct *thread)
{
    if (settings.watches_pages)
        run_mapping_hook(HOOK_THREAD, thread_pointer(thread), 0);
}
