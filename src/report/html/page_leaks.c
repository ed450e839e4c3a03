#include "report/html/page_leaks.h"
#include "analysis/leak_check/runtime_blocks.h"
#include "report/html/columns.h"

#define MOST_DIAGNOSES 1000
#define EXIT_STACKS 3

static void write_suspect(struct json *json, struct stack_rows *rows,
                          const struct profile_entry *entry)
{
    const struct suspicion *suspicion = &entry->suspicion;

    json_put_number(json, "row", stack_rows_add(rows, entry->stack));
    columns_put_quantity(json, "amount", entry->amount);
    json_put_flag(json, "isGuess", entry->estimate);
    columns_put_text(json, "evidence", evidence_terms[suspicion->evidence].meaning);
    json_put_flag(json, "weak", suspicion->evidence == EVIDENCE_WEAK);
    columns_put_text(json, "cause", cause_terms[suspicion->cause].name);
    columns_put_text(json, "confidence", confidence_names[suspicion->confidence]);
    json_put_number(json, "holder",
                    suspicion->holder ? (double)stack_rows_add(rows, suspicion->holder) : -1);
    json_put_int(json, "seen",
                 suspicion->evidence == EVIDENCE_NO_STACK ? 0 : entry->amount.samples);
    json_put_number(json, "site", suspicion->site);
    json_put_flag(json, "isSlowing", suspicion->is_slowing);
    json_put_flag(json, "wasFreed", suspicion->was_freed);
    json_put_number(json, "rate", suspicion->rate);
    json_put_number(json, "low", suspicion->range.low);
    json_put_number(json, "high", suspicion->range.high);
    json_put_flag(json, "estimate", suspicion->estimate);
    json_put_flag(json, "fromMemory", suspicion->from_memory);
    json_put_int(json, "since", suspicion->since_ns);
    json_put_number(json, "oldestSeconds", suspicion->oldest_seconds);
    json_put_number(json, "medianSeconds", suspicion->median_seconds);
    json_put_flag(json, "agesCut", suspicion->ages_cut);
}

/* The first of a group also has their sum. */
static void write_suspects(struct json *json, struct stack_rows *rows,
                           const struct profile *profile)
{
    json_begin(json, "suspicions", '[');
    for (size_t i = 0, next_group = 0; i < profile->entries.count; i++) {
        struct profile_entry sum;
        size_t stacks = i == next_group ? profile_join_suspects(profile, i, &sum) : 0;

        next_group += stacks;
        json_begin(json, NULL, '{');
        write_suspect(json, rows, &profile->entries.items[i]);
        if (stacks > 1) {
            json_begin(json, "group", '{');
            json_put_int(json, "stacks", stacks);
            json_put_number(json, "sharedCalls", sum.suspicion.group.shared_calls);
            write_suspect(json, rows, &sum);
            json_end(json, '}');
        }
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_diagnosis(struct json *json, int32_t pid, const struct diagnosis *diagnosis)
{
    json_begin(json, NULL, '{');
    json_put_number(json, "pid", pid);
    columns_put_text(json, "cause", cause_terms[diagnosis->cause].name);
    columns_put_text(json, "confidence", confidence_names[diagnosis->confidence]);
    columns_put_text(json, "summary", diagnosis->summary);
    columns_put_text(json, "next", diagnosis->next);
    json_end(json, '}');
}

/* Each looks through all processes, hence the limit. */
static void write_pid_diagnoses(struct json *json, const struct aggregator *aggregator,
                                struct profile_request request)
{
    size_t count = 0;

    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);
        struct profile profile;

        if (aggregator->by_pid.count == 1 ||
            !heap_modes_with(totals->over[PERIOD_SELECTED].modes, MODE_TRACES_HEAP) ||
            ++count > MOST_DIAGNOSES)
            continue;
        request.pid = totals->pid;
        profile_build(aggregator, &request, &profile);
        write_diagnosis(json, totals->pid, &profile.diagnosis);
        profile_free(&profile);
    }
}

/* What a pid never freed, as --fail-on-leak counts it. */
struct remains {
    struct quantity total;
    int64_t undecided; /* blocks of threads that may have been joined */
    size_t count;
    const struct profile_entry *largest[EXIT_STACKS];
};

static void write_remains(struct json *json, struct stack_rows *rows, const struct remains *remains)
{
    columns_put_quantity(json, "amount", remains->total);
    json_put_int(json, "undecided", remains->undecided);
    json_begin(json, "largest", '[');
    for (size_t i = 0; i < remains->count; i++) {
        json_begin(json, NULL, '{');
        json_put_number(json, "row", stack_rows_add(rows, remains->largest[i]->stack));
        columns_put_quantity(json, "amount", remains->largest[i]->amount);
        json_end(json, '}');
    }
    json_end(json, ']');
}

static void write_exits(struct json *json, struct timeline *timeline,
                        struct profile_request request)
{
    const struct aggregator *aggregator = &timeline->replay->aggregator;
    struct table pids = TABLE_OF(struct remains);
    struct profile profile;
    struct runtime_blocks runtime;

    runtime_blocks_init(&runtime, aggregator);
    request.view = VIEW_LIVE;
    profile_build(aggregator, &request, &profile);
    array_each (entry, &profile.entries) {
        int32_t pid = catalog_process(aggregator->catalog, entry->stack->process)->pid;
        struct remains *remains = table_put(&pids, (uint32_t)pid);
        enum exemption exemption = runtime_blocks_exemption(&runtime, entry->stack);

        quantity_add(&entry->amount, entry->freed_later, -1);
        if (entry->amount.blocks <= 0 || exemption == EXEMPTION_CERTAIN)
            continue;
        if (exemption == EXEMPTION_POSSIBLE) {
            remains->undecided = wrapping_add(remains->undecided, entry->amount.blocks, 1);
            continue;
        }
        quantity_add(&remains->total, entry->amount, 1);
        if (remains->count < EXIT_STACKS)
            remains->largest[remains->count++] = entry;
    }
    json_begin(json, "exits", '[');
    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);

        if (!process_is_counted_for_life(aggregator, totals))
            continue;
        json_begin(json, NULL, '{');
        json_put_number(json, "pid", totals->pid);
        write_remains(json, &timeline->rows, table_put(&pids, (uint32_t)totals->pid));
        json_end(json, '}');
    }
    json_end(json, ']');
    table_free(&pids);
    runtime_blocks_free(&runtime);
    profile_free(&profile);
}

void page_leaks_write(struct json *json, struct timeline *timeline)
{
    const struct replay *replay = timeline->replay;
    struct profile_request request = replay_request(replay);
    struct profile profile;

    request.view = VIEW_LEAKS;
    request.weight = WEIGHT_ACTUAL;
    profile_build(&replay->aggregator, &request, &profile);
    json_begin(json, "leaks", '{');
    json_put_int(json, "suppressed", profile.suppressed_stacks);
    write_suspects(json, &timeline->rows, &profile);
    json_begin(json, "diagnoses", '[');
    write_diagnosis(json, 0, &profile.diagnosis);
    write_pid_diagnoses(json, &replay->aggregator, request);
    json_end(json, ']');
    write_exits(json, timeline, request);
    json_end(json, '}');
    profile_free(&profile);
}
