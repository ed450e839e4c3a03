#include "trace/trigger/files.h"

#include "binary/symbol/debug_file.h"

struct searched_files searched_files_open(struct object *const *objects, size_t count,
                                          const struct trigger_search *search)
{
    struct searched_files files = {.search = search};

    for (size_t i = 0; i < count; i++)
        *array_add(&files.list) = (struct searched_file){
            .object = objects[i],
            .entries = TABLE_OF(struct wanted_entry),
            .parts = TABLE_OF(bool),
            .places = TABLE_OF(struct trigger_place),
        };
    return files;
}

void searched_files_close(struct searched_files *files)
{
    array_each (file, &files->list) {
        object_release(file->debug);
        code_close(file->code);
        table_free(&file->entries);
        table_free(&file->parts);
        table_free(&file->places);
    }
    array_free(&files->list);
    decoder_close(files->decoder);
    debug_store_free(files->store);
}

bool searched_file_is_eligible(const struct searched_file *file, const struct trigger *trigger)
{
    return !trigger->file || trigger_names_file(trigger, file->object);
}

struct object *searched_file_debug(struct searched_files *files, struct searched_file *file)
{
    if (!files->store && files->search->debug_search)
        files->store = debug_store_new(files->search->debug_search);
    if (!file->debug_was_sought)
        file->debug = debug_file_find(file->object, files->store);
    file->debug_was_sought = true;
    return file->debug;
}

struct code *searched_file_code(struct searched_files *files, struct searched_file *file)
{
    if (!files->decoder)
        files->decoder = decoder_open();
    if (!file->code && files->decoder) {
        file->code = code_open(file->object, files->decoder);
        code_allow_large(file->code);
    }
    return file->code;
}

/* A breakpoint inside an instruction corrupts the target, and in the middle of a function the
 * arguments and the return address are elsewhere. Some functions of musl have no unwind data. */
bool searched_file_may_start_function(struct searched_file *file, uint64_t address)
{
    const struct decoded_function *around = code_function_at(file->code, address);

    return !around || around->start == address ||
           (around->sound && instruction_list_find(&around->instructions, address) &&
            code_has_no_frame(file->code, address));
}

bool searched_file_starts_function(struct searched_file *file, uint64_t address)
{
    const struct decoded_function *function = code_function_at(file->code, address);

    return function && function->start == address && code_has_no_frame(file->code, address);
}

struct trigger_place *searched_file_place(struct searched_file *file, uint64_t address)
{
    struct trigger_place *place;
    uint64_t offset, back;

    /* Segments that share bytes would give one instruction two addresses. */
    if (!object_offset_of(file->object, address, &offset) || offset >= object_size(file->object) ||
        !object_address_of(file->object, offset, &back) || back != address)
        return NULL;
    place = table_put(&file->places, address);
    place->offset = offset;
    return place;
}

uint32_t trigger_bit(const struct searched_files *files, const struct trigger *trigger)
{
    return 1U << (trigger - files->search->triggers->list.items);
}
