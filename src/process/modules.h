/* The files of code that processes map: each one once, however many processes map it. */
#pragma once

#include "binary/elf/object.h"
#include "process/maps.h"

struct loaded_module {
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
    uint8_t runtime;             /* enum runtime */
    struct jvm_roots *jvm_roots; /* from malloc, once a scan has found them */
};

struct module_list {
    ARRAY(struct loaded_module *) list;
};

struct modules {
    struct table by_identity;
    uint32_t last_id;
};

void modules_init(struct modules *modules);
/* The module behind a mapping of a process, held; NULL for anonymous code. */
struct loaded_module *modules_for_mapping(struct modules *modules, pid_t pid, int root_fd,
                                          const struct maps_entry *entry);
/* Opens the regular file behind any mapping, for reading. Returns its descriptor, or -1. */
int mapped_file_open(pid_t pid, int root_fd, const struct maps_entry *entry);
/* The stand-in for the kernel's code, held. */
struct loaded_module *modules_for_kernel(struct modules *modules);
/* The module of a file that a process is going to map, held; NULL when there is no such file. */
struct loaded_module *modules_for_path(struct modules *modules, const char *path);
/* Going by its name; the dynamic loader counts as part of it. */
bool module_is_c_library(const struct loaded_module *module);
void module_release(struct loaded_module *module);
/* Frees the modules that nothing holds, telling `dropped` first. */
void modules_drop_unused(struct modules *modules,
                         void (*dropped)(struct loaded_module *, void *context), void *context);
void modules_free(struct modules *modules);
