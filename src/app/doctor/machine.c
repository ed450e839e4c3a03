#include "app/doctor/machine.h"

#include "process/privileges.h"
#include "trace/guard/client.h"
#include "trace/guard/trap_timing.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <mntent.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define TEST_BLOCKS 1024

/* What each one is missed for. Whether tracing can work at all is tried, further down. */
static const struct {
    int number;
    bool is_part_of_admin; /* CAP_SYS_ADMIN does as well */
    const char *advice;
} capabilities[] = {
    {CAP_BPF, true, "CAP_BPF is needed for any tracing, but not to read a recording"},
    {CAP_PERFMON, true, "CAP_PERFMON is needed for any tracing, but not to read a recording"},
    {CAP_SYS_PTRACE, false, "CAP_SYS_PTRACE is needed for the processes of other users"},
    {CAP_DAC_OVERRIDE, false,
     "CAP_DAC_OVERRIDE is advisable for the processes of other users: without it, windows find no "
     "leaks, and a process "
     "that copies its code is not protected"},
    {CAP_SYS_NICE, false,
     "CAP_SYS_NICE is advisable: without it, a real-time process can keep memtrace from taking its "
     "probes out"},
    {CAP_SYSLOG, false, "CAP_SYSLOG is advisable: without it, kernel frames may have no names"},
    {CAP_CHECKPOINT_RESTORE, true,
     "CAP_CHECKPOINT_RESTORE is advisable: without it, a program or library that was deleted or "
     "replaced cannot be read"},
};

static bool is_held(size_t index)
{
    int number = capabilities[index].number;

    return privileges_include(number) ||
           (capabilities[index].is_part_of_admin && privileges_include(CAP_SYS_ADMIN));
}

static void check_privileges(struct findings *findings)
{
    size_t missing = 0;

    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        missing += !is_held(i);
    findings_add(findings, missing ? GRADE_NOTE : GRADE_OK, "privileges", "user %u, %s", geteuid(),
                 missing ? "without these capabilities:"
                         : "with the capabilities that memtrace uses");
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        if (!is_held(i))
            findings_advise("%s", capabilities[i].advice);
}

static void check_lockdown(struct findings *findings)
{
    FILE *file = fopen("/sys/kernel/security/lockdown", "re");
    char modes[128];

    if (!file || !fgets(modes, sizeof(modes), file)) {
        findings_add(findings, GRADE_OK, "lockdown", "none reported");
    } else if (strstr(modes, "[confidentiality]")) {
        findings_add(findings, GRADE_FAIL, "lockdown", "confidentiality, which forbids tracing");
        findings_advise("boot with lockdown=integrity");
    } else {
        findings_add(findings, GRADE_OK, "lockdown", "%s",
                     strstr(modes, "[integrity]") ? "integrity, which allows tracing" : "none");
    }
    if (file)
        fclose(file);
}

static void report_features(struct findings *findings)
{
    if (findings->features.has[FEATURE_MULTI_LINKS]) {
        findings_add(findings, GRADE_OK, "multi links", "a process's probes are placed together");
        return;
    }
    if (findings->features.has[FEATURE_TRACEFS]) {
        findings_add(findings, GRADE_NOTE, "multi links",
                     "missing: probes are placed one by one, as events in tracefs");
        return;
    }
    findings_add(findings, GRADE_NOTE, "multi links",
                 "missing, as is tracefs: each window slows a busy process for 0.2 s or more");
    findings_advise("let memtrace mount tracefs, or use Linux 6.10 or later");
}

static void check_programs(struct findings *findings)
{
    struct kernel_options options = {
        .heap = true, .triggers = true, .max_counters = 1, .max_blocks = TEST_BLOCKS};
    struct kernel kernel = {0};
    struct guard *guard = NULL;
    struct error error;

    if (kernel_load(&kernel, &options, &error) || guard_start(&kernel, &guard, &error) ||
        guard_time_traps(guard, &kernel, &error)) {
        findings_fail(findings, "BPF", &error);
    } else {
        const __u64 *trap_ns = kernel.control->trap_ns;

        findings->knows_features = true;
        findings->features = kernel.features;
        findings_add(findings, GRADE_OK, "BPF", "the programs load, and probes fire");
        findings_add(findings, GRADE_OK, "probe cost", "%llu ns emulated, %llu ns single-stepped",
                     trap_ns[TRAP_EMULATED], trap_ns[TRAP_STEPPED]);
        report_features(findings);
    }
    guard_stop(guard);
    kernel_unload(&kernel);
}

/* Opens a sampling event on ourselves, and never enables it. */
static int try_event(uint32_t type, uint64_t config)
{
    struct perf_event_attr event = {
        .size = sizeof(event),
        .type = type,
        .config = config,
        .sample_period = NS_PER_MS,
        .disabled = true,
    };
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd < 0)
        return -errno;
    close(fd);
    return 0;
}

static void check_events(struct findings *findings)
{
    int result = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

    if (result) {
        findings_add(findings, GRADE_NOTE, "perf events",
                     "%s: tracing needs --cpu off, and short-lived libraries may go unnamed",
                     strerror(-result));
        findings_advise(PERF_DENIED_REMEDY);
        return;
    }
    findings_add(findings, GRADE_OK, "perf events", "available");
    result = try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    findings_add(findings, result ? GRADE_NOTE : GRADE_OK, "cycle counter", "%s",
                 result ? "missing: CPU time can be sampled only by the clock" : "available");
    if (result)
        findings_advise("a virtual machine has one if its host passes the PMU through");
}

static void check_cgroups(struct findings *findings)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const struct mntent *mount = NULL;

    while (mounts && (mount = getmntent(mounts)) && strcmp(mount->mnt_type, "cgroup2") != 0)
        continue;
    if (mount) {
        findings_add(findings, GRADE_OK, "cgroup v2", "mounted at %s", mount->mnt_dir);
    } else {
        findings_add(findings, GRADE_NOTE, "cgroup v2", "not mounted: no tracing by cgroup");
        findings_advise("mount -t cgroup2 none DIRECTORY");
    }
    if (mounts)
        endmntent(mounts);
}

void check_machine(struct findings *findings)
{
    struct utsname system = {0};

    uname(&system);
    findings_heading("Linux %s on %s", system.release, system.machine);
    check_privileges(findings);
    check_lockdown(findings);
    check_programs(findings);
    check_events(findings);
    check_cgroups(findings);
}
