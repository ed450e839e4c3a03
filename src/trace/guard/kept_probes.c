#include "trace/guard/kept_probes.h"

#include "process/proc.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WAIT_STEP_US 100

int kept_probes_init(struct kept_probes *kept)
{
    *kept = (struct kept_probes){.by_name = TABLE_OF(struct kept_probe *)};
    return tracefs_open(&kept->tracefs);
}

bool thread_has_exited(pid_t thread)
{
    struct process_status status;

    return proc_status(thread, &status) || !status.memory.rss;
}

/* Processes share a probe if all of this is the same. A site with another cookie is another trace
 * event, whose program runs only for the processes that use it. Returns 0 on failure. */
static uint64_t hash_file_and_program(int file, int program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);
    struct stat status;

    if (fstat(file, &status) || bpf_obj_get_info_by_fd(program, &info, &size))
        return 0;

    /* A file of overlayfs keeps its number when it is copied up. */
    uint64_t words[] = {status.st_dev, status.st_ino, (uint64_t)status.st_ctim.tv_sec,
                        (uint64_t)status.st_ctim.tv_nsec, info.id};
    return hash_bytes(words, sizeof(words), 0);
}

struct keeper_job {
    struct kept_probes *kept;
    int program;
    int file;
    const struct link_sites *sites;
    const uint64_t *names;
    pid_t thread;
};

static bool add_probe(const struct keeper_job *job, uint32_t site)
{
    const struct tracefs *tracefs = &job->kept->tracefs;
    struct kept_probe probe = {
        .name = job->names[site], .offset = job->sites->offsets[site], .closed_ns = clock_now_ns()};

    probe.id =
        tracefs_define(tracefs, probe.name, job->file, probe.offset, job->sites->semaphores[site]);
    if (probe.id < 0)
        return false;
    probe.keeper = probe_event_link(probe.id, job->program, job->sites->cookies[site]);
    if (probe.keeper < 0) {
        tracefs_delete(tracefs, probe.name);
        return false;
    }
    *(struct kept_probe **)table_put(&job->kept->by_name, probe.name) =
        memory_copy(&probe, sizeof(probe));
    return true;
}

static void *add_missing_probes(void *context)
{
    struct keeper_job *job = context;

    job->thread = gettid();
    for (uint32_t i = 0; i < job->sites->count; i++) {
        if (!table_find(&job->kept->by_name, job->names[i]) && !add_probe(job, i))
            break;
    }
    return NULL;
}

/* Until the keepers' thread has given up our address space, a use would probe the guard too. The
 * join returns just before that. */
static void run_in_short_thread(struct keeper_job *job)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, add_missing_probes, job))
        return;
    pthread_join(thread, NULL);
    while (!thread_has_exited(job->thread))
        usleep(WAIT_STEP_US);
}

static bool has_all(const struct kept_probes *kept, const uint64_t *names, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (!table_find(&kept->by_name, names[i]))
            return false;
    }
    return true;
}

bool kept_probes_find(struct kept_probes *kept, struct probe_link link, int file,
                      const struct link_sites *sites, struct probe_uses *out)
{
    uint64_t seed = hash_file_and_program(file, link.program);
    if (!seed)
        return false;

    uint64_t *names = memory_new(sites->count, sizeof(*names));
    for (uint32_t i = 0; i < sites->count; i++) {
        uint64_t words[] = {seed, sites->offsets[i], sites->semaphores[i], sites->cookies[i]};

        names[i] = hash_bytes(words, sizeof(words), 0);
    }
    if (!has_all(kept, names, sites->count))
        run_in_short_thread(&(struct keeper_job){kept, link.program, file, sites, names, 0});

    bool is_found = has_all(kept, names, sites->count);
    for (uint32_t i = 0; is_found && i < sites->count; i++)
        *array_add(&out->list) = (struct probe_use){
            *(struct kept_probe **)table_find(&kept->by_name, names[i]), -1, link.pid};
    free(names);
    return is_found;
}

int kept_probes_open(struct probe_uses *uses, uint32_t slot)
{
    array_each (use, &uses->list) {
        use->event = probe_event_open(use->probe->id, use->thread);
        if (use->event < 0) {
            uses->list.count = (size_t)(use - uses->list.items);
            return use->event;
        }
        use->probe->thread = use->thread;
        use->probe->slot = slot;
        use->probe->is_in_debuggers_way = false;
        __atomic_add_fetch(&use->probe->uses, 1, __ATOMIC_SEQ_CST);
    }
    return 0;
}

/* For a thread that has exited the kernel takes nothing out, although other threads and forked
 * children can still have the breakpoints. */
void kept_probes_close(struct probe_uses *uses)
{
    pid_t thread = 0;
    bool has_exited = false;

    array_each (use, &uses->list)
        close(use->event);
    array_each (use, &uses->list) {
        if (use->thread != thread)
            has_exited = thread_has_exited(thread = use->thread);
        if (has_exited)
            probe_event_sweep(use->probe->id);
        __atomic_store_n(&use->probe->closed_ns, clock_now_ns(), __ATOMIC_SEQ_CST);
        __atomic_sub_fetch(&use->probe->uses, 1, __ATOMIC_SEQ_CST);
    }
    array_free(&uses->list);
}

void kept_probes_await_closes(const struct kept_probes *kept)
{
    while (__atomic_load_n(&kept->closing, __ATOMIC_SEQ_CST))
        usleep(WAIT_STEP_US);
}

void kept_probes_delete(struct kept_probes *kept, struct kept_probe *probe)
{
    close(probe->keeper);
    tracefs_delete(&kept->tracefs, probe->name);
    table_remove(&kept->by_name, probe->name);
    free(probe);
}
