/* Writes an epoch and its definitions. */
#include "model/live_heap.h"
#include "store/writer.h"

#include <stdlib.h>
#include <string.h>

static bool is_new(struct table *stored, uint32_t number)
{
    bool *known = table_put(stored, number), was_known = *known;

    *known = true;
    return !was_known;
}

static void put_name(struct store_writer *writer, const struct catalog *catalog, uint32_t number)
{
    if (number && is_new(&writer->names, number))
        writer_insert(writer, TABLE_NAME,
                      (struct sql_row){NUMBERS(number), .texts = {catalog_name(catalog, number)}});
}

static void put_location(struct store_writer *writer, const struct catalog *catalog,
                         uint32_t number)
{
    const struct location *at = &catalog->locations.items[number - 1];

    if (!is_new(&writer->locations, number))
        return;
    writer_insert(writer, TABLE_LOCATION,
                  (struct sql_row){NUMBERS(number, at->module, at->address, at->named,
                                           frame_is_machine_code(at->kind) ? 0 : at->kind)});
    for (uint32_t depth = 0; depth < at->line_count; depth++) {
        struct source_line line = catalog->lines.items[at->first_line + depth];

        put_name(writer, catalog, line.function);
        put_name(writer, catalog, line.file);
        writer_insert(
            writer, TABLE_LINE,
            (struct sql_row){NUMBERS(number, depth, line.function, line.file, line.line)});
    }
}

static void put_stack(struct store_writer *writer, const struct catalog *catalog, uint32_t id)
{
    const struct stack *own = catalog_stack(catalog, id);

    for (uint32_t i = 0; i < own->depth; i++)
        put_location(writer, catalog, own->locations[i]);
    frames_encode(own, &writer->blob);
    writer_insert(writer, TABLE_STACK,
                  (struct sql_row){NUMBERS(id, own->process, own->thread, own->scope),
                                   .texts = {ending_terms[own->ending].name},
                                   .blobs = {&writer->blob}});
}

#define PUT_SAMPLING(field) writer_put_meta(writer, #field, sampling->field);

static void put_sampling(struct store_writer *writer, const struct sampling *sampling)
{
    writer_insert(writer, TABLE_META,
                  (struct sql_row){.texts = {"cpu", cpu_mode_terms[sampling->cpu].name}});
    SAMPLING_KEYS(PUT_SAMPLING);
    writer->has_sampling = true;
}

static void put_definitions(struct store_writer *writer, const struct catalog *catalog,
                            const struct epoch *epoch)
{
    array_each (added, &epoch->new_processes) {
        const struct process_definition *own = catalog_process(catalog, added->id);

        writer_insert(writer, TABLE_PROCESS,
                      (struct sql_row){NUMBERS(own->id, own->parent, own->pid, own->actual_is_exact,
                                               own->from_start),
                                       .texts = {own->name, own->command_line, own->allocator,
                                                 own->cgroup, own->alias_of, own->missing_frames}});
    }
    array_each (added, &epoch->new_modules) {
        const struct catalog_module *own = catalog_module(catalog, added->id);

        writer_insert(writer, TABLE_MODULE,
                      (struct sql_row){NUMBERS(added->id), .texts = {own->path, own->build_id}});
    }
    array_each (added, &epoch->new_mappings)
        writer_insert(
            writer, TABLE_MAPPING,
            (struct sql_row){NUMBERS(epoch->number, added->process, added->module, added->start,
                                     added->end, added->offset, added->bias)});
    array_each (added, &epoch->new_threads) {
        struct stack of_thread = {.process = added->process, .thread = added->thread};

        writer_insert(writer, TABLE_THREAD,
                      (struct sql_row){NUMBERS(added->process, added->thread),
                                       .texts = {catalog_thread_name(catalog, &of_thread)}});
    }
    array_each (added, &epoch->new_scopes) {
        const struct scope *own = catalog_scope(catalog, added->id);

        writer_insert(writer, TABLE_SCOPE,
                      (struct sql_row){NUMBERS(added->id), .texts = {own->name, own->value}});
    }
    array_each (added, &epoch->new_stacks)
        put_stack(writer, catalog, added->id);
}

