#include "export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A line's frames as name numbers from the root: far smaller than its text. */
struct line {
    const struct process_definition *process; /* NULL when there is only one */
    bool labelled;                            /* with its cgroup and container */
    int32_t thread;                           /* 0 unless threads are split */
    const char *thread_name;
    bool truncated;
    bool off_cpu;
    size_t depth;
    uint32_t *functions;
    uint64_t value;
};

static struct line line_of(const struct answer *answer, const struct profile_entry *entry,
                           struct calls *calls)
{
    const struct catalog *catalog = answer->profile->catalog;
    struct line line = {.truncated = entry->stack->ending != STACK_WHOLE,
                        .off_cpu = entry->off_cpu,
                        .labelled = answer->ledger->sampling.whole_machine,
                        .value = (uint64_t)entry->value};

    if (answer->profile->split_threads) {
        line.thread = entry->stack->thread;
        line.thread_name = catalog_thread_name(catalog, entry->stack);
    }
    if (answer->ledger->all.processes > 1 || line.labelled)
        line.process = catalog_process(catalog, entry->stack->process);
    catalog_calls(catalog, entry->stack, calls);
    line.depth = calls->list.count;
    line.functions = memory_new(line.depth + 1, sizeof(uint32_t));
    for (size_t i = 0; i < line.depth; i++)
        line.functions[i] = calls->list.items[line.depth - 1 - i].source.function;
    return line;
}

static int compare_lines(const void *left, const void *right, void *catalog)
{
    const struct line *one = left, *other = right;

    if (one->process != other->process) {
        int order = strcmp(one->process->name, other->process->name);

        if (one->process->pid != other->process->pid)
            return one->process->pid < other->process->pid ? -1 : 1;
        if (order)
            return order;
    }
    if (one->thread != other->thread)
        return one->thread < other->thread ? -1 : 1;
    if (one->off_cpu != other->off_cpu)
        return one->off_cpu - other->off_cpu;
    if (one->truncated != other->truncated)
        return one->truncated - other->truncated;
    for (size_t i = 0; i < one->depth && i < other->depth; i++)
        if (one->functions[i] != other->functions[i])
            return strcmp(catalog_name(catalog, one->functions[i]),
                          catalog_name(catalog, other->functions[i]));
    return (one->depth > other->depth) - (one->depth < other->depth);
}

static void write_name(FILE *out, const char *name)
{
    for (; *name; name++)
        putc_unlocked(*name == ';' ? ':' : *name, out);
}

static void write_labels(FILE *out, const char *cgroup)
{
    struct container container = container_of_cgroup(cgroup);

    if (*cgroup) {
        fputs("[cgroup ", out);
        write_name(out, cgroup);
        fputs("];", out);
    }
    if (*container.id)
        fprintf(out, "[container %.12s];", container.id);
}

static void write_line(FILE *out, const struct catalog *catalog, const struct line *line)
{
    if (line->process) {
        write_name(out, line->process->name);
        fprintf(out, " (%d);", line->process->pid);
        if (line->labelled)
            write_labels(out, line->process->cgroup);
    }
    if (line->thread) {
        fputs("[thread ", out);
        write_name(out, line->thread_name);
        fprintf(out, " (%d)];", line->thread);
    }
    if (line->truncated || !line->depth)
        fputs(line->depth ? "[truncated];" : "[truncated]", out);
    for (size_t i = 0; i < line->depth; i++) {
        if (i)
            fputc(';', out);
        write_name(out, catalog_name(catalog, line->functions[i]));
    }
    fprintf(out, "%s %" PRIu64 "\n", line->off_cpu ? ";" OFF_CPU_FRAME : "", line->value);
}

void folded_write(FILE *out, const struct answer *answer)
{
    const struct profile *profile = answer->profile;
    void *catalog = (void *)profile->catalog;
    size_t count = profile->entries.count;
    struct line *lines = memory_new(count + 1, sizeof(*lines));
    struct calls calls = {0};

    for (size_t i = 0; i < count; i++)
        lines[i] = line_of(answer, &profile->entries.items[i], &calls);
    qsort_r(lines, count, sizeof(*lines), compare_lines, catalog);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && !compare_lines(&lines[i], &lines[i + 1], catalog))
            lines[i + 1].value += lines[i].value;
        else if (lines[i].value)
            write_line(out, catalog, &lines[i]);
        free(lines[i].functions);
    }
    array_free(&calls.list);
    free(lines);
}
