/* The functions and USDT probes that start, stop and divide a recording, and where they are. */
#pragma once

#include "binary/elf/object.h"
#include "shared.h"

struct debug_search;

/* One SYM of the command line. */
struct trigger {
    const char *text; /* as it was given; borrowed */
    char *label;      /* the text without its split */
    char *file;       /* NULL for any */
    char *provider;   /* of a USDT probe; NULL for a function */
    char *name;
    struct trigger_spec spec;
};

struct triggers {
    ARRAY(struct trigger) list; /* in the order of their actions; at most MAX_TRIGGERS */
};

/* Parses SYM. One that is there already is not added again. Returns 0 or -EINVAL. */
int triggers_add(struct triggers *triggers, enum trigger_action action, const char *text,
                 struct error *error);
bool triggers_have(const struct triggers *triggers, enum trigger_action action);
/* Whether each of its calls is open until the function returns. */
bool trigger_ends_at_return(const struct triggers *triggers, const struct trigger *trigger);
void triggers_free(struct triggers *triggers);

/* The site of a return instruction has no `triggers`, unless it is a function's first as well. An
 * operand that no trigger of the site reads may be unknown. */
struct trigger_place {
    uint64_t offset;    /* in the file */
    uint64_t semaphore; /* likewise, of a USDT probe's; or 0 */
    struct trigger_site site;
};

/* The names behind the MIBs of one build of jemalloc. */
struct mib_names;

/* The probes in one file. No two have the same offset. */
struct trigger_plan {
    struct object *object; /* held */
    ARRAY(struct trigger_place) places;
    uint32_t triggers;       /* a bit for each that has a place here */
    struct mib_names *names; /* or NULL */
};

struct trigger_plans {
    ARRAY(struct trigger_plan) list;
};

struct trigger_search {
    const struct triggers *triggers;
    uint32_t wanted; /* a bit for each trigger that is to be looked for */
    bool mallctl;    /* look for that too */
    bool escapes;    /* and for longjmp and the catching of exceptions */
    bool no_moves;   /* probe each function's first instruction */
    bool hurry;      /* the code is running: do not read DWARF only to warn of inlined calls */
    const struct debug_search *debug_search;
};

/* Appends a plan for each file that has some place. `objects` are in the dynamic loader's search
 * order. A trigger whose LIBRARY is not among them gets no place, which is no error. One that is
 * unknown, ambiguous, inlined everywhere or unsafe is, and then nothing is appended. What will be
 * seen late or not at all is told in a notice. */
int trigger_plan_process(struct object *const *objects, size_t count,
                         const struct trigger_search *search, struct trigger_plans *out,
                         struct error *error);
/* Whether a trigger's LIBRARY means this file. */
bool trigger_names_file(const struct trigger *trigger, const struct object *object);
void trigger_plans_free(struct trigger_plans *plans);

/* As in "arena.4096.purge", with numbers for the parts that are not known. `names` may be NULL. The
 * caller frees it. */
char *mib_name(const struct mib_names *names, const uint64_t *mib, size_t length);
