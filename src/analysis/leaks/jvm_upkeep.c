#include "analysis/leaks/jvm_upkeep.h"
#include "analysis/leaks/thresholds.h"
#include "model/own_frames.h"

#include <math.h>

/* The first call that is not the kernel's, the C library's or the allocator's. */
static size_t first_user(const struct catalog *catalog, const struct calls *calls)
{
    array_each (call, &calls->list) {
        const struct catalog_module *module = catalog_module_of(catalog, call);

        if (!catalog_call_is_kernel(catalog, call) && !(module && module_is_runtime(module->path)))
            return (size_t)(call - calls->list.items);
    }
    return calls->list.count;
}

/* How much the JVM's own work can gain under a stack. */
static double excused_by_calls(const struct catalog *catalog, const struct calls *calls)
{
    size_t first = first_user(catalog, calls);

    if (first == calls->list.count || !call_is_in_jvm(catalog, &calls->list.items[first]))
        return 0;
    for (size_t i = first; i < calls->list.count; i++) {
        const struct call *call = &calls->list.items[i];

        if (!call_is_java(catalog, call))
            continue;
        /* Direct buffers come from there. */
        return text_starts_with(catalog_name(catalog, call->source.function),
                                "jdk.internal.misc.Unsafe.")
                   ? 0
                   : JVM_UPKEEP_BYTES;
    }
    return JVM_THREADS_BYTES;
}

static double excused_bytes(const struct catalog *catalog, const struct verdict *verdict,
                            const struct profile_entry *entry)
{
    struct calls calls = {0};

    if (entry->suspicion.evidence == EVIDENCE_NO_STACK)
        return verdict->scan && verdict->scan->summary.parts[PART_CODE_CACHE] &&
                       entry->suspicion.cause != CAUSE_LOST
                   ? JVM_UPKEEP_BYTES
                   : 0;
    catalog_calls(catalog, entry->stack, &calls);

    double bytes = excused_by_calls(catalog, &calls);
    array_free(&calls.list);
    return bytes;
}

void jvm_upkeep_excuse(const struct catalog *catalog, struct profile_sums *sums,
                       struct verdict *verdict)
{
    bool is_accused[CAUSE_COUNT] = {[CAUSE_MAPPINGS] = true, [CAUSE_FRAGMENTATION] = true};

    array_each (entry, &sums->entries) {
        struct suspicion *suspicion = &entry->suspicion;

        if (!suspicion->evidence || entry->stack->process != verdict->process)
            continue;

        double excused = excused_bytes(catalog, verdict, entry);
        double rate = suspicion->group.number ? suspicion->group.rate : suspicion->rate;
        if (excused <= 0 || rate * verdict->seconds >= excused) {
            is_accused[suspicion->cause] = true;
            continue;
        }
        rate = suspicion->evidence == EVIDENCE_WEAK
                   ? 0
                   : fmin(suspicion->rate, verdict->by_cause[suspicion->cause]);
        verdict->by_cause[suspicion->cause] -= rate;
        verdict->minor_rate += rate;
        verdict->upkeep_rate += rate;
        *suspicion = (struct suspicion){0};
    }
    /* What is left of such a cause are shares that were too small to be suspects, and rounding. */
    for (enum cause cause = 0; verdict->upkeep_rate > 0 && cause < CAUSE_COUNT; cause++) {
        if (is_accused[cause] || verdict->by_cause[cause] * verdict->seconds >= JVM_UPKEEP_BYTES)
            continue;
        verdict->minor_rate += verdict->by_cause[cause];
        verdict->by_cause[cause] = 0;
    }
}