void writer_put_part(struct store_writer *writer, uint32_t epoch, const struct process_epoch *part,
                     struct quantity *sum)
{
    struct live_changes changes = live_heap_advance(&(struct live_heap){0}, part, epoch, false);
    struct quantity made = {0}, freed = {0}, live = {0};
    const struct memory_use *memory = &part->memory;

    for (struct live_change change; live_changes_next(&changes, &change);) {
        if (change.effect == LIVE_EMPTY_HEAP)
            *sum = (struct quantity){0};
        if (!change.count)
            continue;

        struct quantity amount = change.count->amount;
        if (change.effect == LIVE_CHANGE_HEAP)
            live_add(sum, amount, change.sign);
        else if (change.effect == LIVE_SURVIVORS)
            quantity_add(&live, amount, 1);
        if (change.count->metric == METRIC_ALLOC)
            quantity_add(&made, amount, 1);
        else if (change.count->metric == METRIC_FREE)
            quantity_add(&freed, amount, 1);
    }
    quantity_add(&live, *sum, 1);
    counts_encode(part, epoch, &writer->blob);
    sizes_encode(part->sizes, &writer->sizes);
    writer_insert(
        writer, TABLE_PROCESS_EPOCH,
        (struct sql_row){
            NUMBERS(epoch, part->process, part->ended, part->rebased, part->peak_actual,
                    part->largest_request, part->older_frees, part->failed_allocations, memory->rss,
                    memory->anonymous, memory->swapped, memory->data, part->cost_ns, part->work_ns,
                    part->windows, part->sample_bytes, part->watched_growth, part->events,
                    part->paused, made.blocks, made.requested, made.actual, freed.blocks,
                    freed.requested, freed.actual, live.blocks, live.requested, live.actual),
            .texts = {heap_mode_name(part->mode)}, .blobs = {&writer->blob, &writer->sizes}});
}

/* Whether a reader who never saw this part would come to the same figures. */
static bool is_idle(const struct stored_process *stored, const struct process_epoch *part)
{
    return !part->counts.count && !part->ended && !part->rebased && !part->paused &&
           !part->cost_ns && !part->windows && !part->events && !part->scopes.count &&
           !part->scan && !stored->has_survivors && part->mode == stored->mode &&
           !heap_mode_has(part->mode, MODE_PROBES_STAY) &&
           (!part->memory.rss || !memcmp(&part->memory, &stored->memory, sizeof(part->memory)));
}

#define FIGURES(of) \
    (of).allocations, (of).frees, (of).requested, (of).added, (of).peak, (of).largest

static void put_scope(struct store_writer *writer, uint32_t epoch, uint32_t process,
                      const struct scope_epoch *scope)
{
    writer_insert(writer, TABLE_SCOPE_EPOCH,
                  (struct sql_row){
                      NUMBERS(epoch, process, scope->scope, scope->calls, FIGURES(scope->total))});
    array_each (call, &scope->worst)
        writer_insert(
            writer, TABLE_SCOPE_CALL,
            (struct sql_row){NUMBERS(epoch, process, scope->scope, call - scope->worst.items,
                                     call->number, call->thread, call->returned, call->start_ns,
                                     call->end_ns, FIGURES(call->figures))});
}

#define AS_FIGURE(column, field) , summary->field
#define AS_PART(id, ...) , summary->parts[id]

static void put_scan_stack(struct store_writer *writer, const struct catalog *catalog, uint32_t id)
{
    if (id && is_new(&writer->scan_stacks, id))
        put_stack(writer, catalog, id);
}

static void put_scan(struct store_writer *writer, const struct catalog *catalog,
                     struct scan_key key, const struct scan *scan)
{
    const struct scan_summary *summary = &scan->summary;
    char *allocator = text_printable(summary->allocator);
    struct blob witnesses = {0};

