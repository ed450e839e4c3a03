#include "report/json/lists.h"

#include <inttypes.h>

#define JSON_STYLE (JSON_COMPACT | JSON_REAL_PRECISION(6))

void set_amount(json_t *object, enum source source, struct quantity amount)
{
    if (source == SOURCE_HEAP) {
        set_quantity(object, (const char *[]){"blocks", "requested", "actual"}, amount, true);
    } else if (sources[source].is_time) {
        set_figure(object, "ns", amount, amount.actual);
    } else {
        set_figure(object, source == SOURCE_FAULTS ? "faults" : "mappings", amount, amount.blocks);
        set_figure(object, "bytes", amount, amount.actual);
    }
    if (source == SOURCE_WALL)
        set_number(object, "waits", wrapping_add(amount.blocks, amount.samples, -1));
    if (amount.samples || source == SOURCE_CPU)
        set_number(object, "samples", amount.samples);
}

void set_owner(json_t *object, const struct process_definition *process)
{
    struct container container = container_of_cgroup(process->cgroup);

    set_number(object, "pid", process->pid);
    set_text(object, "name", process->name);
    set_text(object, "cgroup", *process->cgroup ? process->cgroup : NULL);
    set_text(object, "container", *container.id ? container.id : NULL);
}

static json_t *frame_new(const struct catalog *catalog, const struct call *call)
{
    const struct catalog_module *module = catalog_module_of(catalog, call);
    json_t *frame = json_object();

    set_text(frame, "function", catalog_name(catalog, call->source.function));
    set_text(frame, "file", catalog_name(catalog, call->source.file));
    json_object_set_new(frame, "line",
                        call->source.line ? json_integer(call->source.line) : json_null());
    set_flag(frame, "inlined", call->inlined);
    set_flag(frame, "kernel", catalog_call_is_kernel(catalog, call));
    set_text(frame, "module", module ? module->path : NULL);
    json_object_set_new(
        frame, "address",
        json_sprintf("0x%" PRIx64, catalog->locations.items[call->location - 1].address));
    return frame;
}

void set_frames(json_t *object, const char *key, const struct catalog *catalog,
                const struct calls *calls)
{
    json_t *frames = json_array();

    array_each (call, &calls->list)
        json_array_append_new(frames, frame_new(catalog, call));
    json_object_set_new(object, key, frames);
}

void set_suppressed(json_t *object, const char *key, const struct profile *profile)
{
    if (!profile->request.suppressions || profile->source != SOURCE_HEAP) {
        set_text(object, key, NULL);
        return;
    }

    json_t *suppressed = add_object(object, key);
    set_amount(suppressed, SOURCE_HEAP, profile->suppressed);
    set_number(suppressed, "stacks", profile->suppressed_stacks);
}

void set_totals(json_t *object, const struct profile *profile)
{
    json_t *total = add_object(object, "view_total");

    set_amount(total, profile->source, profile->total);
    if (profile->has_freed_later)
        set_amount(add_object(total, "freed_later"), SOURCE_HEAP, profile->freed_later);
    set_flag(total, "shares_only", quantity_is_vague(profile->total));
    set_number(total, "stacks", profile->entries.count);
    set_suppressed(object, "suppressed", profile);
}

static void set_group(json_t *stack, const struct leak_group *group)
{
    if (!group->number) {
        json_object_set_new(stack, "group", json_null());
        return;
    }

    json_t *object = add_object(stack, "group");
    set_number(object, "number", group->number);
    set_number(object, "stacks", group->stacks);
    set_number(object, "shared_calls", group->shared_calls);
    set_real(object, "growth_per_second", group->rate);
    set_real_range(add_object(object, "ranges"), "growth_per_second", group->range);
}

static void set_suspicion(json_t *stack, const struct suspicion *suspicion)
{
    json_t *ranges = json_object_get(stack, "ranges"), *ages = add_object(stack, "ages");

    set_real(stack, "growth_per_second", suspicion->rate);
    set_real_range(ranges ? ranges : add_object(stack, "ranges"), "growth_per_second",
                   suspicion->range);
    set_flag(stack, "growth_from_memory", suspicion->from_memory);
    set_known(stack, "growing_since_ns", suspicion->since_ns, suspicion->since_ns);
    set_real(ages, "oldest_seconds", suspicion->oldest_seconds);
    set_real(ages, "median_seconds", suspicion->median_seconds);
    set_flag(ages, "lower_bounds", suspicion->ages_cut);
    set_text(stack, "evidence", grounds_terms[suspicion->grounds].name);
    set_group(stack, &suspicion->group);
}

static json_t *stack_new(const struct profile *profile, const struct profile_entry *entry,
                         size_t shared)
{
    const struct catalog *catalog = profile->catalog;
    const struct scope *scope = catalog_scope(catalog, entry->stack->scope);
    double share = profile_share(profile, entry);
    json_t *stack = json_object();
    struct calls calls = {0};

    set_amount(stack, profile->source, entry->amount);
    if (profile->has_freed_later)
        set_amount(add_object(stack, "freed_later"), SOURCE_HEAP, entry->freed_later);
    if (profile->source == SOURCE_WALL)
        set_flag(stack, "off_cpu", entry->off_cpu);
    set_flag(stack, "estimate", entry->estimate);
    set_real(stack, "share", share);
    if (entry->amount.samples)
        set_real_range(json_object_get(stack, "ranges"), "share",
                       quantity_share_range(entry->amount, profile->total, share));
    if (entry->suspicion.grounds)
        set_suspicion(stack, &entry->suspicion);
    set_owner(stack, catalog_process(catalog, entry->stack->process));
    if (profile->split_threads) {
        set_number(stack, "thread", entry->stack->thread);
        set_text(stack, "thread_name", catalog_thread_name(catalog, entry->stack));
    }
    set_number(stack, "process", entry->stack->process);
    set_text(stack, "scope", scope ? scope->title : NULL);
    set_text(stack, "ending", ending_terms[entry->stack->ending].name);
    catalog_calls(catalog, entry->stack, &calls);
    calls.list.count -= calls.list.count ? shared : 0;
    set_frames(stack, "frames", catalog, &calls);
    array_free(&calls.list);
    return stack;
}

void write_opening(FILE *out, json_t *object)
{
    fputc('{', out);
    json_dumpf(object, out, JSON_STYLE | JSON_EMBED);
    json_decref(object);
}

void write_item(FILE *out, json_t *item, size_t *count)
{
    if ((*count)++)
        fputc(',', out);
    json_dumpf(item, out, JSON_STYLE);
    json_decref(item);
}

void write_stacks(FILE *out, const char *key, const struct profile *profile, unsigned top,
                  size_t shared)
{
    fprintf(out, ",\"%s\":[", key);
    for (size_t count = 0; count < profile_top(profile, top);)
        write_item(out, stack_new(profile, &profile->entries.items[count], shared), &count);
    fputc(']', out);
}
