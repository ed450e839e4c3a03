/* Watches the system calls by which a process can copy or patch code that has breakpoints.
 * The kernel knows a breakpoint by its file and offset, so a copy of one kills the process. */
#pragma once

#include "bpf/breakpoints/descendants.h"

#include <linux/mman.h>

/* Probed code that a process has lately unmapped. A copy of it may be on its way to that place. */
#define UNMAPPED_PIECES 4
#define COPY_WITHIN_NS 10000000000ULL

struct unmapped_code {
    __u64 count;
    __u64 latest_ns;
    struct file_piece pieces[UNMAPPED_PIECES];
};

HASH(unmapped_code, __u32, struct unmapped_code, MAX_PROCESSES);

/* By thread: the code that its mprotect is making writable. */
HASH(pending_protects, __u32, struct file_piece, 256);

struct found_vma {
    struct file_piece piece;
    __u64 is_probed;
};

/* A breakpoint makes its page private, and `anon_vma` stays once there has been such a page. */
static long describe_vma(struct task_struct *task UNUSED, struct vm_area_struct *vma,
                         struct found_vma *found)
{
    found->piece.start = vma->vm_start;
    found->piece.end = vma->vm_end;
    found->piece.offset = vma->vm_pgoff * PAGE_SIZE;
    found->piece.file_size = vma->vm_file->f_inode->i_size;
    found->is_probed = (vma->vm_flags & (VM_EXEC | VM_WRITE | VM_MAYSHARE)) == VM_EXEC &&
                       vma->anon_vma && found->piece.file_size;
    return 0;
}

struct vma_search {
    __u64 address;
    struct found_vma found;
    __u64 is_locked;
};

static long try_to_find(__u32 step UNUSED, struct vma_search *search)
{
    struct found_vma found = {};
    long result =
        bpf_find_vma(bpf_get_current_task_btf(), search->address, describe_vma, &found, 0);

    search->found = found;
    search->is_locked = result == -EBUSY;
    return loop_continues_if(result == -EBUSY);
}

enum lookup {
    LOOKUP_UNMAPPED,
    LOOKUP_FOUND,
    LOOKUP_LOCKED, /* another thread holds the address space, as for a fork */
};

/* The lookup does not wait for the address space's lock, which the system call is about to do. */
__noinline int find_vma(__u64 address, struct found_vma *out)
{
    struct vma_search search = {.address = address, .is_locked = true};

    if (!out)
        return LOOKUP_UNMAPPED;
    bpf_loop(settings.lock_tries, try_to_find, &search, 0);
    *out = search.found;
    if (search.is_locked)
        return LOOKUP_LOCKED;
    return search.found.piece.end ? LOOKUP_FOUND : LOOKUP_UNMAPPED;
}

/* Cuts a piece down to its part in [start, end). Returns whether it has one. */
static __always_inline bool clip(struct file_piece *piece, __u64 start, __u64 end)
{
    if (piece->start < start) {
        piece->offset += start - piece->start;
        piece->start = start;
    }
    if (piece->end > end)
        piece->end = end;
    return piece->start < piece->end;
}

struct hold {
    __u64 until_ns;
    __u64 ticket;
};

static __always_inline bool is_over(const struct hold *hold)
{
    __u64 place = hold->ticket;

    barrier_var(place);
    return READ_ONCE(control.answers[place % GUARD_ANSWERS]) == hold->ticket ||
           bpf_ktime_get_ns() > hold->until_ns;
}

#define POLLS_PER_STEP 16

static long await_answer(__u32 step UNUSED, struct hold *hold)
{
    for (int i = 0; i < POLLS_PER_STEP; i++) {
        if (is_over(hold))
            return 1;
    }
    return 0;
}

#define MOST_LOOP_STEPS (1 << 23)
/* A thread goes on without an answer after this long. */
#define LONGEST_HOLD_NS 500000000ULL

/* A program cannot sleep here, so it spins while the guard works on another CPU. That needs no
 * signal, and ends by itself if memtrace is killed. If the guard has only the thread's CPU, it
 * preempts the thread as the system call ends. */
