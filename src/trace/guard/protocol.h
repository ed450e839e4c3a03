/* What memtrace and its guard exchange. */
#pragma once

#include "trace/guard/client.h"

#include <sys/socket.h>

#define MAX_LINK_SITES (1U << 16)

/* Memory that both map. memtrace waits for the answer to an attach, so one list is enough. */
struct guard_memory {
    uint32_t closing; /* descriptors that are being closed, and requests for that on their way */
    uint64_t offsets[MAX_LINK_SITES];
    uint64_t semaphores[MAX_LINK_SITES];
    uint64_t cookies[MAX_LINK_SITES];
    struct site_code code[MAX_LINK_SITES];
};

/* Its links are closed as soon as they are made, even if memtrace has been stopped by then. */
#define SWEEP_GROUP 0

/* All but REQUEST_DETACH are answered with an int. */
enum request_type {
    REQUEST_ATTACH,
    REQUEST_DETACH,
    REQUEST_CATCH_UP,
};

struct request {
    enum request_type type;
    struct link_group group;
    struct probe_link link;
    uint64_t file_size;
    uint32_t sites;
};

/* These travel with a REQUEST_ATTACH. */
struct passed_descriptors {
    int program;
    int file;
};

union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct passed_descriptors))];
};

int guard_time_traps(struct guard *guard, struct kernel *kernel, struct error *error);
/* The guard's whole life. */
void guard_serve(const struct kernel *kernel, struct guard_memory *memory, int socket, int reports)
    __attribute__((noreturn));
