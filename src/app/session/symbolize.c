#include "app/session/symbolize.h"
#include "binary/symbol/symbolizer.h"
#include "runtime/perf_map.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Reading a debug file again costs far more than a report does. */
#define TRIM_PERIOD_NS (30 * NS_PER_S)

struct named_module {
    struct object *object;  /* held, or NULL */
    struct table locations; /* address to its number */
};

struct named_process {
    struct perf_map *map; /* held */
    uint32_t updated_in;  /* the epoch in which the map was last read */
    bool was_refused;
    struct table locations; /* hash of an address and its name to the location's number */
};

void naming_init(struct naming *naming, struct catalog *catalog, const struct debug_search *search)
{
    *naming = (struct naming){.catalog = catalog,
                              .symbolizer = symbolizer_new(search),
                              .modules = TABLE_OF(struct named_module),
                              .processes = TABLE_OF(struct named_process),
                              .places = TABLE_OF(uint32_t),
                              .kallsyms = {.path = "/proc/kallsyms"},
                              .probing = TABLE_OF(bool)};
    scan_stacks_init(&naming->scans, catalog);
}

static void process_free(struct named_process *process)
{
    perf_map_release(process->map);
    table_free(&process->locations);
}

void naming_free(struct naming *naming)
{
    symbolizer_free(naming->symbolizer);
    table_each (slot, &naming->modules) {
        struct named_module *module = table_value(&naming->modules, slot);

        object_release(module->object);
        table_free(&module->locations);
    }
    table_free(&naming->modules);
    table_each (slot, &naming->processes)
        process_free(table_value(&naming->processes, slot));
    table_free(&naming->processes);
    table_free(&naming->places);
    table_free(&naming->probing);
    scan_stacks_free(&naming->scans);
    kallsyms_free(&naming->kallsyms);
}

static struct named_module *module_of(struct naming *naming, uint32_t id)
{
    struct named_module *module = table_put(&naming->modules, id);

    module->locations.value_size = sizeof(uint32_t);
    return module;
}

static void add_unnamed_line(struct catalog *catalog, struct frame frame, const char *file)
{
    int length = (int)strlen(file);

    /* Such as [vdso]. */
    if (length > 2 && file[0] == '[' && file[length - 1] == ']') {
        file++;
        length -= 2;
    }

    char *label = text_format("[%.*s+0x%" PRIx64 "]", length, file, frame.address);
    catalog_add_line(catalog, (struct source_line){.function = catalog_add_name(catalog, label)});
    free(label);
}

/* A frame of any kind that has no name comes here too, and is called by its address. One file can
 * be started under several names, and has its own locations for each. */
static uint32_t native_location_of(struct naming *naming, uint32_t process, struct frame frame)
{
    struct catalog *catalog = naming->catalog;
    const struct catalog_module *file = catalog_module(catalog, frame.module);
    const char *path = file ? catalog_shown_path(catalog, process, file) : "unknown";
    bool is_alias = file && path != file->path;
    struct named_module *module = module_of(naming, frame.module);
    uint32_t *number =
        table_put(&module->locations,
                  is_alias ? hash_bytes(path, strlen(path), frame.address) : frame.address);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    size_t count = 0;

    if (*number)
        return *number;
    if (module->object)
        count = symbolizer_lookup(naming->symbolizer, module->object, frame.address, lines);
    *number = catalog_add_location(catalog, frame, count > 0);
    for (size_t i = 0; i < count; i++) {
        struct source_line line = {.function = catalog_add_name(catalog, lines[i].function),
                                   .line = lines[i].line};

        if (lines[i].file)
            line.file = catalog_add_name(catalog, lines[i].file);
        catalog_add_line(catalog, line);
    }
    if (!count)
        add_unnamed_line(catalog, frame, basename(path));
    return *number;
}

