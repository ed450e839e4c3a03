#include "model/catalog.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define AS_MODE(id, text) [id] = {.name = (text)},
#define AS_ENDING(id, text, why) [id] = {.name = (text), .meaning = (why)},
#define AS_MARK(id, text, words, is_snapshot) [id] = {.name = (text), .meaning = (words)},
#define AS_LOSS(id, text, what, cure) [id] = {text, what, cure},

const struct term cpu_mode_terms[CPU_MODE_COUNT] = {CPU_MODES(AS_MODE)};
const struct term ending_terms[STACK_ENDING_COUNT] = {STACK_ENDINGS(AS_ENDING)};
const struct term loss_terms[LOSS_COUNT] = {LOSSES(AS_LOSS)};
const struct term mark_terms[MARK_KIND_COUNT] = {MARK_KINDS(AS_MARK)};

int term_named(const struct term *terms, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(terms[i].name, name))
            return (int)i;
    return -ENOENT;
}

void catalog_init(struct catalog *catalog)
{
    *catalog = (struct catalog){
        .processes = TABLE_OF(struct process_definition),
        .modules = TABLE_OF(struct catalog_module),
        .scopes = TABLE_OF(struct scope),
        .stack_indexes = TABLE_OF(uint32_t),
        .name_numbers = TABLE_OF(uint32_t),
        .alike_indexes = TABLE_OF(uint32_t),
        .threads = TABLE_OF(char *),
    };
}

void module_definition_free(struct catalog_module *module)
{
    free(module->path);
    free(module->build_id);
}

static void scope_free(struct scope *scope)
{
    free(scope->name);
    free(scope->value);
    free(scope->title);
}

void catalog_free(struct catalog *catalog)
{
    array_each (name, &catalog->names)
        free(*name);
    array_each (stack, &catalog->stacks)
        free(stack->locations);
    table_each (slot, &catalog->processes)
        process_definition_free(table_value(&catalog->processes, slot));
    table_each (slot, &catalog->modules)
        module_definition_free(table_value(&catalog->modules, slot));
    table_each (slot, &catalog->threads)
        free(*(char **)table_value(&catalog->threads, slot));
    table_each (slot, &catalog->scopes)
        scope_free(table_value(&catalog->scopes, slot));
    table_free(&catalog->scopes);
    table_free(&catalog->threads);
    array_free(&catalog->mappings);
    array_free(&catalog->free_names.list);
    array_free(&catalog->free_locations.list);
    array_free(&catalog->names);
    array_free(&catalog->lines);
    array_free(&catalog->locations);
    array_free(&catalog->stacks);
    table_free(&catalog->processes);
    table_free(&catalog->modules);
    table_free(&catalog->stack_indexes);
    table_free(&catalog->name_numbers);
    table_free(&catalog->alike_indexes);
}

static char *printable_or_empty(const char *text)
{
    return text_printable(text ? text : "");
}

void catalog_put_process(struct catalog *catalog, const struct process_definition *process)
{
    struct process_definition *own = table_put(&catalog->processes, process->id);

    process_definition_free(own);
    *own = *process;
    own->perf_map = NULL;
    own->name = printable_or_empty(process->name);
    own->alias_of = printable_or_empty(process->alias_of);
    own->command_line = printable_or_empty(process->command_line);
    own->allocator = printable_or_empty(process->allocator);
    own->cgroup = printable_or_empty(process->cgroup);
    own->missing_frames = printable_or_empty(process->missing_frames);
}

void catalog_put_module(struct catalog *catalog, uint32_t id, const char *path,
                        const char *build_id)
{
    struct catalog_module *own = table_put(&catalog->modules, id);

    module_definition_free(own);
    *own = (struct catalog_module){printable_or_empty(path), printable_or_empty(build_id), 0};
}

void catalog_put_scope(struct catalog *catalog, const struct scope_definition *scope)
{
    struct scope *own = table_put(&catalog->scopes, scope->id);

    scope_free(own);
    own->name = printable_or_empty(scope->name);
    own->value = printable_or_empty(scope->value);
    own->title = text_format("%s%s%s", own->name, *own->value ? "=" : "", own->value);
}

const struct scope *catalog_scope(const struct catalog *catalog, uint32_t id)
{
    return id ? table_find(&catalog->scopes, id) : NULL;
}

bool catalog_scope_is(const struct catalog *catalog, uint32_t id, const char *wanted)
{
    const struct scope *scope = catalog_scope(catalog, id);

    return scope && (!strcmp(scope->name, wanted) || !strcmp(scope->title, wanted));
}

static uint64_t thread_key(uint32_t process, int32_t thread)
{
    return (uint64_t)process << 32 | (uint32_t)thread;
}

