#include "line_header.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

/* What libdw keeps for each file and directory besides its path, rounded up. */
#define ENTRY_BYTES 64

struct reader {
    const struct dwarf_file *file;
    const unsigned char *at, *end;
    size_t offset_size;
    bool failed;
};

struct list {
    uint64_t count;
    uint64_t longest;
};

static void skip(struct reader *reader, uint64_t size)
{
    reader->failed |= size > (uint64_t)(reader->end - reader->at);
    reader->at = reader->failed ? reader->end : reader->at + size;
}

static uint64_t fixed(struct reader *reader, size_t size)
{
    const unsigned char *start = reader->at;
    uint64_t value = 0;

    skip(reader, size);
    if (!reader->failed)
        memcpy(&value, start, size);
    return value;
}

static uint64_t leb128(struct reader *reader)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = fixed(reader, 1);

        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    reader->failed = true;
    return 0;
}

static size_t path_length(struct reader *reader, const void *text, size_t room)
{
    size_t length = strnlen(text, room < PATH_MAX ? room : PATH_MAX);

    reader->failed |= length == PATH_MAX;
    return length;
}

static size_t inline_path(struct reader *reader)
{
    size_t length = path_length(reader, reader->at, (size_t)(reader->end - reader->at));

    skip(reader, length + 1);
    return length;
}

static size_t path_in(struct reader *reader, const Elf_Data *strings, bool is_path)
{
    uint64_t offset = fixed(reader, reader->offset_size);

    reader->failed |= !strings || offset >= strings->d_size;
    if (reader->failed || !strings || !is_path)
        return 0;
    return path_length(reader, (const char *)strings->d_buf + offset, strings->d_size - offset);
}

/* Passes one field, and gives its length if it is text. Each form here takes at least a byte. */
static size_t field(struct reader *reader, uint64_t content, uint64_t form)
{
    static const unsigned char sizes[] = {[DW_FORM_data1] = 1,
                                          [DW_FORM_data2] = 2,
                                          [DW_FORM_data4] = 4,
                                          [DW_FORM_data8] = 8,
                                          [DW_FORM_data16] = 16};

    if (form == DW_FORM_string)
        return inline_path(reader);
    if (form == DW_FORM_line_strp || form == DW_FORM_strp)
        return path_in(reader,
                       form == DW_FORM_strp ? reader->file->strings : reader->file->line_strings,
                       content == DW_LNCT_path);
    if (form == DW_FORM_udata)
        leb128(reader);
    else if (form == DW_FORM_block)
        skip(reader, leb128(reader));
    else if (form < COUNT_OF(sizes) && sizes[form])
        skip(reader, sizes[form]);
    else
        reader->failed = true;
    return 0;
}

static void note_length(struct list *list, size_t length)
{
    if (length > list->longest)
        list->longest = length;
}

/* From DWARF 5 on, a list says what fields its entries have. */
static struct list described_list(struct reader *reader)
{
    uint64_t fields = fixed(reader, 1), contents[UINT8_MAX], forms[UINT8_MAX];
    struct list list = {0};

    for (size_t i = 0; i < fields; i++) {
        contents[i] = leb128(reader);
        forms[i] = leb128(reader);
    }
    list.count = leb128(reader);
    reader->failed |= list.count && !fields;
    for (uint64_t entry = 0; entry < list.count && !reader->failed; entry++)
        for (size_t i = 0; i < fields; i++)
            note_length(&list, field(reader, contents[i], forms[i]));
    return list;
}

static struct list plain_list(struct reader *reader, int numbers_each)
{
    struct list list = {0};

    for (size_t length; (length = inline_path(reader)) && !reader->failed; list.count++) {
        note_length(&list, length);
        for (int i = 0; i < numbers_each; i++)
            leb128(reader);
    }
    return list;
}

/* The program can add files too. Whatever looks like that instruction is counted. */
static uint64_t files_defined_later(const struct reader *reader)
{
    uint64_t count = 0;

    for (const unsigned char *at = reader->at; reader->end - at > 2; at++)
        count += !at[0] && at[1] && at[2] == DW_LNE_define_file;
    return count;
}

uint64_t line_header_path_bytes(const struct dwarf_file *file, uint64_t offset,
                                const char *directory)
{
    struct reader reader = {.file = file, .offset_size = 4};
    struct list directories, files;
    uint64_t length, version;

    if (!file->lines || !file->lines->d_buf)
        return UINT64_MAX;
    reader.at = file->lines->d_buf;
    reader.end = reader.at + file->lines->d_size;
    skip(&reader, offset);
    length = fixed(&reader, 4);
    if (length == DWARF3_LENGTH_64_BIT)
        length = fixed(&reader, reader.offset_size = 8);
    if (length > (uint64_t)(reader.end - reader.at))
        return UINT64_MAX;
    reader.end = reader.at + length;

    version = fixed(&reader, 2);
    /* The sizes of an address, the header's length, and the parameters of the line machine. */
    skip(&reader, (version >= 5 ? 2 : 0) + reader.offset_size + (version >= 4 ? 5 : 4));
    skip(&reader, fixed(&reader, 1) - 1); /* the operands of each opcode */
    directories = version >= 5 ? described_list(&reader) : plain_list(&reader, 0);
    files = version >= 5 ? described_list(&reader) : plain_list(&reader, 3);
    if (directory)
        note_length(&directories, path_length(&reader, directory, PATH_MAX));
    if (reader.failed)
        return UINT64_MAX;
    files.count += files_defined_later(&reader);
    return directories.count * ENTRY_BYTES +
           files.count * (ENTRY_BYTES + directories.longest + files.longest);
}