static uint32_t add_named_location(struct catalog *catalog, struct frame frame, const char *name)
{
    uint32_t number = catalog_add_location(catalog, frame, true);

    catalog_add_line(catalog, (struct source_line){.function = catalog_add_name(catalog, name)});
    return number;
}

/* Address 0 stands for the probes. */
static uint32_t kernel_location_of(struct naming *naming, struct frame frame)
{
    uint32_t *number = table_put(&module_of(naming, frame.module)->locations, frame.address);

    if (*number)
        return *number;
    if (!frame.address)
        return *number = add_named_location(naming->catalog, frame, PROBES_FRAME);

    const char *name = kallsyms_name(&naming->kallsyms, frame.address);
    char *marked = text_format("%s" KERNEL_MARK, name ? name : "[unknown]");
    *number = add_named_location(naming->catalog, frame, marked);
    free(marked);
    if (name && kernel_function_is_probing(name))
        table_put(&naming->probing, frame.address);
    return *number;
}

/* Fills in the frames at the leaf that are the kernel's. Returns how many of them there were. */
static uint32_t add_kernel_part(struct naming *naming, const struct stack_definition *definition,
                                struct stack *stack)
{
    const struct frame *frames = definition->frames;
    bool probing = false;
    uint32_t count = 0;

    while (count < definition->depth && frames[count].kind == FRAME_KERNEL) {
        stack->locations[count] = kernel_location_of(naming, frames[count]);
        probing |= table_find(&naming->probing, frames[count++].address) != NULL;
    }
    if (probing)
        stack->locations[0] =
            kernel_location_of(naming, (struct frame){0, frames[0].module, FRAME_KERNEL});
    stack->depth = probing ? 1 : count;
    return count;
}

static void update_map(struct named_process *process, uint32_t epoch)
{
    const char *refusal = perf_map_update(process->map);

    process->updated_in = epoch;
    if (refusal && !process->was_refused)
        log_line("no names are taken from %s: %s", perf_map_path(process->map), refusal);
    process->was_refused |= refusal != NULL;
}

/* An address outside any file means something else in each process, and as code is replaced. */
static uint32_t jit_location_of(struct naming *naming, struct named_process *process,
                                struct frame frame, uint32_t epoch)
{
    struct catalog *catalog = naming->catalog;

    if (process->updated_in != epoch)
        update_map(process, epoch);

    const char *name = perf_map_name_at(process->map, frame.address);
    if (!name)
        return native_location_of(naming, 0, frame);

    uint64_t identity[] = {frame.address, catalog_add_name(catalog, name)};
    uint32_t *number = table_put(&process->locations, hash_bytes(identity, sizeof(identity), 0));
    if (!*number)
        *number = add_named_location(catalog, frame, name);
    return *number;
}

static void add_process(struct naming *naming, const struct process_definition *definition)
{
    catalog_put_process(naming->catalog, definition);
    if (definition->perf_map && !table_find(&naming->processes, definition->id))
        *(struct named_process *)table_put(&naming->processes, definition->id) =
            (struct named_process){.map = perf_map_hold(definition->perf_map),
                                   .locations = TABLE_OF(uint32_t)};
}

static void end_process(struct naming *naming, uint32_t id)
{
    struct named_process *process = table_find(&naming->processes, id);

    if (!process)
        return;
    process_free(process);
    table_remove(&naming->processes, id);
}

static void add_place(struct naming *naming, const struct place_definition *place)
{
    struct catalog *catalog = naming->catalog;
    uint32_t *number = table_put(&naming->places, place->key);

    if (*number)
        return;

    struct source_line line = {catalog_add_name(catalog, place->function),
                               place->file ? catalog_add_name(catalog, place->file) : 0,
                               place->line};
    *number = catalog_add_location(catalog, (struct frame){.kind = place->kind}, true);
    catalog_add_line(catalog, line);
}