void catalog_put_thread(struct catalog *catalog, uint32_t process, int32_t thread, const char *name)
{
    char **own = table_put(&catalog->threads, thread_key(process, thread));

    free(*own);
    *own = printable_or_empty(name);
}

const char *catalog_thread_name(const struct catalog *catalog, const struct stack *stack)
{
    char *const *name = table_find(&catalog->threads, thread_key(stack->process, stack->thread));

    return name ? *name : catalog_process(catalog, stack->process)->name;
}

/* 0 when there is none. */
static uint32_t take_free_number(struct id_list *numbers)
{
    return numbers->list.count ? numbers->list.items[--numbers->list.count] : 0;
}

uint32_t catalog_add_name(struct catalog *catalog, const char *name)
{
    char *text = text_printable(name);

    for (uint64_t key = hash_bytes(text, strlen(text), 0);; key++) {
        uint32_t *number = table_put(&catalog->name_numbers, key);

        if (!*number) {
            *number = take_free_number(&catalog->free_names);
            if (!*number) {
                array_add(&catalog->names);
                *number = (uint32_t)catalog->names.count;
            }
            catalog->names.items[*number - 1] = text;
            return *number;
        }
        if (!strcmp(catalog_name(catalog, *number), text)) {
            free(text);
            return *number;
        }
    }
}

uint32_t catalog_add_location(struct catalog *catalog, struct frame frame, bool named)
{
    uint32_t number = take_free_number(&catalog->free_locations);

    if (!number) {
        array_add(&catalog->locations);
        number = (uint32_t)catalog->locations.count;
    }
    catalog->newest_location = number;
    catalog->locations.items[number - 1] = (struct location){
        .address = frame.address,
        .module = frame.module,
        .kind = frame.kind,
        .named = named,
        .first_line = (uint32_t)catalog->lines.count,
    };
    return number;
}

void catalog_add_line(struct catalog *catalog, struct source_line line)
{
    *array_add(&catalog->lines) = line;
    catalog->locations.items[catalog->newest_location - 1].line_count++;
}

static bool is_operator_new(const char *function)
{
    static const char prefix[] = "operator new";
    size_t length = sizeof(prefix) - 1;

    return !strncmp(function, prefix, length) && strchr("([ ", function[length]);
}

/* The file whose frames a stack leaves out. */
struct interpreter {
    uint32_t module;  /* 0 for none */
    bool is_embedded; /* in a program with functions of its own */
};

/* It is the one that calls the Python frames. */
static struct interpreter interpreter_of(const struct catalog *catalog, const struct stack *stack)
{
    bool follows_python = false;

    for (uint32_t depth = 0; depth < stack->depth && !catalog->shows_interpreter; depth++) {
        const struct location *location = &catalog->locations.items[stack->locations[depth] - 1];
        const struct catalog_module *module =
            follows_python ? catalog_module(catalog, location->module) : NULL;

        if (module)
            return (struct interpreter){location->module,
                                        !strstr(basename(module->path), "python")};
        follows_python = location->kind == FRAME_PYTHON;
    }
    return (struct interpreter){0};
}

static bool is_of_interpreter(const struct catalog *catalog, const struct location *location,
                              struct interpreter interpreter)
{
    if (!interpreter.module || location->module != interpreter.module)
        return false;
    if (!interpreter.is_embedded || !location->named)
        return true;

    const char *name = catalog_name(
        catalog, catalog->lines.items[location->first_line + location->line_count - 1].function);
    return text_starts_with(name + strspn(name, "_"), "Py");
}

void catalog_calls(const struct catalog *catalog, const struct stack *stack, struct calls *out)
{
    struct interpreter interpreter = interpreter_of(catalog, stack);
    size_t count = 0, labels = 0;

    for (uint32_t depth = 0; depth < stack->depth; depth++) {
        const struct location *location = &catalog->locations.items[stack->locations[depth] - 1];

        if (is_of_interpreter(catalog, location, interpreter))
            continue;
        for (uint32_t i = depth ? 0 : stack->skipped; i < location->line_count; i++) {
            struct source_line source = catalog->lines.items[location->first_line + i];
            bool inlined = i + 1 < location->line_count;
            bool outermost = !inlined && depth + 1 == stack->depth;

            if (count == labels && location->kind == FRAME_LABEL)
                labels++;
            else if (count == labels && !outermost &&
                     is_operator_new(catalog_name(catalog, source.function)))
                continue;
            if (count == out->list.capacity) {
                out->list.count = count;
                array_add(&out->list);
            }
            out->list.items[count++] =
                (struct call){source, stack->locations[depth], inlined, stack->process};
        }
    }
    out->list.count = count;
}

