#include "analysis/leaks/verdict.h"
#include "analysis/leaks/thresholds.h"

/* Memory grows in steps and a leak can fill holes, so the causes are the better measure as long as
 * they explain most of it. */
void verdict_complete(struct verdict *verdict)
{
    const struct trend *memory = &verdict->memory;
    double explained = verdict->minor_rate;

    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        explained += verdict->by_cause[cause];
    /* With scans, what is left are the ups and downs of parts that do not grow. */
    double least = verdict->is_measured ? GROWTH_STEP : SIGNIFICANT * LEAST_GAIN;
    verdict->growth = explained > verdict->minor_rate ? explained : 0;
    if (!memory->grows || memory->rate < GROWTH_SLACK * explained ||
        memory->gain * (1 - explained / memory->rate) < least)
        return;
    verdict->by_cause[CAUSE_UNEXPLAINED] = memory->rate - explained;
    verdict->growth = memory->rate;
}

enum cause verdict_cause(const struct verdict *verdict)
{
    enum cause most = CAUSE_NONE;

    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (verdict->by_cause[cause] > verdict->by_cause[most])
            most = cause;
    return most;
}

double verdict_jvm_rate(const struct verdict *verdict)
{
    double rate = 0;

    for (enum memory_part part = PART_JAVA_HEAP; part < MEMORY_PART_COUNT; part++)
        rate += verdict->by_part[part];
    return rate;
}

enum memory_part verdict_jvm_part(const struct verdict *verdict)
{
    enum memory_part fastest = PART_JAVA_HEAP;

    for (enum memory_part part = PART_JAVA_HEAP; part < MEMORY_PART_COUNT; part++)
        if (verdict->by_part[part] > verdict->by_part[fastest])
            fastest = part;
    return verdict_jvm_rate(verdict) > verdict->by_cause[CAUSE_MAPPINGS] / 2 ? fastest
                                                                             : PART_MAPPINGS;
}