static int add_stack(struct naming *naming, const struct stack_definition *definition,
                     uint32_t epoch)
{
    struct named_process *process = table_find(&naming->processes, definition->process);
    struct stack stack = {
        .process = definition->process,
        .thread = definition->thread,
        .scope = definition->scope,
        .ending = definition->ending,
        .locations = memory_new(definition->depth + 1, sizeof(uint32_t)),
    };

    for (uint32_t i = add_kernel_part(naming, definition, &stack); i < definition->depth; i++) {
        struct frame frame = definition->frames[i];

        if (!frame_is_machine_code(frame.kind))
            stack.locations[stack.depth++] = *(uint32_t *)table_put(&naming->places, frame.address);
        else if (process && frame.kind == FRAME_JIT)
            stack.locations[stack.depth++] = jit_location_of(naming, process, frame, epoch);
        else
            stack.locations[stack.depth++] = native_location_of(naming, stack.process, frame);
    }
    return catalog_add_stack(naming->catalog, definition->id, stack);
}

static void retire_module(struct naming *naming, uint32_t id, uint32_t epoch)
{
    struct named_module *module = table_find(&naming->modules, id);
    struct catalog_module *known = table_find(&naming->catalog->modules, id);

    if (known)
        known->retired_in = epoch;
    if (!module)
        return;
    if (module->object) {
        symbolizer_forget(naming->symbolizer, module->object);
        object_release(module->object);
    }
    table_free(&module->locations);
    table_remove(&naming->modules, id);
}

static bool is_still_there(uint64_t key, void *number, void *catalog)
{
    (void)key;
    return ((const struct catalog *)catalog)->locations.items[*(uint32_t *)number - 1].line_count;
}

void naming_forget(struct naming *naming, const struct forgotten *forgotten)
{
    scan_stacks_forget(&naming->scans);
    if (!forgotten->locations.list.count)
        return;
    table_filter(&naming->places, is_still_there, naming->catalog);
    table_each (slot, &naming->modules)
        table_filter(&((struct named_module *)table_value(&naming->modules, slot))->locations,
                     is_still_there, naming->catalog);
    table_each (slot, &naming->processes)
        table_filter(&((struct named_process *)table_value(&naming->processes, slot))->locations,
                     is_still_there, naming->catalog);
}

int naming_add(struct naming *naming, const struct epoch *epoch)
{
    array_each (process, &epoch->new_processes)
        add_process(naming, process);
    array_each (thread, &epoch->new_threads)
        catalog_put_thread(naming->catalog, thread->process, thread->thread, thread->name);
    array_each (added, &epoch->new_modules) {
        struct named_module *module = module_of(naming, added->id);

        if (added->object && !module->object)
            module->object = object_hold(added->object);
        catalog_put_module(naming->catalog, added->id, added->path,
                           module->object ? object_build_id(module->object) : "");
    }
    array_each (mapping, &epoch->new_mappings)
        *array_add(&naming->catalog->mappings) = *mapping;
    array_each (scope, &epoch->new_scopes)
        catalog_put_scope(naming->catalog, scope);
    array_each (place, &epoch->new_places)
        add_place(naming, place);
    array_each (stack, &epoch->new_stacks)
        if (add_stack(naming, stack, epoch->number))
            return -EINVAL;
    array_each (process, &epoch->processes) {
        if (process->scan)
            scan_stacks_name(&naming->scans, epoch, process->process, process->scan);
        if (process->ended)
            end_process(naming, process->process);
    }
    array_each (id, &epoch->retired_stacks)
        catalog_retire_stack(naming->catalog, *id, epoch->number);
    array_each (id, &epoch->retired_modules)
        retire_module(naming, *id, epoch->number);
    symbolizer_shrink(naming->symbolizer, clock_now_ns());
    if (epoch->end_ns - naming->trimmed_ns >= TRIM_PERIOD_NS) {
        naming->trimmed_ns = epoch->end_ns;
        symbolizer_trim(naming->symbolizer);
    }
    return 0;
}
