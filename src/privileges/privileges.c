#include "privileges.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

bool privileges_include(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return !syscall(SYS_capget, &header, sets) &&
           sets[capability / 32].effective >> capability % 32 & 1;
}

/* Both files are for their owner alone, and the kernel also asks for the right to ptrace. */
int privileges_check_memory(pid_t pid, pid_t thread, struct error *error)
{
    static const char *const files[] = {"mem", "pagemap"};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char path[64];

        snprintf(path, sizeof(path), "/proc/%d/%s", thread, files[i]);

        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0) {
            close(fd);
        } else if (errno == EACCES || errno == EPERM) {
            error_set(error, -EACCES, "cannot read the memory of process %d: permission denied",
                      pid);
            return error_remedy(error, -EACCES, PROCESS_DENIED_REMEDY);
        }
    }
    return 0;
}
