/* What /proc says about a process, apart from its mappings and its memory. */
#pragma once

#include "model/epoch.h"

#include <sys/types.h>

struct process_status {
    pid_t leader;
    pid_t parent;
    pid_t tracer; /* by ptrace, or 0 */
    bool has_shadow_stack;
    pid_t inner_pid; /* in the process's own pid namespace */
    uid_t user;      /* who owns the files that it creates */
    bool kernel_thread;
    bool zombie; /* also a main thread that has exited before the others */
    unsigned threads;
    struct memory_use memory;
};

struct process_stat {
    uint64_t start_ticks; /* since boot */
    uint64_t code_start;  /* where the kernel mapped the program's own code */
    uint64_t code_end;
    uint64_t stack_start; /* the kernel picks it at random for each exec */
    pid_t parent;
};

struct pids {
    ARRAY(pid_t) list;
};

/* Fails unless /proc shows the processes of our own pid namespace. */
int proc_check(struct error *error);
/* Opens a file such as "mem". Returns its descriptor, or -1. */
int proc_open(pid_t pid, const char *file, int flags);
int proc_status(pid_t pid, struct process_status *out);
/* The same through a descriptor of /proc/PID, which a reused pid does not revive. */
int proc_status_at(int directory, struct process_status *out);
/* All zeroes if the process has gone. */
struct process_stat proc_stat(pid_t pid);
/* Whether another process has attached with ptrace. */
bool proc_is_under_debugger(pid_t pid);
/* The main thread comes first. */
int proc_threads(pid_t pid, struct pids *out);
/* A thread other than `leaving` that still has the address space: the main one if it can be. */
pid_t proc_live_thread(pid_t pid, pid_t leaving);
/* The start of a file such as "comm" or "cmdline" as one line, or "". The caller frees it. */
char *proc_text(pid_t pid, const char *file);
/* Its path in cgroup v2, or "". The caller frees it. */
char *proc_cgroup(pid_t pid);

/* What the scheduler has done with its first few threads. */
struct scheduling {
    uint64_t waiting_ns; /* for a CPU */
    uint64_t timeslices; /* on one */
};

struct scheduling proc_scheduling(pid_t pid);
/* How many system calls of all its threads have read or written, or 0. */
uint64_t proc_io_calls(pid_t pid);
/* CPU time of all its threads, or 0. */
uint64_t proc_cpu_ns(pid_t pid);
