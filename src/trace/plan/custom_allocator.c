#include "trace/plan/custom_allocator.h"

#include "binary/code/code.h"
#include "model/epoch.h"

#include <errno.h>
#include <string.h>

static const struct allocator custom = {.name = CUSTOM_ALLOCATOR};

static bool find_name(const struct object *object, struct entry_binding *binding)
{
    struct table wanted = TABLE_OF(bool);
    table_put(&wanted, binding->name);
    struct table definitions = linkage_definitions(object, &wanted);
    const struct symbol_definition *definition = table_find(&definitions, binding->name);
    bool found = definition != NULL;

    if (found)
        binding->definition = *definition;
    table_free(&definitions);
    table_free(&wanted);
    return found;
}

static int find_offset(const struct named_function *function, const struct object *object,
                       uint64_t *address, struct error *error)
{
    uint64_t offset;

    if (object_address_of(object, function->offset, address) &&
        object_offset_of(object, *address, &offset) && offset == function->offset)
        return 0;
    error_set(error, -EINVAL, "--allocator %s: that offset is not in the code of %s",
              function->text, object_name(object));
    return error_remedy(error, -EINVAL,
                        "give an offset in the file, not an address: `objdump -dF` shows both");
}

static int locate(const struct named_function *function, struct object *const *objects,
                  size_t count, struct entry_binding *binding, struct error *error)
{
    bool has_file = false;

    for (size_t file = 0; file < count; file++) {
        if (function->file && !object_is_called(objects[file], function->file))
            continue;
        has_file = true;
        binding->file = file;
        if (function->by_offset)
            return find_offset(function, objects[file], &binding->definition.address, error);
        if (find_name(objects[file], binding))
            return 0;
    }
    if (function->file && !has_file) {
        error_set(error, -ENOENT, "--allocator %s: the process has no file called %s",
                  function->text, function->file);
        return error_remedy(error, -ENOENT,
                            "see /proc/PID/maps; for a library that it loads later, attach then");
    }
    error_set(error, -ENOENT, "--allocator %s: %s defines no function %s", function->text,
              function->file ? function->file : "the process", function->name);
    return error_remedy(error, -ENOENT,
                        "write the name as `nm` shows it, or a file offset if it is stripped");
}

/* A breakpoint inside an instruction corrupts the target. Past a function's first instruction, the
 * arguments and the return address may have moved. */
static int check_start(const struct named_function *function, struct object *object,
                       struct decoder *decoder, uint64_t address, struct error *error)
{
    if (object_is_go(object)) {
        error_set(error, -ENOTSUP, "--allocator %s: %s is a Go program, whose stacks move",
                  function->text, object_name(object));
        return error_remedy(error, -ENOTSUP, "use Go's own heap profiler for its pools");
    }

    struct code *code = code_open(object, decoder);
    const struct decoded_function *around = code_function_at(code, address);
    uint64_t start = 0;
    int result = -EINVAL;
    if (around && around->start != address && object_offset_of(object, around->start, &start)) {
        error_set(error, result, "--allocator %s: that is not the start of a function",
                  function->text);
        error_remedy(error, result, "the function around it starts at offset 0x%llx",
                     (unsigned long long)start);
    } else if (!around || around->start != address || !code_has_no_frame(code, address)) {
        error_set(error, result,
                  "--allocator %s: no unwind data proves that a function starts there",
                  function->text);
        error_remedy(error, result, "check it, or build with -fasynchronous-unwind-tables");
    } else {
        result = 0;
    }
    code_close(code);
    return result;
}

static int check_unique(const struct named_function *function,
                        const struct entry_bindings *bindings, const struct entry_binding *binding,
                        struct error *error)
{
    array_each (earlier, &bindings->list) {
        if (earlier->file != binding->file ||
            earlier->definition.address != binding->definition.address ||
            (earlier->entry->role == function->role &&
             strcmp(earlier->entry->arguments, function->arguments) == 0))
            continue;
        error_set(error, -EINVAL, "--allocator %s: that function was described otherwise, as %s",
                  function->text, earlier->entry->name);
        return error_remedy(error, -EINVAL, "describe each function once");
    }
    return 0;
}

/* Any of them may throw or switch stacks. What a realloc calls is taken for its own work, or the
 * block that it frees would be freed twice. */
static unsigned flags_of(enum probe_role role)
{
    if (role == ROLE_FREE)
        return 0;
    return role == ROLE_REALLOC ? PROBE_ZERO_FREES : PROBE_MAY_THROW;
}

int named_resolve(const struct named_functions *functions, struct object *const *objects,
                  size_t count, struct decoder *decoder, struct entry_bindings *out,
                  struct error *error)
{
    out->named_entries = memory_new(functions->list.count, sizeof(struct entry_point));
    array_each (function, &functions->list) {
        struct entry_point *entry = &out->named_entries[out->list.count];
        struct entry_binding binding = {
            .allocator = &custom, .entry = entry, .name = linkage_key("", function->name)};
        int result = locate(function, objects, count, &binding, error);

        if (!result)
            result = check_start(function, objects[binding.file], decoder,
                                 binding.definition.address, error);
        if (!result)
            result = check_unique(function, out, &binding, error);
        if (result)
            return result;
        *entry = (struct entry_point){function->name, function->arguments, function->role,
                                      flags_of(function->role), true};
        *array_add(&out->list) = binding;
    }
    return 0;
}
