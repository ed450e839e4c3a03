/* What memtrace and its guard exchange. */
#pragma once

#include "trace/guard/obstacle.h"
#include "trace/kernel/site_list.h"
#include "trace/kernel/uprobes.h"

#include <sys/socket.h>

#define MAX_LINK_SITES (1U << 16)

/* Memory that both map. memtrace waits for the answer to an attach, so one list is enough. */
struct guard_memory {
    uint32_t closing;    /* descriptors that are being closed, and requests for that on their way */
    bool is_ending;      /* its probes are out, and it has only its kept probes left to delete */
    bool has_slow_links; /* it has had to make perf events of their own for some probes */
    uint64_t offsets[MAX_LINK_SITES];
    uint64_t semaphores[MAX_LINK_SITES];
    uint64_t cookies[MAX_LINK_SITES];
    struct site_code code[MAX_LINK_SITES];
};

/* Links that come and go together. */
struct link_group {
    uint64_t id;   /* from `guard_new_group` */
    uint32_t slot; /* of the process, or MAX_PROCESSES */
    bool is_heap;  /* the first to go when the process is slowed */
};

/* The guard has closed a group's links by itself. */
struct guard_report {
    uint64_t group; /* 0 if it only tells of a copy of code that was probed before */
    uint32_t slot;
    enum obstacle obstacle;
};

/* Its links are closed as soon as they are made, even if memtrace has been stopped by then. */
#define SWEEP_GROUP 0

/* All but REQUEST_DETACH are answered with an int. */
enum guard_request_type {
    REQUEST_ATTACH,
    REQUEST_DETACH,
    REQUEST_HOLD, /* of a watchpoint, which comes as the file */
    REQUEST_CATCH_UP,
};

struct guard_request {
    enum guard_request_type type;
    struct link_group group;
    struct probe_link link;
    uint64_t file_size;
    uint32_t sites;
    uint32_t hot_sites; /* the last of those */
};

/* These travel with a REQUEST_ATTACH or REQUEST_HOLD. */
struct passed_descriptors {
    int program;
    int file;
};

union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct passed_descriptors))];
};