__noinline int notify_guard_of_code(__u32 slot, __u32 type, const struct file_piece *code,
                                    const struct copy_source *source)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process_state *process = process_at(slot);
    if (!process || !code || !source)
        return 0;

    struct guard_event event = {
        .type = type,
        .slot = slot,
        .thread = tid_of(task),
        .pid = pid_of(task),
        .is_descendant = current_slot() < 0,
        .cpu = bpf_get_smp_processor_id(),
        .stack = task->mm->start_stack,
        .code = *code,
        .source = *source,
    };
    if (READ_ONCE(control.has_guard) && control.only_guard_cpu != event.cpu)
        event.ticket = __sync_fetch_and_add(&control.last_ticket, 1) + 1;
    __sync_fetch_and_add(&process->code_changes, 1);

    __u64 began = bpf_ktime_get_ns();
    struct hold hold = {began + LONGEST_HOLD_NS, event.ticket};
    if (notify_guard(&event) && hold.ticket)
        bpf_loop(MOST_LOOP_STEPS, await_answer, &hold, 0);
    /* The guard sets `watches_call_ends` before it answers. */
    load_barrier(&hold.ticket);
    return add_overhead(slot, bpf_ktime_get_ns() - began);
}

static __always_inline struct unmapped_code *current_unmapped_code(bool make)
{
    static const struct unmapped_code none;
    __u32 pid = pid_of(bpf_get_current_task_btf());

    return make ? find_or_insert(&unmapped_code, &pid, &none)
                : bpf_map_lookup_elem(&unmapped_code, &pid);
}

__noinline int remember_unmapped(const struct file_piece *piece)
{
    struct unmapped_code *unmapped = current_unmapped_code(true);
    if (!unmapped || !piece)
        return 0;

    __u64 place = unmapped->count++;
    barrier_var(place);
    unmapped->pieces[place % UNMAPPED_PIECES] = *piece;
    unmapped->latest_ns = bpf_ktime_get_ns();
    return 0;
}

/* Spares most calls the lookup, and with it the lock. User space disowns the ranges while it
 * rewrites them, so they count only if they are the process's before and after they are read. */
__noinline int may_hold_probed_code(__u32 slot, __u64 start, __u64 end)
{
    const struct process_state *process = process_at(slot);
    __u64 word = 0;
    __u32 owner = process ? LOAD_ACQUIRE(process->probed_code_of, &word) : 0;
    if (!owner)
        return false;

    for (int i = 0; i < PROBED_RANGES; i++) {
        if (start < process->probed_code[i].end && end > process->probed_code[i].start)
            return true;
    }
    load_barrier(&word);
    return owner != process->id || owner != READ_ONCE(process->probed_code_of);
}

/* mprotect splits the mapping first, and the kernel then sets the breakpoints anew. So the guard
 * has to restore the code once more, for which it watches the ends of system calls. */
__noinline int before_code_is_writable(__u32 slot, const struct file_piece *piece)
{
    __u32 thread = bpf_get_current_pid_tgid();

    notify_guard_of_code(slot, GUARD_CODE_WRITABLE, piece, &(struct copy_source){});
    if (!piece || !READ_ONCE(control.watches_call_ends))
        return 0;

    /* Linux 6.1 takes no map value from an argument. */
    struct file_piece first = *piece;
    struct file_piece *pending = find_or_insert(&pending_protects, &thread, &first);
    if (pending && pending->file_size == first.file_size && pending->end < first.end)
        pending->end = first.end;
    return 0;
}

static __always_inline void after_code_is_writable(void)
{
    __u32 thread = bpf_get_current_pid_tgid();
    const struct file_piece *pending = bpf_map_lookup_elem(&pending_protects, &thread);
    if (!pending)
        return;

    struct file_piece piece = *pending;
    bpf_map_delete_elem(&pending_protects, &thread);
    notify_guard_of_code(own_or_ancestor_slot(), GUARD_CODE_WRITABLE, &piece,
                         &(struct copy_source){});
}

enum code_change {
    CODE_UNMAPPED,
    CODE_WRITABLE,
};

struct changing_range {
    __u64 start;
    __u64 end;
    __u32 slot;
    __u32 change; /* enum code_change */
};

/* This and the next are inline, since Linux 6.1 and 6.12 allow calls only 8 deep, with 512 bytes
 * of stack in all. */
static __always_inline void before_piece_changes(const struct changing_range *range,
                                                 struct file_piece *piece)
{
    /* These calls work on whole pages. */
    if (!piece->file_size || !clip(piece, range->start, page_end(range->end)))
        return;
    if (range->change == CODE_UNMAPPED)
        remember_unmapped(piece);
    else
        before_code_is_writable(range->slot, piece);
}

/* Goes by the mappings as user space last saw them. */
static __always_inline void before_known_code_changes(const struct changing_range *range,
                                                      struct file_piece *piece)
{
    const struct process_state *process = process_at(range->slot);

    for (int i = 0; process && i < PROBED_RANGES; i++) {
        *piece = process->probed_code[i];
        before_piece_changes(range, piece);
    }
}

#define MAPPINGS_PER_CALL 8

