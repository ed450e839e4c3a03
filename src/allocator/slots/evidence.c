#include "allocator/slots/evidence.h"

#include "binary/code/code.h"
#include "binary/elf/symbols.h"

#include <string.h>
#include <sys/param.h>

struct code_range file_data_range(const struct process_image *image, const struct image_file *file)
{
    size_t i = array_count_while(mapping, &image->mappings, mapping->end <= file->start);

    for (; i < image->mappings.count && image->mappings.items[i].start < file->end; i++)
        if (image->mappings.items[i].is_writable && file->end < ADDRESS_LIMIT)
            return (struct code_range){image->mappings.items[i].start, roundup(file->end, 8)};
    return (struct code_range){0};
}

struct data_copy data_copy_read(struct process_image *image, uint64_t start, uint64_t end)
{
    size_t count = (end - start) / sizeof(uint64_t);
    struct data_copy copy = {start, memory_resize(NULL, count + 1, sizeof(uint64_t)), count, 0};

    copy.gaps = image_read(image, start, copy.words, count * sizeof(uint64_t));
    return copy;
}

/* Gives a link-time address, or 0. */
static uint64_t function_address(const struct object *object, const char *function)
{
    if (!symbols_mention(object, function))
        return 0;

    uint64_t key = linkage_key("", function);
    struct table wanted = TABLE_OF(bool);
    table_put(&wanted, key);

    struct table found = linkage_definitions(object, &wanted);
    const struct symbol_definition *definition = table_find(&found, key);
    uint64_t address = definition ? definition->address : 0;
    table_free(&found);
    table_free(&wanted);
    return address;
}

const struct image_file *file_defining(const struct process_image *image, const char *library,
                                       const char *function)
{
    array_each (file, &image->files) {
        const char *name = object_base_name(file->module->object);

        if ((library ? text_starts_with(name, library) : !strstr(name, ".so")) &&
            function_address(file->module->object, function))
            return file;
    }
    return NULL;
}

uint32_t function_constant(const struct image_file *file, const char *function, uint32_t lowest,
                           uint32_t highest)
{
    uint64_t address = file ? function_address(file->module->object, function) : 0;
    struct decoder *decoder = address ? decoder_open() : NULL;
    uint32_t constant = 0;

    if (!decoder)
        return 0;

    struct code *code = code_open(file->module->object, decoder);
    const struct decoded_function *decoded = code_function_at(code, address);
    for (size_t i = 0; decoded && !constant && i < decoded->instructions.count; i++) {
        uint32_t immediate = decoded->instructions.items[i].immediate;

        constant = immediate >= lowest && immediate <= highest ? immediate : 0;
    }
    code_close(code);
    decoder_close(decoder);
    return constant;
}

uint64_t resident_bytes(struct process_image *image, uint64_t start, uint64_t end)
{
    uint64_t page = image->page_size, bytes = 0;
    uint8_t uses[2048];

    for (uint64_t at = start; at + page <= end && !image_has_ended(image);) {
        size_t count = MIN((end - at) / page, sizeof(uses));

        image_pages(image, at, uses, count);
        for (size_t i = 0; i < count; i++, at += page)
            bytes += uses[i] == PAGE_UNUSED ? 0 : page;
    }
    return bytes;
}
