/* Keeps the layout of a live process's code up to date. */
#pragma once

#include "model/address_range.h"
#include "process/layout.h"

struct process_code {
    pid_t pid;
    pid_t thread; /* through which /proc is read */
    int root_fd;
    struct modules *modules;
    struct layout layout;
    uint64_t read_ns;                          /* when /proc/PID/maps was last read */
    ARRAY(struct address_range) writable_code; /* of files, as of then */
};

void process_code_init(struct process_code *code, pid_t pid, struct modules *modules);
/* Brings the layout up to date from /proc/PID/maps. */
int process_code_read_maps(struct process_code *code);
void process_code_add_mapping(struct process_code *code, const struct maps_entry *entry,
                              uint64_t time);
void process_code_free(struct process_code *code);
