#include "trace/attach/samplers.h"

#include "process/privileges.h"
#include "process/proc.h"
#include "trace/kernel/sampler_timing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#define MAX_LISTINGS 8

/* A thread that starts meanwhile inherits the event, or is found by the next listing. For the CPU
 * sampler both may happen, as its weights allow for that. */
int samplers_attach(const struct traced_process *process, struct sampler sampler,
                    struct descriptors *links)
{
    struct table done = TABLE_OF(bool);
    bool children = process->context->options.follow &&
                    (sampler.kind == SAMPLER_CPU || sampler.kind == SAMPLER_FAULTS);
    int result = 0;

    for (int listing = 0; listing < (sampler.kind == SAMPLER_CPU ? MAX_LISTINGS : 1); listing++) {
        struct pids threads = {0};
        size_t before = done.count;

        proc_threads(process->target.pid, &threads);
        array_each (thread, &threads.list) {
            if (result || table_find(&done, (uint64_t)*thread))
                continue;
            table_put(&done, (uint64_t)*thread);
            result =
                kernel_sample_thread(&process->context->kernel, sampler, *thread, children, links);
            result = result == -ESRCH ? 0 : result;
        }
        array_free(&threads.list);
        if (done.count == before)
            break;
    }
    table_free(&done);
    return result;
}

static int start(struct process_table *processes, struct sampler sampler, int cgroup_fd,
                 struct descriptors *links, struct error *error)
{
    int result = 0;

    if (processes->context->options.sampling.whole_machine)
        result = kernel_sample_cpus(&processes->context->kernel, sampler, cgroup_fd, links);
    array_each (process, &processes->list) {
        bool is_own = sampler.kind == SAMPLER_CPU && !processes->context->options.follow;

        if (result)
            break;
        result = samplers_attach(*process, sampler, is_own ? &(*process)->cpu_samplers : links);
        if (result && !(*process)->is_named) {
            log_line("cannot sample %s of process %d: %s",
                     sampler.kind == SAMPLER_CPU ? "the CPU time" : "the page faults",
                     (*process)->target.pid, strerror(-result));
            processes->context->open.losses[LOSS_PROCESSES]++;
            result = 0;
        }
    }
    if (!result)
        return 0;
    error_set(error, result, "cannot sample %s: %s",
              sampler.kind == SAMPLER_CPU ? "the CPU" : "page faults", strerror(-result));
    if (result == -EACCES || result == -EPERM)
        return error_remedy(error, result, PERF_DENIED_REMEDY);
    if (result == -EMFILE)
        return error_remedy(error, result, "each thread takes a descriptor: raise `ulimit -Hn`");
    return error_remedy(error, result, "see `memtrace doctor`%s",
                        sampler.kind == SAMPLER_CPU ? ", or try another mode of --cpu" : "");
}

/* Only named processes have an overhead, and only if their heaps are traced or scanned. */
static bool states_sampler_cost(const struct capture_options *options)
{
    return options->sampling.cpu != CPU_OFF && !options->sampling.whole_machine &&
           (heap_mode_has(options->heap, MODE_TRACES_HEAP) || options->scans);
}

/* A cycle counter has no timer to set. */
static void time_sampler(struct trace_context *context)
{
    struct sampler_costs costs = sampler_time_costs();

    context->kernel.control->interrupt_ns = costs.interrupt_ns;
    context->switch_ns = context->options.sampling.cpu == CPU_CYCLES ? 0 : costs.switch_ns;
}

int samplers_start(struct process_table *processes, int cgroup_fd, struct descriptors *links,
                   struct error *error)
{
    const struct sampling *sampling = &processes->context->options.sampling;
    int result =
        sampling->cpu == CPU_OFF ? 0 : start(processes, CPU_SAMPLER, cgroup_fd, links, error);

    if (!result && states_sampler_cost(&processes->context->options))
        time_sampler(processes->context);
    return result || !sampling->fault_period
               ? result
               : start(processes, (struct sampler){SAMPLER_FAULTS, sampling->fault_period},
                       cgroup_fd, links, error);
}

int samplers_open_cgroup(const char *cgroup, int *fd, struct error *error)
{
    static const char *const remedy =
        "name a directory of the cgroup v2 tree, which `findmnt -t cgroup2` shows";
    struct statfs system;

    *fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0 || fstatfs(*fd, &system)) {
        int result =
            error_set(error, -errno, "cannot open the cgroup %s: %s", cgroup, strerror(errno));

        return error_remedy(error, result, "%s", remedy);
    }
    if (system.f_type == CGROUP2_SUPER_MAGIC)
        return 0;
    error_set(error, -EINVAL, "%s is %s", cgroup,
              system.f_type == CGROUP_SUPER_MAGIC ? "a cgroup v1, which cannot be sampled"
                                                  : "no cgroup");
    return error_remedy(error, -EINVAL, "%s", remedy);
}
