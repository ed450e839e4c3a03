#include "process/traceable.h"

#include "base/units.h"
#include "process/proc.h"
#include "process/program_cpu.h"

#include <errno.h>
#include <unistd.h>

int proc_check_target(pid_t pid, const char *verb, struct error *error)
{
    struct process_status status;

    if (proc_status(pid, &status)) {
        error_set(error, -ESRCH, "cannot %s process %d: no such process", verb, pid);
        return error_remedy(error, -ESRCH, "find its pid with `pgrep NAME`");
    }
    if (status.kernel_thread) {
        error_set(error, -EINVAL, "cannot %s process %d: it is a kernel thread", verb, pid);
        return error_remedy(error, -EINVAL, "name a user process; kernel threads have no heap");
    }
    if (status.leader != pid) {
        error_set(error, -EINVAL, "cannot %s %d: it is a thread of process %d", verb, pid,
                  status.leader);
        return error_remedy(error, -EINVAL, "use -p %d, which covers all its threads",
                            status.leader);
    }
    if (status.zombie && status.threads <= 1) {
        error_set(error, -ESRCH, "cannot %s process %d: it has exited", verb, pid);
        return error_remedy(error, -ESRCH,
                            "start it again, or launch it with `memtrace -- COMMAND`");
    }
    if (pid == getpid()) {
        error_set(error, -EINVAL, "cannot %s process %d: it is this memtrace", verb, pid);
        return error_remedy(error, -EINVAL, "name another process");
    }
    return program_check_cpu(words_of("/proc/%d/exe", proc_live_thread(pid, 0)).text, verb,
                             words_of("process %d", pid).text, error);
}
