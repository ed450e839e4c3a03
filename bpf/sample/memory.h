/* Where threads touch new memory, and where they map it. */
#pragma once

#include "bpf/sample/sample.h"

#include <linux/mman.h>

static long note_read_only_file(struct task_struct *task UNUSED, struct vm_area_struct *area,
                                bool *is_file)
{
    *is_file = area->vm_file && !(area->vm_flags & VM_WRITE);
    return 0;
}

/* Code and other read-only files come from the page cache: they are no new memory. */
static __always_inline void on_fault(struct scratch *scratch, struct bpf_perf_event_data *sample)
{
    bool is_file = false;

    bpf_find_vma(bpf_get_current_task_btf(), sample->addr, note_read_only_file, &is_file, 0);
    if (is_file)
        return;
    identify_stack(scratch, load_user_position(scratch));
    count_sample(scratch, METRIC_FAULT, scratch->stack.id, settings.fault_period * PAGE_SIZE);
}

#define MAX_ERRNO 4095ULL

/* An unmapping is sent before it happens, since another thread may get the address at once. */
static __always_inline void on_mapping_call(struct scratch *scratch,
                                            const struct pt_regs *registers, __u64 number)
{
    __u64 address = UNTAGGED(SYSCALL_ARGUMENT_1(registers)), length = SYSCALL_ARGUMENT_2(registers);
    __u64 result = SYSCALL_RESULT(registers);
    struct mapping_event event = {
        .old_start = address, .old_end = page_end(address + length), .epoch = scratch->epoch};

    if (number == __NR_munmap ? address != page_start(address) : result >= -MAX_ERRNO)
        return;
    if (number == __NR_mmap) {
        event.old_start = event.start = result;
        event.old_end = page_end(result + length);
        event.end = SYSCALL_ARGUMENT_4(registers) & MAP_ANONYMOUS && !scratch->paused
                        ? event.old_end
                        : result;
    } else if (number == __NR_mremap) {
        event.start = result;
        event.end = page_end(result + SYSCALL_ARGUMENT_3(registers));
        event.moved = true;
        if (SYSCALL_ARGUMENT_4(registers) & MREMAP_DONTUNMAP)
            event.old_end = event.old_start;
    }
    if (event.end > event.start) {
        identify_stack(scratch, load_user_position(scratch));
        event.stack = scratch->stack.id;
    }
    event_begin(&event.header, scratch, EVENT_MAPPING);
    if (bpf_ringbuf_output(&events, &event, sizeof(event), wakeup_flags()))
        scratch->losses[LOSS_MAPPINGS]++;
}
