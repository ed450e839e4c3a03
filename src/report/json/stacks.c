#include "report/json/stacks.h"

void json_put_suppressed(struct json *json, const char *key, const struct profile *profile)
{
    if (!json_begin_known(
            json, key, profile->request.suppressions && view_is_of_blocks(profile->request.view)))
        return;
    json_put_amount(json, profile->metric, profile->suppressed);
    json_put_int(json, "stacks", profile->suppressed_stacks);
    json_end(json, '}');
}

static void put_freed_later(struct json *json, const struct profile *profile,
                            struct quantity amount)
{
    if (!profile->has_freed_later)
        return;
    json_begin(json, "freed_later", '{');
    json_put_amount(json, METRIC_ALLOC, amount);
    json_end(json, '}');
}

static void put_scanned(struct json *json, const struct profile *profile, struct quantity amount,
                        struct scanned_blocks scanned)
{
    if (!view_is_of_scan(profile->request.view))
        return;
    json_put_int(json, "resident", scanned.resident);
    if (profile->request.view != VIEW_HOLDERS)
        json_put_flag(json, "inferred", scanned.is_inferred);
    if (profile->request.view != VIEW_LOST)
        return;
    json_put_flag(json, "certain", scanned.certain.blocks >= (uint64_t)amount.blocks);
    json_put_int(json, "certain_blocks", scanned.certain.blocks);
    json_put_int(json, "certain_actual", scanned.certain.bytes);
}

void json_put_totals(struct json *json, const struct profile *profile)
{
    if (json_begin_known(json, "view_total", !profile->lacks_scan)) {
        json_put_amount(json, profile->metric, profile->total);
        put_freed_later(json, profile, profile->freed_later);
        put_scanned(json, profile, profile->total, profile->scanned);
        json_put_flag(json, "shares_only", profile_has_only_shares(profile));
        json_put_int(json, "stacks", profile->entries.count);
        json_end(json, '}');
    }
    json_put_suppressed(json, "suppressed", profile);
}

static void put_group(struct json *json, const struct leak_group *group)
{
    if (!json_begin_known(json, "group", group->number))
        return;
    json_put_int(json, "number", group->number);
    json_put_int(json, "stacks", group->stacks);
    json_put_int(json, "shared_calls", group->shared_calls);
    json_put_real(json, "growth_per_second", group->rate);
    json_put_range(json, "growth_per_second", group->range, true);
    json_end(json, '}');
}

static void put_holder(struct json *json, const struct catalog *catalog, const struct stack *holder)
{
    struct calls calls = {0};

    if (holder)
        catalog_calls(catalog, holder, &calls);
    json_put_text(
        json, "holder",
        calls.list.count
            ? catalog_name(catalog, calls.list.items[calls.list.count - 1].source.function)
            : NULL);
    array_free(&calls.list);
}

static void put_suspicion(struct json *json, const struct catalog *catalog,
                          const struct suspicion *suspicion)
{
    json_put_text(json, "cause", cause_terms[suspicion->cause].name);
    json_put_text(json, "confidence", confidence_names[suspicion->confidence]);
    put_holder(json, catalog, suspicion->holder);
    json_put_flag(json, "slowing", suspicion->is_slowing);
    json_put_flag(json, "freed_at_exit", suspicion->was_freed);
    json_put_real(json, "growth_per_second", suspicion->rate);
    json_put_range(json, "growth_per_second", suspicion->range, true);
    json_put_flag(json, "growth_from_memory", suspicion->from_memory);
    json_put_known(json, "growing_since_ns", suspicion->since_ns, suspicion->since_ns);
    json_begin(json, "ages", '{');
    json_put_real(json, "oldest_seconds", suspicion->oldest_seconds);
    json_put_real(json, "median_seconds", suspicion->median_seconds);
    json_put_flag(json, "lower_bounds", suspicion->ages_cut);
    json_end(json, '}');
    json_put_text(json, "evidence", evidence_terms[suspicion->evidence].name);
    put_group(json, &suspicion->group);
}

static void put_stack(struct json *json, const struct profile *profile,
                      const struct profile_entry *entry, size_t shared)
{
    const struct catalog *catalog = profile->catalog;
    const struct scope *scope = catalog_scope(catalog, entry->stack->scope);
    double share = profile_share(profile, entry);
    struct calls calls = {0};

    json_begin(json, NULL, '{');
    json_put_amount(json, profile->metric, entry->amount);
    put_freed_later(json, profile, entry->freed_later);
    put_scanned(json, profile, entry->amount, entry->scanned);
    if (profile->metric == METRIC_OFF_CPU)
        json_put_flag(json, "off_cpu", entry->off_cpu);
    json_put_flag(json, "estimate", entry->estimate);
    json_put_real(json, "share", share);
    if (entry->amount.samples)
        json_put_range(json, "share", quantity_share_range(entry->amount, profile->total, share),
                       true);
    if (entry->suspicion.evidence)
        put_suspicion(json, catalog, &entry->suspicion);
    if (profile->request.view == VIEW_HOLDERS)
        put_holder(json, catalog, entry->stack);
    json_put_process(json, catalog_process(catalog, entry->stack->process));
    if (profile->split_threads) {
        json_put_int(json, "thread", entry->stack->thread);
        json_put_text(json, "thread_name", catalog_thread_name(catalog, entry->stack));
    }
    json_put_int(json, "process", entry->stack->process);
    json_put_text(json, "scope", scope ? scope->title : NULL);
    json_put_text(json, "ending", ending_terms[entry->stack->ending].name);
    catalog_calls(catalog, entry->stack, &calls);
    calls.list.count -= calls.list.count ? shared : 0;
    json_put_frames(json, "frames", catalog, &calls);
    array_free(&calls.list);
    json_end(json, '}');
}

void json_put_stacks(struct json *json, const char *key, const struct profile *profile,
                     unsigned top, size_t shared)
{
    json_begin(json, key, '[');
    for (size_t i = 0; i < profile_top(profile, top); i++)
        put_stack(json, profile, &profile->entries.items[i], shared);
    json_end(json, ']');
}