    array_each (sum, &scan->named) {
        put_scan_stack(writer, catalog, sum->stack);
        put_scan_stack(writer, catalog, sum->holder);
    }
    array_each (witness, &scan->named_witnesses) {
        put_scan_stack(writer, catalog, witness->label);
        put_scan_stack(writer, catalog, witness->holder);
    }
    sums_encode(scan, &writer->blob);
    witnesses_encode(scan, &witnesses);
    writer_insert(
        writer, TABLE_SCAN,
        (struct sql_row){NUMBERS(key.epoch, key.process, scan->time_ns, summary->depth,
                                 scan->taken_ns SCAN_FIGURES(AS_FIGURE) MEMORY_PARTS(AS_PART)),
                         .texts = {allocator}, .blobs = {&writer->blob, &witnesses}});
    array_free(&witnesses.bytes);
    free(allocator);
    array_each (note, &summary->notes) {
        char *text = text_printable(note->text);

        writer_insert(writer, TABLE_SCAN_NOTE,
                      (struct sql_row){
                          NUMBERS(key.epoch, key.process, note - summary->notes.items, note->kind),
                          .texts = {text}});
        free(text);
    }
}

/* Returns whether there was a snapshot among them. */
static bool put_marks(struct store_writer *writer, const struct epoch *epoch)
{
    bool has_snapshot = false;

    array_each (mark, &epoch->marks) {
        char *label = text_printable(mark->label ? mark->label : "");

        writer_insert(
            writer, TABLE_MARK,
            (struct sql_row){NUMBERS(epoch->number, mark - epoch->marks.items, mark->snapshot,
                                     mark->merged, mark->process, mark->time_ns, mark->event,
                                     mark->stack, mark->has_result, mark->result, mark->size,
                                     mark->repeats),
                             .texts = {mark_terms[mark->kind].name, label}});
        has_snapshot |= mark->snapshot != 0;
        free(label);
    }
    return has_snapshot;
}

static void put_children(struct store_writer *writer, const struct epoch *epoch)
{
    array_each (child, &epoch->children) {
        char *name = text_printable(child->name);

        writer_insert(
            writer, TABLE_CHILD,
            (struct sql_row){NUMBERS(epoch->number, child->pid, child->ancestor, child->memory),
                             .texts = {name}});
        free(name);
    }
}

static void put_process_epoch(struct store_writer *writer, const struct epoch *epoch,
                              const struct process_epoch *part)
{
    struct stored_process *stored = table_find(&writer->processes, part->process);

    if (stored && epoch->sampling.whole_machine && is_idle(stored, part))
        return;
    if (!writer->has_heap && (!stored || heap_mode_has(part->mode, MODE_TRACES_HEAP))) {
        writer->has_heap = heap_mode_has(part->mode, MODE_TRACES_HEAP);
        writer_put_meta(writer, "heap_off", !writer->has_heap);
    }
    stored = table_put(&writer->processes, part->process);
    writer_put_part(writer, epoch->number, part, &stored->live);
    array_each (scope, &part->scopes)
        put_scope(writer, epoch->number, part->process, scope);
    stored->mode = part->mode;
    stored->has_survivors = false;
    array_each (count, &part->counts)
        stored->has_survivors |= count->metric == METRIC_SURVIVOR;
    if (part->memory.rss)
        stored->memory = part->memory;
    if (part->ended)
        table_remove(&writer->processes, part->process);
}

int store_add(struct store_writer *writer, const struct catalog *catalog, const struct epoch *epoch,
              struct error *error)
{
    if (!writer_in_transaction(writer))
        writer_run(writer, "BEGIN");
    if (!writer->has_sampling)
        put_sampling(writer, &epoch->sampling);
    put_definitions(writer, catalog, epoch);
    writer_insert(writer, TABLE_EPOCH,
                  (struct sql_row){NUMBERS(epoch->number, epoch->start_ns, epoch->end_ns,
                                           epoch->ends_interval)});
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        if (epoch->losses[loss])
            writer_insert(writer, TABLE_LOSS,
                          (struct sql_row){NUMBERS(epoch->number, epoch->losses[loss]),
                                           .texts = {loss_terms[loss].name}});
    array_each (part, &epoch->processes) {
        put_process_epoch(writer, epoch, part);
        if (part->scan)
            put_scan(writer, catalog, (struct scan_key){epoch->number, part->process}, part->scan);
    }
    put_children(writer, epoch);

    /* A commit alone does not wait for the disk, so a burst of snapshots can have one each. */
    bool has_snapshot = put_marks(writer, epoch);
    if (epoch->ends_interval)
        writer_run(writer, "COMMIT; PRAGMA wal_checkpoint(PASSIVE)");
    else if (has_snapshot)
        writer_run(writer, "COMMIT");
    return writer_outcome(writer, error);
}
