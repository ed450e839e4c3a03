/* What the numbers in a recording stand for: processes, modules, code locations and stacks. All
 * text in a catalog is safe to print. */
#pragma once

#include "model/epoch.h"

struct source_line {
    uint32_t function; /* a name's number */
    uint32_t file;     /* likewise; 0 when unknown */
    uint32_t line;     /* 0 when unknown */
};

struct location {
    uint64_t address;
    uint32_t module;
    enum frame_kind kind : 8;
    bool named;          /* otherwise its one line is called [file+0xaddress] */
    uint32_t first_line; /* index in `lines`; the innermost inlined call comes first */
    uint32_t line_count; /* 0 while its number is free */
};

struct stack {
    uint32_t id;
    uint32_t process;
    int32_t thread;
    uint32_t scope;
    enum stack_ending ending;
    uint32_t depth;
    uint32_t *locations; /* their numbers, leaf first */
    uint32_t alike;      /* index of its process's first stack that reads the same, in any thread */
    uint32_t retired_in; /* the epoch that retired it, or 0 */
    /* A profile of churn has the outer parts of stacks, which are in no catalog. `catalog_calls`
     * leaves out the `skipped` innermost lines of their first location. The depth can be 0. */
    bool is_part;
    uint8_t skipped;
};

struct scope {
    char *name;
    char *value; /* "" if it is not split */
    char *title; /* as reports print it: NAME, or NAME=VALUE */
};

struct catalog_module {
    char *path;
    char *build_id;
    uint32_t retired_in; /* as for a stack */
};

/* Ends the name of each function of the kernel, as flame graph tools expect. */
#define KERNEL_MARK "_[k]"
/* Stands for all the kernel frames of a sample that fell into the handling of a probe. */
#define PROBES_FRAME "[memtrace probes]"

/* Ends, in a flame graph, the stack of a thread that was not running. */
#define OFF_CPU_FRAME "[off-cpu]"
/* Stands for a part of a stack that has no calls. */
#define NO_COMMON_FRAME "[no common frame]"
/* Stands for frames that a stack lacks in between. */
#define SKIPPED_FRAME "[skipped frames]"
/* Stands for the callers that a stack lacks. */
#define TRUNCATED_FRAME "[truncated]"

/* The frames that say how well the stack or holder of scanned blocks is known. */
#define INFERRED_FRAME "[inferred]"
#define UNKNOWN_STACK_FRAME "[unknown stack]"
#define UNKNOWN_HOLDER_FRAME "[unknown holder]"
/* The parts of a thread's stack whose pointers are often left over from calls that have returned.
 */
#define BELOW_STACK_FRAME "[below its stack pointer]"
#define PERHAPS_REGISTER_FRAME "[perhaps a register]"
/* The root of blocks that showed signs of life, and whose holder was not seen. */
#define MOVED_FRAME "[moved during the scan]"
/* The root of Python objects that only each other lead to. */
#define CYCLES_FRAME "[unreachable cycles]"

/* The blocks in which Python's containers keep their contents. */
#define DICT_ENTRIES_FRAME "[dict entries]"
#define LIST_ITEMS_FRAME "[list items]"

/* The stacks that naming makes for scans have ids from here on, and capture's stay below. */
#define FIRST_SCAN_STACK 0x80000000U

struct id_list {
    ARRAY(uint32_t) list;
};

/* Names and locations are numbered from 1 in the order of their arrays. The number of one that was
 * forgotten is used again. */
struct catalog {
    ARRAY(char *) names;
    ARRAY(struct source_line) lines;
    ARRAY(struct location) locations;
    ARRAY(struct stack) stacks;
    ARRAY(struct mapping_definition) mappings; /* oldest first; a later one may cover an earlier */
    struct table scopes;                       /* id to struct scope */
    struct table processes;                    /* id to struct process_definition */
    struct table modules;                      /* id to struct catalog_module */
    struct table stack_indexes;                /* id to uint32_t */
    struct table name_numbers;                 /* hash to uint32_t */
    struct table alike_indexes;                /* hash of how a stack reads to its index */
    struct table threads;                      /* process id << 32 | thread id to char * */
    struct id_list free_names;
    struct id_list free_locations;
    uint32_t newest_location;
    bool shows_interpreter; /* `catalog_calls` keeps its frames; set before any stack is added */
};

