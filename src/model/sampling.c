#include "model/sampling.h"

bool sampling_has(const struct sampling *sampling, enum metric metric)
{
    switch (metric) {
    case METRIC_CPU:
        return sampling->cpu != CPU_OFF && sampling->frequency;
    case METRIC_OFF_CPU:
        return sampling->cpu == CPU_WALL;
    case METRIC_FAULT:
        return sampling->fault_period;
    case METRIC_MAPPED:
    case METRIC_UNMAPPED:
        return sampling->mappings;
    case METRIC_SCANNED:
        return sampling->scans;
    default:
        return true;
    }
}
