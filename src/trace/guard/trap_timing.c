#include "trace/guard/trap_timing.h"

#include "binary/arch/trap_functions.h"
#include "process/privileges.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLS 64
#define ROUNDS 7

/* The median round, since a busy machine slows the target's traps as it slows these. */
static uint64_t time_calls(void (*function)(void))
{
    uint64_t times[ROUNDS];

    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t began = clock_now_ns();

        for (int i = 0; i < CALLS; i++)
            function();
        times[round] = (clock_now_ns() - began) / CALLS;
    }
    return median_time(times, ROUNDS);
}

static void run_child(int socket)
{
    uint64_t times[TRAP_COUNT];
    char go;

    if (read(socket, &go, 1) != 1)
        _exit(1);
    for (size_t trap = 0; trap < TRAP_COUNT; trap++)
        times[trap] = time_calls(trap_functions[trap]);
    _exit(write(socket, times, sizeof(times)) != sizeof(times));
}

static int probe_child(struct guard *guard, struct kernel *kernel, pid_t child, uint64_t group)
{
    struct site_list sites = {0};
    struct probe_link link;
    struct link_map *program;
    Dl_info unused;
    int result = kernel_choose_link(kernel, PROGRAM_IDLE, child, child, &link);

    if (!result)
        result = object_open("/proc/self/exe", "memtrace", -1, &sites.object);
    if (result)
        return result;
    dladdr1(trap_functions, &unused, (void **)&program, RTLD_DL_LINKMAP);
    for (size_t trap = 0; trap < TRAP_COUNT; trap++) {
        uint64_t offset = 0;

        object_offset_of(sites.object, (uintptr_t)trap_functions[trap] - program->l_addr, &offset);
        site_list_add(&sites, offset + trap_offset, 0, 0);
    }
    result = guard_attach(guard, (struct link_group){group, MAX_PROCESSES, false}, link, &sites);
    array_free(&sites.list);
    object_release(sites.object);
    return result;
}

static int time_child(struct control *control, int socket)
{
    const ssize_t size = sizeof(control->trap_ns);

    if (send(socket, "", 1, MSG_NOSIGNAL) != 1 ||
        recv(socket, control->trap_ns, size, MSG_WAITALL) != size)
        return -ECHILD;
    return 0;
}

int guard_time_traps(struct guard *guard, struct kernel *kernel, struct error *error)
{
    uint64_t group = guard_new_group(guard);
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return error_set(error, -errno, "cannot make a socket pair: %s", strerror(errno));

    pid_t child = fork();
    if (!child) {
        close(sockets[0]);
        run_child(sockets[1]);
    }

    int result = child < 0 ? -errno : 0;
    close(sockets[1]);
    if (!result)
        result = probe_child(guard, kernel, child, group);
    if (!result)
        result = time_child(kernel->control, sockets[0]);
    close(sockets[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    guard_detach(guard, group);
    if (result) {
        error_set(error, result, "cannot place a probe, even in a child of memtrace: %s",
                  strerror(-result));
        return error_remedy(error, result,
                            result == -EACCES || result == -EPERM
                                ? PROBE_DENIED_REMEDY
                                : "the kernel needs CONFIG_UPROBE_EVENTS");
    }
    return 0;
}
