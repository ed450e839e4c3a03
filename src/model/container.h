/* The container that a process runs in. */
#pragma once

#define CONTAINER_ID_LENGTH 64

struct container {
    char id[CONTAINER_ID_LENGTH + 1]; /* "" outside any container */
};

/* Reads the id out of the cgroup paths that Docker, containerd, CRI-O and Podman make. */
struct container container_of_cgroup(const char *path);