/* One call of a stack, as it is shown. */
struct call {
    struct source_line source;
    uint32_t location;
    bool inlined; /* into the next call */
    uint32_t process;
};

struct calls {
    ARRAY(struct call) list;
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);
/* Frees the texts of one of its modules. */
void module_definition_free(struct catalog_module *module);

/* These copy their arguments, and replace an earlier definition. */
void catalog_put_process(struct catalog *catalog, const struct process_definition *process);
void catalog_put_module(struct catalog *catalog, uint32_t id, const char *path,
                        const char *build_id);
void catalog_put_thread(struct catalog *catalog, uint32_t process, int32_t thread,
                        const char *name);
void catalog_put_scope(struct catalog *catalog, const struct scope_definition *scope);
/* Gives the name's number, a new one only if the name is new. */
uint32_t catalog_add_name(struct catalog *catalog, const char *name);
/* Gives the location's number. Its lines follow, before the next location. */
uint32_t catalog_add_location(struct catalog *catalog, struct frame frame, bool named);
void catalog_add_line(struct catalog *catalog, struct source_line line);
/* Takes over `stack.locations`. Returns -EINVAL if the id is taken, or if the process or one of
 * the locations is not defined. */
int catalog_add_stack(struct catalog *catalog, uint32_t id, struct stack stack);

/* Lets a stack be forgotten once this epoch is. */
void catalog_retire_stack(struct catalog *catalog, uint32_t id, uint32_t epoch);

/* NULL for number 0. */
const char *catalog_name(const struct catalog *catalog, uint32_t number);
/* NULL when it is not defined, as the next three. */
const struct process_definition *catalog_process(const struct catalog *catalog, uint32_t id);
const struct catalog_module *catalog_module(const struct catalog *catalog, uint32_t id);
const struct scope *catalog_scope(const struct catalog *catalog, uint32_t id);
const struct stack *catalog_stack(const struct catalog *catalog, uint32_t id);
/* The latest name of a stack's thread; failing that, its process's. */
const char *catalog_thread_name(const struct catalog *catalog, const struct stack *stack);
/* Whether --scope `wanted` selects it, by its name or its title. False for no scope. */
bool catalog_scope_is(const struct catalog *catalog, uint32_t id, const char *wanted);
/* The module that holds a call's code, or NULL. */
const struct catalog_module *catalog_module_of(const struct catalog *catalog,
                                               const struct call *call);
/* What people are shown as a module's path in a process: for a program that was started under
 * another name than its file's, that name. Tools that look for the file need the real path. */
const char *catalog_shown_path(const struct catalog *catalog, uint32_t process,
                               const struct catalog_module *module);
bool catalog_call_is_kernel(const struct catalog *catalog, const struct call *call);
bool catalog_call_is_label(const struct catalog *catalog, const struct call *call);
/* Whether a holder's path starts at a pointer that may be stale. It may be NULL. */
bool catalog_holder_may_be_stale(const struct catalog *catalog, const struct stack *holder);
/* Whether a label frame's name says what is not known, and so names no type, size or holder. */
bool label_is_marker(const char *name);

/* Replaces `out` with a stack's calls, leaf first and inlined ones included. Leading calls of
 * `operator new` are left out, so that a block is reported at the code that asked for it. A
 * label may come before them. So are the interpreter's own frames in a stack that has Python's. */
void catalog_calls(const struct catalog *catalog, const struct stack *stack, struct calls *out);

/* The words for the enums of an epoch, as recordings and reports use them. */
struct term {
    const char *name;
    const char *meaning;
    const char *remedy;
};

extern const struct term cpu_mode_terms[CPU_MODE_COUNT];
extern const struct term ending_terms[STACK_ENDING_COUNT];
extern const struct term loss_terms[LOSS_COUNT];
extern const struct term mark_terms[MARK_KIND_COUNT];

/* The index of the term with this name, or -ENOENT. */
int term_named(const struct term *terms, size_t count, const char *name);
