/* Where threads run, wait, touch new memory and map it. */
#pragma once

#include "lives.h"
#include "stack.h"
#include "thread.h"

#define POP_R11_PREFIX 0x41
#define POP_RCX 0x59
#define TRAMPOLINE_PUSHES 3

static __always_inline __u8 user_byte(__u64 address)
{
    __u8 byte = 0;

    bpf_probe_read_user(&byte, sizeof(byte), (void *)address);
    return byte;
}

/* A thread on the probes' own page is running a copy of a probed instruction, or is on its way
 * through a return probe. Puts the walk where the program itself stands. */
__noinline int leave_probe_page(struct scratch *scratch)
{
    if (!scratch)
        return 0;

    struct walk *walk = &scratch->stack.walk;
    struct task_struct *task = bpf_get_current_task_btf();
    struct uprobe_task *probing = BPF_CORE_READ(task, utask);
    __u64 sp = walk->registers[REGISTER_SP];
    if (BPF_CORE_READ(probing, active_uprobe)) {
        walk->ip = BPF_CORE_READ(probing, vaddr);
        return 0;
    }

    struct return_instance *pending = BPF_CORE_READ(probing, return_instances);
    __u64 slot = BPF_CORE_READ(pending, stack);
    if (slot + 8 - sp <= 8ULL * TRAMPOLINE_PUSHES) {
        walk->ip = BPF_CORE_READ(pending, orig_ret_vaddr);
    } else {
        /* The probe has run, and the trampoline pops two registers and returns. */
        __u8 next = user_byte(walk->ip);

        slot = sp + (next == POP_R11_PREFIX ? 16 : next == POP_RCX ? 8 : 0);
        bpf_probe_read_user(&walk->ip, sizeof(walk->ip), (void *)slot);
    }
    walk->registers[REGISTER_SP] = slot + 8;
    walk->interrupted = false;
    return 0;
}

/* Loads the running thread's user registers. Returns the flags for identify_stack. */
__noinline int load_user_position(struct scratch *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch)
        return 0;

    struct walk *walk = &scratch->stack.walk;
    walk_load_registers(walk, (void *)bpf_task_pt_regs(task));
    if (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING))
        return STACK_BY_THREAD | STACK_KERNEL_ONLY;
    if (PAGE_OF(walk->ip) == current_trampoline())
        leave_probe_page(scratch);
    return STACK_BY_THREAD;
}

__noinline int count_sample(struct scratch *scratch, __u32 kind, __u64 stack, __u64 value)
{
    struct block sample = {.stack = stack, .requested = value, .actual = value};

    if (!scratch || scratch->paused)
        return 0;
    sample.born = scratch->epoch;
    return count_by_stack(scratch, &sample, kind, CHANGE_ALLOCATED, 0);
}

/* A scratch area for the running process, if it is traced or is to be. */
static __always_inline struct scratch *claim_for_sample(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = pid_of(task);
    int slot = slot_of(pid);

    if (slot < 0 && settings.takes_all && !(task->flags & PF_EXITING))
        slot = add_process(pid, MAX_PROCESSES);

    /* A command that we launch has no id until its exec. */
    struct process_state *process = process_at(slot);
    return process && process->id && FRESH(control.sampling) ? scratch_claim(slot, process) : NULL;
}

/* A sample stands for one period, or for the time since the thread's previous one if that is less:
 * a cycle counter starts at too high a rate, and a thread can have inherited a second sampler. */
__noinline int sample_weight(struct scratch *scratch)
{
    __u32 id = scratch ? scratch->thread : 0;
    bool exiting = bpf_get_current_task_btf()->flags & PF_EXITING;
    struct thread *thread = exiting ? NULL : find_or_insert(&threads, &id, &new_thread);
    __u64 now = bpf_ktime_get_ns(), period = settings.cpu_period_ns;

    if (!thread)
        return (int)period;

    const struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    __u64 since = now - thread->sampled_ns;
    if (process && process->samples_in_bursts && since < period)
        since *= BURST_FACTOR;
    thread->sampled_ns = now;
    return (int)(since < period - period / 4 ? since : period);
}

/* From a trap until its handler has run, the instruction pointer is one past the breakpoint. It is
 * there too once a one-byte push has been emulated, and then the register is on top of the stack.
 */
static __always_inline bool is_past_breakpoint(const struct walk *walk)
{
    __u64 top = 0;

    if (user_byte(walk->ip - 1) != BREAKPOINT)
        return false;
    bpf_probe_read_user(&top, sizeof(top), (void *)walk->registers[REGISTER_SP]);
    return top != walk->registers[REGISTER_EXTRA] && top != walk->registers[REGISTER_FP];
}