__noinline int on_code_change(__u64 start, __u64 size, __u32 change)
{
    struct changing_range range = {start, start + size, own_or_ancestor_slot(), change};

    if (!may_hold_probed_code(range.slot, range.start, range.end))
        return 0;
    for (int i = 0; i < MAPPINGS_PER_CALL && range.start < range.end; i++) {
        struct found_vma found = {};
        int lookup = find_vma(range.start, &found);

        if (lookup == LOOKUP_LOCKED)
            before_known_code_changes(&range, &found.piece);
        if (lookup != LOOKUP_FOUND)
            break;

        __u64 next = found.piece.end;
        if (found.is_probed)
            before_piece_changes(&range, &found.piece);
        range.start = next;
    }
    return 0;
}

/* What `source` holds is about to run at `start`. */
__noinline int on_new_code(__u64 start, __u64 size, const struct copy_source *source)
{
    const struct unmapped_code *unmapped = current_unmapped_code(false);
    if (!unmapped || !source || bpf_ktime_get_ns() - unmapped->latest_ns > COPY_WITHIN_NS)
        return 0;

    for (int i = 0; i < UNMAPPED_PIECES; i++) {
        struct file_piece piece = unmapped->pieces[i];
        struct found_vma found = {};

        if (!clip(&piece, start, page_end(start + size)))
            continue;
        /* The file itself may be back, as after dlclose and dlopen. */
        if (source->kind == SOURCE_IN_PLACE && find_vma(piece.start, &found) == LOOKUP_FOUND &&
            found.is_probed && found.piece.file_size == piece.file_size)
            continue;

        struct copy_source from = *source;
        from.position += piece.start - start;
        notify_guard_of_code(own_or_ancestor_slot(), GUARD_CODE_COPIED, &piece, &from);
    }
    return 0;
}

/* Runs as a system call is about to lock its address space for writing, so nothing has changed yet.
 * A new anonymous mapping holds no copy until it has been filled and protected. */
static __always_inline void before_mapping_change(void)
{
    const struct pt_regs *call = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 number = SYSCALL_NUMBER(call);
    __u64 start = UNTAGGED(SYSCALL_ARGUMENT_1(call)), size = SYSCALL_ARGUMENT_2(call);

    if (number == __NR_mmap || number == __NR_brk)
        count_descendant_growth();
    if (number == __NR_mprotect || number == __NR_pkey_mprotect) {
        if (SYSCALL_ARGUMENT_3(call) & PROT_WRITE)
            on_code_change(start, size, CODE_WRITABLE);
        if (SYSCALL_ARGUMENT_3(call) & PROT_EXEC)
            on_new_code(start, size, &(struct copy_source){.kind = SOURCE_IN_PLACE});
    } else if (number == __NR_mremap && SYSCALL_ARGUMENT_4(call) & MREMAP_FIXED) {
        on_code_change(SYSCALL_ARGUMENT_5(call), SYSCALL_ARGUMENT_3(call), CODE_UNMAPPED);
        on_new_code(SYSCALL_ARGUMENT_5(call), SYSCALL_ARGUMENT_3(call),
                    &(struct copy_source){SOURCE_MEMORY, 0, start});
    } else if (number == __NR_munmap) {
        on_code_change(start, size, CODE_UNMAPPED);
    } else if (number == __NR_mmap && SYSCALL_ARGUMENT_4(call) & MAP_FIXED) {
        on_code_change(start, size, CODE_UNMAPPED);
        if (SYSCALL_ARGUMENT_3(call) & PROT_EXEC && !(SYSCALL_ARGUMENT_4(call) & MAP_ANONYMOUS))
            on_new_code(start, size,
                        &(struct copy_source){SOURCE_FILE, SYSCALL_ARGUMENT_5(call),
                                              SYSCALL_ARGUMENT_6(call)});
    }
}

/* User space checks the breakpoints at each cut, but cannot look at a process that has gone. */
__noinline int check_breakpoints(void)
{
    struct process_state *process = process_at(current_slot());
    if (!process || (process->heap != HEAP_STATE_COUNT && process->heap != HEAP_STATE_SAMPLE))
        return 0;

    /* Once the main thread has gone, another tracer's detach takes the breakpoints out. That loses
     * nothing if all threads are exiting. */
    struct task_struct *task = bpf_get_current_task_btf();
    if (task->signal->flags & SIGNAL_GROUP_EXIT && !task->group_leader->mm &&
        process->attached_thread == pid_of(task))
        return 0;
    for (int i = 0; i < CHECKED_SITES; i++) {
        struct vma_search search = {.address = process->checked_sites[i]};

        if (!search.address || is_breakpoint_at(search.address))
            continue;
        try_to_find(0, &search);
        process->lost_sites |= (search.found.is_probed & 1) << i;
    }
    return 0;
}
