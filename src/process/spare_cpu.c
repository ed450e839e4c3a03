#include "process/spare_cpu.h"

#include "process/cgroups.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNKNOWN UINT64_MAX

struct cpu_quota {
    char *directory;
    double cpus;
    uint64_t used_ns; /* as last read */
};

struct spare_cpu {
    char *stat_path;
    uint64_t read_ns;
    struct table idle_ticks; /* as last read, by CPU */
    ARRAY(struct cpu_quota) quotas;
};

/* How many CPUs the cgroup may keep busy, or 0 for all. */
static double read_quota(const char *directory)
{
    uint64_t quota = file_number(directory, "cpu.max", "", 0);
    /* The period follows the quota on its line. */
    char *key = text_format("%llu ", (unsigned long long)quota);
    uint64_t period = file_number(directory, "cpu.max", key, 0);

    free(key);
    if (!quota) {
        quota = file_number(directory, "cpu.cfs_quota_us", "", 0);
        period = file_number(directory, "cpu.cfs_period_us", "", 0);
    }
    return period ? (double)quota / (double)period : 0;
}

/* Version 1 has it only where `cpu` and `cpuacct` are mounted together, as is usual. */
static uint64_t read_usage(const char *directory)
{
    uint64_t used_us = file_number(directory, "cpu.stat", "usage_usec ", UNKNOWN);

    return used_us != UNKNOWN ? used_us * NS_PER_US
                              : file_number(directory, "cpuacct.usage", "", UNKNOWN);
}

static void add_quotas(struct spare_cpu *meter, const char *root, const char *controller)
{
    struct cgroup_directories directories = cgroups_own(root, controller);

    array_each (directory, &directories.list) {
        double cpus = read_quota(*directory);

        if (cpus > 0)
            *array_add(&meter->quotas) =
                (struct cpu_quota){text_copy(*directory), cpus, read_usage(*directory)};
    }
    cgroups_free(&directories);
}

/* `line` is "cpuN user nice system idle iowait ...". A CPU that waits for I/O is idle too. */
static uint64_t take_idle_ticks(struct spare_cpu *meter, char *line, const cpu_set_t *cpus)
{
    uint64_t cpu = strtoull(line + strlen("cpu"), &line, 10), fields[5];

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(line, &line, 10);

    bool is_known = table_find(&meter->idle_ticks, cpu);
    uint64_t *before = table_put(&meter->idle_ticks, cpu), ticks = fields[3] + fields[4];
    /* The count of iowait can go back. */
    if (ticks <= *before)
        return 0;

    uint64_t added = ticks - *before;
    *before = ticks;
    return is_known && CPU_ISSET(cpu, cpus) ? added : 0;
}

static double take_idle_ns(struct spare_cpu *meter, const cpu_set_t *cpus)
{
    FILE *file = fopen(meter->stat_path, "re");
    uint64_t ticks = 0;
    char line[256];

    if (!file)
        return 0;
    while (fgets(line, sizeof(line), file) && text_starts_with(line, "cpu")) {
        if (isdigit((unsigned char)line[strlen("cpu")]))
            ticks += take_idle_ticks(meter, line, cpus);
    }
    fclose(file);
    return (double)ticks * NS_PER_S / (double)sysconf(_SC_CLK_TCK);
}

struct spare_cpu *spare_cpu_new(const char *root, uint64_t now)
{
    struct spare_cpu *meter = memory_new(1, sizeof(*meter));

    meter->stat_path = text_format("%s/proc/stat", root);
    meter->read_ns = now;
    meter->idle_ticks = TABLE_OF(uint64_t);
    add_quotas(meter, root, "");
    add_quotas(meter, root, "cpu");
    take_idle_ns(meter, &(cpu_set_t){0});
    return meter;
}

void spare_cpu_free(struct spare_cpu *meter)
{
    array_each (quota, &meter->quotas)
        free(quota->directory);
    array_free(&meter->quotas);
    table_free(&meter->idle_ticks);
    free(meter->stat_path);
    free(meter);
}

int64_t spare_cpu_take(struct spare_cpu *meter, const cpu_set_t *cpus, uint64_t now)
{
    double spare_ns = take_idle_ns(meter, cpus), span_ns = (double)(now - meter->read_ns);

    array_each (quota, &meter->quotas) {
        uint64_t used_ns = read_usage(quota->directory);
        bool is_known = used_ns != UNKNOWN && used_ns >= quota->used_ns;

        spare_ns = fmin(spare_ns,
                        is_known ? quota->cpus * span_ns - (double)(used_ns - quota->used_ns) : 0);
        quota->used_ns = used_ns;
    }
    meter->read_ns = now;
    return (int64_t)spare_ns;
}

bool spare_cpu_has_quota(void)
{
    struct spare_cpu *meter = spare_cpu_new("", 0);
    bool has_quota = meter->quotas.count;

    spare_cpu_free(meter);
    return has_quota;
}