static __always_inline void on_cpu_sample(struct scratch *scratch,
                                          struct bpf_perf_event_data *sample)
{
    struct walk *walk = &scratch->stack.walk;
    __u32 flags = load_user_position(scratch);
    long bytes = bpf_get_stack(sample, walk->frames, MAX_KERNEL_FRAMES * 8, 0);

    walk->depth = bytes > 0 ? (__u64)bytes / 8 : 0;
    if (walk->depth && walk->interrupted && is_past_breakpoint(walk))
        walk->ip--;

    __u32 id = scratch->thread;
    struct thread *thread = bpf_map_lookup_elem(&threads, &id);
    if (settings.has_scopes && thread)
        assume_open(scratch, thread->open_calls);
    identify_stack(scratch, flags);
    count_sample(scratch, COUNTER_CPU, scratch->stack.id, (__u32)sample_weight(scratch));
}

/* Counts the time that a thread has been off the CPU, and sets where the next count starts. */
__noinline int count_time_off(struct scratch *scratch, struct thread *thread, __u64 next)
{
    __u64 since = thread ? FRESH(thread->off_cpu_since) : 0;

    if (!since || __sync_val_compare_and_swap(&thread->off_cpu_since, since, next) != since)
        return 0;

    const struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    __u64 until = next ? next : bpf_ktime_get_ns();
    if (process && since < process->resumed_ns)
        since = process->resumed_ns;
    return until > since
               ? count_sample(scratch, COUNTER_OFF_CPU, thread->off_cpu_stack, until - since)
               : 0;
}

static __always_inline void on_leaving_cpu(struct scratch *scratch)
{
    __u32 id = scratch->thread;
    struct thread *thread = find_or_insert(&threads, &id, &new_thread);

    if (!thread)
        return;
    if (settings.has_scopes)
        assume_open(scratch, thread->open_calls);
    identify_stack(scratch, load_user_position(scratch));
    thread->off_cpu_stack = scratch->stack.id;
    FRESH(thread->off_cpu_since) = bpf_ktime_get_ns();
}

/* For a thread that has not run since tracing began. */
static __always_inline void note_sleeper(struct scratch *scratch, struct task_struct *task,
                                         struct thread *thread)
{
    struct walk *walk = &scratch->stack.walk;

    walk_load_registers(walk, (void *)bpf_task_pt_regs(task));
    walk->stack_start = task->mm->start_stack;
    walk->by_frame_pointer = false;
    walk->ending = WALK_UNFINISHED;
    note_thread(scratch, task);
    scratch->stack.flags = STACK_BY_THREAD | STACK_OF_SLEEPER;
    scratch->stack.trampoline = scratch->stack.scope = 0;
    scratch->stack.id = provisional_id(scratch);
    send_stack(scratch, BPF_RB_FORCE_WAKEUP);
    thread->off_cpu_stack = scratch->stack.id;
    FRESH(thread->off_cpu_since) = bpf_ktime_get_ns();
}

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
    count_sample(scratch, COUNTER_FAULT, scratch->stack.id, settings.fault_period * MIN_PAGE_SIZE);
}

#define SYSCALL_MMAP 9
#define SYSCALL_MUNMAP 11
#define SYSCALL_MREMAP 25
#define MAP_ANONYMOUS 0x20
#define MREMAP_DONTUNMAP 4
#define IS_ERROR(result) ((result) > -4096UL)

static __always_inline __u64 end_of(__u64 start, __u64 length)
{
    return PAGE_OF(start + length + MIN_PAGE_SIZE - 1);
}

/* An unmapping is sent before it happens, since another thread may get the address at once. */
static __always_inline void on_mapping_call(struct scratch *scratch,
                                            const struct pt_regs *registers, __u64 number)
{
    __u64 address = registers->di, length = registers->si, result = registers->ax;
    struct mapping_event event = {
        .old_start = address, .old_end = end_of(address, length), .epoch = scratch->epoch};

    if (number == SYSCALL_MUNMAP ? address != PAGE_OF(address) : IS_ERROR(result))
        return;
    if (number == SYSCALL_MMAP) {
        event.old_start = event.start = result;
        event.old_end = end_of(result, length);
        event.end = registers->r10 & MAP_ANONYMOUS && !scratch->paused ? event.old_end : result;
    } else if (number == SYSCALL_MREMAP) {
        event.start = result;
        event.end = end_of(result, registers->dx);
        event.moved = true;
        if (registers->r10 & MREMAP_DONTUNMAP)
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
