/* The parts of the kernel's structs that the programs read. CO-RE finds the real offsets. */
#pragma once

#include "bpf/arch/arch.h"

struct bpf_perf_event_data {
    struct pt_regs regs;
    __u64 sample_period;
    __u64 addr;
};

#define PERF_TYPE_BREAKPOINT 5

struct perf_event_attr {
    __u32 type;
} RELOCATED;

struct perf_event {
    struct perf_event_attr attr;
} RELOCATED;

/* What a pointer to the struct bpf_perf_event_data really points to. */
struct bpf_perf_event_data_kern {
    struct perf_event *event;
} RELOCATED;

typedef struct {
    int counter;
} RELOCATED atomic_t;

struct upid {
    int nr;
    struct pid_namespace *ns;
} RELOCATED;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} RELOCATED;

struct xol_area {
    unsigned long vaddr;
} RELOCATED;

struct uprobes_state {
    struct xol_area *xol_area;
} RELOCATED;

struct rw_semaphore {
    int unused;
};

struct mm_struct {
    struct rw_semaphore mmap_lock;
    unsigned long exec_vm;
    unsigned long brk;
    unsigned long start_stack;
    struct uprobes_state uprobes_state;
} RELOCATED;

struct return_instance {
    unsigned long stack;
    unsigned long orig_ret_vaddr;
    struct return_instance *next;
} RELOCATED;

struct uprobe_task {
    unsigned long vaddr;
    struct uprobe *active_uprobe;
    struct return_instance *return_instances;
} RELOCATED;

#define SIGNAL_GROUP_EXIT 4

struct signal_struct {
    unsigned int flags;
    atomic_t live;
    int group_exit_code;
} RELOCATED;

struct inode {
    long long i_size;
} RELOCATED;

struct file {
    struct inode *f_inode;
} RELOCATED;

#define VM_WRITE 2
#define VM_EXEC 4
#define VM_MAYSHARE 0x80

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    unsigned long vm_flags;
    unsigned long vm_pgoff;
    struct anon_vma *anon_vma;
    struct file *vm_file;
} RELOCATED;

struct vm_unmapped_area_info {
    unsigned long length;
} RELOCATED;

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

struct sched_entity {
    __u64 sum_exec_runtime;
} RELOCATED;

struct sched_info {
    __u64 run_delay;
} RELOCATED;

struct task_struct {
    struct sched_entity se;
    struct sched_info sched_info; /* empty in a kernel without CONFIG_SCHED_INFO */
    unsigned int flags;
    unsigned int ptrace;
    int on_cpu; /* of another size in some kernels */
    char comm[16];
    int pid;
    int tgid;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct uprobe_task *utask;
    unsigned long nvcsw;
    unsigned long nivcsw;
    __u64 start_time;
} RELOCATED;

/* Until Linux 6.13, the lock's tracepoints have the cgroup's path as their second argument. */
struct trace_event_raw_mmap_lock___with_path {
    __u32 __data_loc_memcg_path;
} RELOCATED;

struct bpf_iter__task {
    struct task_struct *task;
} RELOCATED;
