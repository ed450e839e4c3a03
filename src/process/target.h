/* What a traced process is, and what code it has where. */
#pragma once

#include "model/epoch.h"

#include <sys/types.h>

/* ---- What /proc says ---- */

struct process_status {
    pid_t leader;
    pid_t parent;
    pid_t tracer; /* by ptrace, or 0 */
    bool has_shadow_stack;
    pid_t inner_pid; /* in the process's own pid namespace */
    bool kernel_thread;
    bool zombie; /* also a main thread that has exited before the others */
    unsigned threads;
    struct memory_use memory;
};

struct pids {
    ARRAY(pid_t) list;
};

/* Fails unless /proc shows the processes of our own pid namespace. */
int proc_check(struct error *error);
#define FOREIGN_REMEDY "memtrace traces x86-64 programs; use a 64-bit build"
int proc_check_traceable(pid_t pid, struct error *error);
/* Opens a file such as "mem". Returns its descriptor, or -1. */
int proc_open(pid_t pid, const char *file, int flags);
int proc_status(pid_t pid, struct process_status *out);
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
    uint64_t turns;      /* on one */
};

struct scheduling proc_scheduling(pid_t pid);
/* Where the kernel mapped the program's own code, or zeroes. */
void proc_code_range(pid_t pid, uint64_t *start, uint64_t *end);
/* The kernel picks it at random for each exec. */
uint64_t proc_stack_start(pid_t pid);
/* CPU time of all its threads, or 0. */
uint64_t proc_cpu_ns(pid_t pid);

/* ---- A process's memory ---- */

/* Reads through /proc/PID/mem. process_vm_readv pins what it reads, which gives the process a copy
 * of each page that it shared with a forked child. */
struct memory_reader {
    int memory;
    int pagemap;
};

#define MEMORY_PAGE 4096ULL

enum page_state {
    MEMORY_UNKNOWN, /* the process has gone, or we may not ask */
    MEMORY_ABSENT,
    MEMORY_SWAPPED,
    MEMORY_OF_FILE, /* resident, as the next */
    MEMORY_PRIVATE,
};

struct memory_reader memory_reader_open(pid_t thread);
void memory_reader_close(const struct memory_reader *reader);
/* The files are their owner's alone, whatever right to trace the process we have. */
bool memory_is_forbidden(pid_t thread);
/* Needs only that right, but can unshare the pages. Returns 0 or a negative errno. */
int memory_read_unsharing(pid_t thread, uint64_t address, void *out, size_t size);
/* Fails without even that right, since no code could be checked before it is probed. */
int memory_check_right(pid_t pid, pid_t thread, struct error *error);
/* A read brings an absent page in, so ask this first. */
enum page_state memory_reader_page(const struct memory_reader *reader, uint64_t address);
bool memory_reader_read(const struct memory_reader *reader, uint64_t address, void *out,
                        size_t size);

/* Reads the first words of blocks, and only from pages that are resident. Returns -EACCES if it may
 * not. */
struct block_place;
struct block_view;
int proc_peek_blocks(pid_t thread, const struct block_place *places, struct block_view *views,
                     size_t count);

/* An executable mapping, as the kernel describes it. */
struct region {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    const char *path; /* "" or a bracketed name when there is no file */
    bool is_writable; /* known only from /proc/PID/maps */
};

/* Parses one line of /proc/PID/maps, in place. False unless it is an executable mapping. */
bool region_parse(char *line, struct region *out);

/* ---- Modules: each file once, however many processes map it ---- */

struct module {
    uint32_t id;
    char *path;
    struct object *object; /* NULL when the file cannot be read */
    int open_error;
    uint64_t inode;
    unsigned users;
    bool announced;
    enum {
        ALLOCATOR_UNASKED,
        ALLOCATOR_NONE,
        ALLOCATOR_SOME
    } allocator;
    bool asked_for_triggers;
};

struct modules {
    struct table by_identity;
    uint32_t last_id;
};

