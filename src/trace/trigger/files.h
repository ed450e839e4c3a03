/* What planning knows about each file of a process, and what it wants probed there. */
#pragma once

#include "binary/code/code.h"
#include "binary/symbol/debug_store.h"
#include "trace/trigger/trigger.h"

struct trigger_search {
    const struct triggers *triggers;
    uint32_t wanted; /* a bit for each trigger that is to be looked for */
    bool mallctl;    /* look for that too */
    bool escapes;    /* and for longjmp and the catching of exceptions */
    bool no_moves;   /* probe each function's first instruction */
    bool is_running; /* so do not read DWARF only to warn of inlined calls */
    const struct debug_search *debug_search;
};

/* The site of a return instruction has no `triggers`, unless it is a function's first as well. An
 * operand that no trigger of the site reads may be unknown. */
struct trigger_place {
    uint64_t offset;    /* in the file */
    uint64_t semaphore; /* likewise, of a USDT probe's; or 0 */
    struct trigger_site site;
};

/* A function whose calls are to be seen. */
struct wanted_entry {
    uint32_t triggers;
    uint32_t ending;    /* those of them that end where it returns */
    uint32_t arguments; /* a bit for each that is read */
    uint32_t flags;     /* enum site_flag */
    bool is_go;
};

struct searched_file {
    struct object *object; /* borrowed */
    struct object *debug;  /* held, or NULL */
    bool debug_was_sought;
    struct code *code;    /* or NULL */
    struct table entries; /* of struct wanted_entry, by address */
    struct table parts;   /* the addresses of their cold parts, as keys */
    struct table places;  /* of struct trigger_place, by address */
};

struct searched_files {
    ARRAY(struct searched_file) list;
    const struct trigger_search *search;
    struct decoder *decoder;   /* or NULL, until some code is read */
    struct debug_store *store; /* or NULL */
};

struct searched_files searched_files_open(struct object *const *objects, size_t count,
                                          const struct trigger_search *search);
void searched_files_close(struct searched_files *files);

/* Whether the trigger's LIBRARY, if it has one, means this file. */
bool searched_file_is_eligible(const struct searched_file *file, const struct trigger *trigger);
/* The separate debug file, or NULL. */
struct object *searched_file_debug(struct searched_files *files, struct searched_file *file);
/* NULL if there is no decoder for this CPU. */
struct code *searched_file_code(struct searched_files *files, struct searched_file *file);
/* Whether a probe there is safe and sees a call's arguments, as far as unwind data can tell. */
bool searched_file_may_start_function(struct searched_file *file, uint64_t address);
/* Whether unwind data proves that. Both come after `searched_file_code`. */
bool searched_file_starts_function(struct searched_file *file, uint64_t address);
/* The place at an address, which is added if need be; or NULL if that is not in the code. */
struct trigger_place *searched_file_place(struct searched_file *file, uint64_t address);

uint32_t trigger_bit(const struct searched_files *files, const struct trigger *trigger);
