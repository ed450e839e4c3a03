#include "report/flame/folded.h"
#include "analysis/labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SHARES_FRAME "[shares in ppm, not sizes]"

/* A line's frames as name numbers from the root: far smaller than its text. */
struct line {
    const struct process_definition *process; /* NULL when there is only one */
    int32_t thread;                           /* 0 unless threads are split */
    const struct stack *stack;
    const char *root; /* see `label_of_root` */
    bool off_cpu;
    size_t depth;
    uint32_t *functions;
    uint64_t value;
};

static struct line line_of(const struct report_input *input, const struct profile_entry *entry,
                           struct calls *calls)
{
    const struct catalog *catalog = input->profile->catalog;
    struct line line = {.thread = input->profile->split_threads ? entry->stack->thread : 0,
                        .stack = entry->stack,
                        .root = label_of_root(entry->stack),
                        .off_cpu = entry->off_cpu,
                        .value = (uint64_t)entry->value};

    if (input->aggregator->all.processes > 1 || input->aggregator->sampling.whole_machine)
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
    if (one->root != other->root)
        return strcmp(one->root ? one->root : "", other->root ? other->root : "");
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

static void write_line(FILE *out, const struct report_input *input, const struct line *line)
{
    struct labels labels = labels_of(input, line->stack);

    if (input_gives_shares(input, input->profile))
        fputs(SHARES_FRAME ";", out);
    for (size_t i = 0; i < labels.count; i++) {
        write_name(out, labels.texts[i]);
        fputc(';', out);
    }
    labels_free(&labels);
    if (line->root)
        fputs(line->root, out);
    for (size_t i = 0; i < line->depth; i++) {
        if (i || line->root)
            fputc(';', out);
        write_name(out, catalog_name(input->profile->catalog, line->functions[i]));
    }
    fprintf(out, "%s %" PRIu64 "\n", line->off_cpu ? ";" OFF_CPU_FRAME : "", line->value);
}

void folded_write(FILE *out, const struct report_input *input)
{
    const struct profile *profile = input->profile;
    void *catalog = (void *)profile->catalog;
    size_t count = profile->entries.count;
    struct line *lines = memory_new(count + 1, sizeof(*lines));
    struct calls calls = {0};

    for (size_t i = 0; i < count; i++) {
        lines[i] = line_of(input, &profile->entries.items[i], &calls);
        if (input_gives_shares(input, profile))
            lines[i].value =
                (uint64_t)share_in_ppm(profile_share(profile, &profile->entries.items[i]), 1);
    }
    qsort_r(lines, count, sizeof(*lines), compare_lines, catalog);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && !compare_lines(&lines[i], &lines[i + 1], catalog))
            lines[i + 1].value += lines[i].value;
        else if (lines[i].value)
            write_line(out, input, &lines[i]);
        free(lines[i].functions);
    }
    array_free(&calls.list);
    free(lines);
}
