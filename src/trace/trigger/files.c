#include "trace/trigger/files.h"

#include "binary/symbol/debug_file.h"

#include <stdlib.h>
#include <string.h>

struct files files_open(struct object *const *objects, size_t count,
                        const struct trigger_search *search)
{
    struct files files = {.search = search};

    for (size_t i = 0; i < count; i++)
        *array_add(&files.list) = (struct file){
            .object = objects[i],
            .entries = TABLE_OF(struct wanted_entry),
            .parts = TABLE_OF(bool),
            .places = TABLE_OF(struct trigger_place),
        };
    return files;
}

void files_close(struct files *files)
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

bool trigger_names_file(const struct trigger *trigger, const struct object *object)
{
    if (!trigger->file)
        return false;
    if (object_is_called(object, trigger->file))
        return true;

    /* A process knows its files by their real paths. */
    char *path = strchr(trigger->file, '/') ? realpath(trigger->file, NULL) : NULL;
    bool same = path && strcmp(path, object_name(object)) == 0;

    free(path);
    return same;
}

bool file_is_eligible(const struct file *file, const struct trigger *trigger)
{
    return !trigger->file || trigger_names_file(trigger, file->object);
}

struct object *file_debug(struct files *files, struct file *file)
{
    if (!files->store && files->search->debug_search)
        files->store = debug_store_new(files->search->debug_search);
    if (!file->debug_was_sought)
        file->debug = debug_file_find(file->object, files->store);
    file->debug_was_sought = true;
    return file->debug;
}

struct code *file_code(struct files *files, struct file *file)
{
    if (!files->decoder)
        files->decoder = decoder_open();
    if (!file->code && files->decoder) {
        file->code = code_open(file->object, files->decoder);
        code_allow_large(file->code);
    }
    return file->code;
}

struct trigger_place *file_place(struct file *file, uint64_t address)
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

uint32_t trigger_arguments(const struct trigger *trigger)
{
    const struct trigger_spec *spec = &trigger->spec;

    return (spec->match.type ? 1U << spec->match.argument : 0) |
           (spec->split.type ? 1U << spec->split.argument : 0);
}

uint32_t trigger_bit(const struct files *files, const struct trigger *trigger)
{
    return 1U << (trigger - files->search->triggers->list.items);
}
