#include "analysis/leaks/next_step.h"

#include <stdlib.h>

static struct next_step report_step(const struct aggregator *aggregator, const char *view,
                                    const char *purpose)
{
    if (!aggregator->recording)
        return (struct next_step){0};

    char *path = text_shell_word(aggregator->recording);
    struct next_step step = {purpose, text_format("memtrace report %s --view %s", path, view),
                             view};
    free(path);
    return step;
}

static struct next_step scan_step(int32_t pid, const char *purpose)
{
    return (struct next_step){.purpose = purpose,
                              .command = text_format("sudo memtrace scan -p %d", pid)};
}

static struct next_step jvm_step(int32_t pid, enum memory_part part)
{
    static const struct {
        const char *purpose;
        const char *command;
    } steps[MEMORY_PART_COUNT] = {
        [PART_JAVA_HEAP] = {"Next, ask the JVM which classes fill it; that pauses the program.",
                            "GC.class_histogram"},
        [PART_METASPACE] = {"Next, ask the JVM which loaders have the classes.",
                            "VM.classloader_stats"},
        [PART_CODE_CACHE] = {"Next, ask the JVM how full it is.", "Compiler.codecache"},
    };

    return (struct next_step){.purpose = steps[part].purpose,
                              .command = text_format("jcmd %d %s", pid, steps[part].command)};
}

struct next_step next_step_of(const struct aggregator *aggregator, const struct verdict *verdict,
                              const struct profile_entry *lead)
{
    const struct process_heap *heap = table_find(&aggregator->heaps, verdict->process);
    enum cause cause = verdict_cause(verdict);
    bool runs = !heap->ended_in;

    if (cause == CAUSE_NONE)
        return (struct next_step){0};
    if (cause == CAUSE_MAPPINGS && part_is_of_jvm(verdict_jvm_part(verdict)))
        return runs ? jvm_step(heap->pid, verdict_jvm_part(verdict)) : (struct next_step){0};
    if (!verdict->is_measured && runs)
        return scan_step(heap->pid, "Next, scan it to see what is lost and what holds the rest.");
    if (!verdict->is_measured && !aggregator->sampling.scans &&
        !(lead && lead->suspicion.was_freed))
        return (struct next_step){.purpose = "Trace it again with --scan auto to learn more."};
    if (lead && lead->suspicion.evidence == EVIDENCE_NO_STACK && runs)
        return (struct next_step){
            .purpose = "Next, trace for longer, so that the probes see such a block being made.",
            .command = text_format("sudo memtrace -p %d", heap->pid)};
    if (cause == CAUSE_RETAINED && verdict->is_measured)
        return aggregator->recording || !runs
                   ? report_step(aggregator, "holders", "Next, see which pointers hold the blocks.")
                   : scan_step(heap->pid, "Next, scan it to see which pointers hold the blocks.");
    if (cause == CAUSE_MAPPINGS && !lead && runs &&
        !(aggregator->sampling.mappings && aggregator->sampling.fault_period))
        return (struct next_step){
            .purpose = "Next, trace mappings and page faults to see who makes them.",
            .command = text_format("sudo memtrace -p %d --mmap --faults", heap->pid)};
    if (lead)
        return report_step(aggregator, "leaks", "Next, look at the whole stacks.");
    if (!runs)
        return (struct next_step){0};
    return scan_step(heap->pid,
                     cause == CAUSE_FRAGMENTATION
                         ? "Next, scan it to learn which setting of the allocator may help."
                         : "Next, scan it to see what its memory is made of.");
}