void modules_init(struct modules *modules);
/* The module behind a region of a process, held; NULL for anonymous code. */
struct module *modules_for_region(struct modules *modules, pid_t pid, int root_fd,
                                  const struct region *region);
/* The stand-in for the kernel's code, held. */
struct module *modules_for_kernel(struct modules *modules);
/* The module of a file that a process is going to map, held; NULL when there is no such file. */
struct module *modules_for_path(struct modules *modules, const char *path);
/* Going by its name; the dynamic loader counts as part of it. */
bool module_is_c_library(const struct module *module);
void module_release(struct module *module);
/* Frees the modules that nothing holds, telling `dropped` first. */
void modules_sweep(struct modules *modules, void (*dropped)(struct module *, void *context),
                   void *context);
void modules_free(struct modules *modules);

/* ---- A process's code, now and in the recent past ---- */

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t bias;
    struct module *module;  /* held; NULL for anonymous code */
    uint64_t until_ns;      /* when it was replaced */
    uint32_t announced_for; /* the process for which the recording has it */
};

struct layout {
    ARRAY(struct mapping) current; /* sorted */
    ARRAY(struct mapping) retired; /* in the order of their replacement */
    bool changed;                  /* for the owner to clear, as the next */
    bool replaced;                 /* some address has changed its meaning */
};

/* Takes over the hold on the mapping's module. What it overlaps is retired. */
void layout_add(struct layout *layout, const struct mapping *mapping, uint64_t time);
/* Retires the mappings that overlap none of `present`. */
void layout_retire_unless(struct layout *layout, const struct layout *present, uint64_t time);
/* The mapping that held `address` at `time`; valid until the layout changes. */
struct mapping *layout_find(const struct layout *layout, uint64_t address, uint64_t time);
/* Fills an empty layout with what another held at `time`. */
void layout_copy(struct layout *layout, const struct layout *from, uint64_t time);
void layout_forget_before(struct layout *layout, uint64_t time);
void layout_free(struct layout *layout);

struct address_range {
    uint64_t start;
    uint64_t end;
};

struct target {
    pid_t pid;
    pid_t thread; /* through which /proc is read */
    int root_fd;
    struct modules *modules;
    struct layout layout;
    uint64_t read_ns;                          /* when /proc/PID/maps was last read */
    ARRAY(struct address_range) writable_code; /* of files, as of then */
};

struct module_list {
    ARRAY(struct module *) list;
};

void target_init(struct target *target, pid_t pid, struct modules *modules);
/* Brings the layout up to date from /proc/PID/maps. */
int target_read_maps(struct target *target);
void target_add_region(struct target *target, const struct region *region, uint64_t time);
/* The readable modules in the order that the dynamic loader searches them, not held. */
void target_search_order(const struct target *target, struct module_list *out);
void target_free(struct target *target);
/* Whether jemalloc's options, as in "prof:true", have this in a variable or in /etc/malloc.conf. */
bool target_gives_jemalloc(const struct target *target, const char *option);

/* ---- The kernel's log of new executable mappings ---- */

/* It outlives a short process or library, which /proc/PID/maps does not. */
struct maplog;

struct maplog_entry {
    pid_t pid;
    uint64_t time;
    bool exec; /* all earlier mappings are gone; there is no region */
    struct region region;
};

/* Each of the log's descriptors is added to `epoll_fd`. */
struct maplog *maplog_open(int epoll_fd);
void maplog_close(struct maplog *log);

struct descriptors {
    ARRAY(int) list;
};

/* Leaves an empty list. */
void descriptors_close(struct descriptors *descriptors);

enum maplog_reach {
    MAPLOG_THREAD,
    MAPLOG_NEW_THREADS,  /* and the threads that it starts */
    MAPLOG_NEW_CHILDREN, /* and its children too */
};

/* Logs a thread's mappings for as long as the descriptors that this adds stay open. */
int maplog_watch(struct maplog *log, pid_t thread, enum maplog_reach reach,
                 struct descriptors *descriptors);
/* Hands over the new entries, oldest first. */
void maplog_read(struct maplog *log, void (*take)(const struct maplog_entry *, void *context),
                 void *context);