static bool reads_as(const struct catalog *catalog, const struct stack *stack,
                     const struct calls *calls, const struct stack *other)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each reading has its stack */
    if (stack->process != other->process || stack->scope != other->scope ||
        stack->ending != other->ending ||
        (stack->id >= FIRST_SCAN_STACK) != (other->id >= FIRST_SCAN_STACK))
        return false;

    struct calls others = {0};
    catalog_calls(catalog, other, &others);
    bool same = others.list.count == calls->list.count;
    for (size_t i = 0; same && i < calls->list.count; i++)
        same = !memcmp(&calls->list.items[i].source, &others.list.items[i].source,
                       sizeof(struct source_line));
    array_free(&others.list);
    return same;
}

/* One line of source can be many addresses, and the kernel can give one stack several ids. */
static uint32_t find_alike(struct catalog *catalog, const struct stack *stack)
{
    uint32_t identity[] = {stack->process, stack->scope, stack->ending};
    uint64_t key = hash_bytes(identity, sizeof(identity), 0);
    struct calls calls = {0};
    uint32_t *index;

    catalog_calls(catalog, stack, &calls);
    array_each (call, &calls.list)
        key = hash_bytes(&call->source, sizeof(call->source), key);
    while ((index = table_find(&catalog->alike_indexes, key)) &&
           !reads_as(catalog, stack, &calls, &catalog->stacks.items[*index]))
        key++;
    if (!index) {
        index = table_put(&catalog->alike_indexes, key);
        *index = (uint32_t)catalog->stacks.count;
    }
    array_free(&calls.list);
    return *index;
}

int catalog_add_stack(struct catalog *catalog, uint32_t id, struct stack stack)
{
    bool valid = !catalog_stack(catalog, id) && catalog_process(catalog, stack.process);

    for (uint32_t i = 0; valid && i < stack.depth; i++)
        valid = stack.locations[i] && stack.locations[i] <= catalog->locations.count;
    if (!valid) {
        free(stack.locations);
        return -EINVAL;
    }
    stack.id = id;
    stack.alike = find_alike(catalog, &stack);
    *(uint32_t *)table_put(&catalog->stack_indexes, id) = (uint32_t)catalog->stacks.count;
    *array_add(&catalog->stacks) = stack;
    return 0;
}

void catalog_retire_stack(struct catalog *catalog, uint32_t id, uint32_t epoch)
{
    const uint32_t *index = table_find(&catalog->stack_indexes, id);

    if (index)
        catalog->stacks.items[*index].retired_in = epoch;
}

const char *catalog_name(const struct catalog *catalog, uint32_t number)
{
    return number ? catalog->names.items[number - 1] : NULL;
}

const struct process_definition *catalog_process(const struct catalog *catalog, uint32_t id)
{
    return table_find(&catalog->processes, id);
}

const struct catalog_module *catalog_module(const struct catalog *catalog, uint32_t id)
{
    return table_find(&catalog->modules, id);
}

const struct stack *catalog_stack(const struct catalog *catalog, uint32_t id)
{
    const uint32_t *index = table_find(&catalog->stack_indexes, id);

    return index ? &catalog->stacks.items[*index] : NULL;
}

const struct catalog_module *catalog_module_of(const struct catalog *catalog,
                                               const struct call *call)
{
    return catalog_module(catalog, catalog->locations.items[call->location - 1].module);
}

const char *catalog_shown_path(const struct catalog *catalog, uint32_t process,
                               const struct catalog_module *module)
{
    const struct process_definition *own = catalog_process(catalog, process);

    return own && *own->alias_of && !strcmp(own->alias_of, module->path) ? own->name : module->path;
}

bool catalog_call_is_kernel(const struct catalog *catalog, const struct call *call)
{
    return catalog->locations.items[call->location - 1].kind == FRAME_KERNEL;
}

bool catalog_call_is_label(const struct catalog *catalog, const struct call *call)
{
    return catalog->locations.items[call->location - 1].kind == FRAME_LABEL;
}

bool catalog_holder_may_be_stale(const struct catalog *catalog, const struct stack *holder)
{
    struct calls calls = {0};
    bool may_be = false;

    if (holder)
        catalog_calls(catalog, holder, &calls);
    array_each (call, &calls.list) {
        const char *name = catalog_name(catalog, call->source.function);

        may_be |= !strcmp(name, BELOW_STACK_FRAME) || !strcmp(name, PERHAPS_REGISTER_FRAME) ||
                  !strcmp(name, MOVED_FRAME);
    }
    array_free(&calls.list);
    return may_be;
}

bool label_is_marker(const char *name)
{
    static const char *const markers[] = {INFERRED_FRAME, UNKNOWN_STACK_FRAME, UNKNOWN_HOLDER_FRAME,
                                          TRUNCATED_FRAME, OTHER_LABEL};

    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (!strcmp(name, markers[i]))
            return true;
    return false;
}
