#include "model/epoch.h"

#include <math.h>
#include <stdlib.h>

void process_definition_free(struct process_definition *process)
{
    free(process->name);
    free(process->alias_of);
    free(process->command_line);
    free(process->allocator);
    free(process->cgroup);
    free(process->missing_frames);
}

void epoch_clear(struct epoch *epoch)
{
    array_each (process, &epoch->new_processes)
        process_definition_free(process);
    array_each (module, &epoch->new_modules)
        free(module->path);
    array_each (place, &epoch->new_places) {
        free(place->function);
        free(place->file);
    }
    array_each (stack, &epoch->new_stacks)
        free(stack->frames);
    array_each (process, &epoch->processes) {
        array_free(&process->counts);
        array_each (scope, &process->scopes)
            array_free(&scope->worst);
        array_free(&process->scopes);
        free(process->sizes);
        scan_free(process->scan);
    }
    array_each (scope, &epoch->new_scopes) {
        free(scope->name);
        free(scope->value);
    }
    array_each (mark, &epoch->marks)
        free(mark->label);
    array_free(&epoch->new_scopes);
    array_free(&epoch->children);
    array_free(&epoch->marks);
    array_free(&epoch->new_processes);
    array_free(&epoch->new_threads);
    array_free(&epoch->new_modules);
    array_free(&epoch->retired_modules);
    array_free(&epoch->retired_stacks);
    array_free(&epoch->new_mappings);
    array_free(&epoch->new_places);
    array_free(&epoch->new_stacks);
    array_free(&epoch->processes);
    *epoch = (struct epoch){0};
}

struct count count_in_cohort(enum metric metric, uint32_t stack, uint32_t cohort)
{
    uint32_t first = cohort_first(cohort);

    return (struct count){
        .metric = metric,
        .stack = stack,
        .born_first = first ? first : 1,
        .born_last = first + cohort_length(cohort) - 1,
    };
}

struct quantity count_survivors(const struct count *count)
{
    struct quantity quantity = count->amount;
    double actual = (double)quantity.actual;

    /* Large blocks carry no weight, yet the growth paths miss some and can find one twice. Their
     * number is trusted no more than a sample's. */
    if (count->evidence == EVIDENCE_LARGE && quantity.samples > 0)
        quantity.variance = fmax(quantity.variance, actual * actual / (double)quantity.samples);
    return quantity;
}
