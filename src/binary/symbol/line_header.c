#include "binary/symbol/line_header.h"

#include "base/cursor.h"

#include <dwarf.h>
#include <limits.h>
#include <string.h>

/* What libdw keeps for each file and directory besides its path, rounded up. */
#define ENTRY_BYTES 64

struct reader {
    const struct dwarf_file *file;
    struct cursor bytes;
    size_t offset_size;
};

struct list {
    uint64_t count;
    uint64_t longest;
};

static size_t path_length(struct reader *reader, const void *text, size_t room)
{
    size_t length = strnlen(text, room < PATH_MAX ? room : PATH_MAX);

    reader->bytes.failed |= length == PATH_MAX;
    return length;
}

static size_t inline_path(struct reader *reader)
{
    size_t length =
        path_length(reader, reader->bytes.at, (size_t)(reader->bytes.end - reader->bytes.at));

    cursor_skip(&reader->bytes, length + 1);
    return length;
}

static size_t path_in(struct reader *reader, const Elf_Data *strings, bool is_path)
{
    uint64_t offset = cursor_fixed(&reader->bytes, reader->offset_size);

    reader->bytes.failed |= !strings || offset >= strings->d_size;
    if (reader->bytes.failed || !strings || !is_path)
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
        cursor_leb128(&reader->bytes);
    else if (form == DW_FORM_block)
        cursor_skip(&reader->bytes, cursor_leb128(&reader->bytes));
    else if (form < COUNT_OF(sizes) && sizes[form])
        cursor_skip(&reader->bytes, sizes[form]);
    else
        reader->bytes.failed = true;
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
    uint64_t fields = cursor_fixed(&reader->bytes, 1), contents[UINT8_MAX], forms[UINT8_MAX];
    struct list list = {0};

    for (size_t i = 0; i < fields; i++) {
        contents[i] = cursor_leb128(&reader->bytes);
        forms[i] = cursor_leb128(&reader->bytes);
    }
    list.count = cursor_leb128(&reader->bytes);
    reader->bytes.failed |= list.count && !fields;
    for (uint64_t entry = 0; entry < list.count && !reader->bytes.failed; entry++)
        for (size_t i = 0; i < fields; i++)
            note_length(&list, field(reader, contents[i], forms[i]));
    return list;
}

static struct list plain_list(struct reader *reader, int numbers_each)
{
    struct list list = {0};

    for (size_t length; (length = inline_path(reader)) && !reader->bytes.failed; list.count++) {
        note_length(&list, length);
        for (int i = 0; i < numbers_each; i++)
            cursor_leb128(&reader->bytes);
    }
    return list;
}

/* The program can add files too. Whatever looks like that instruction is counted. */
static uint64_t files_defined_later(const struct reader *reader)
{
    uint64_t count = 0;

    for (const unsigned char *at = reader->bytes.at; reader->bytes.end - at > 2; at++)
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
    reader.bytes.at = file->lines->d_buf;
    reader.bytes.end = reader.bytes.at + file->lines->d_size;
    cursor_skip(&reader.bytes, offset);
    length = cursor_fixed(&reader.bytes, 4);
    if (length == DWARF3_LENGTH_64_BIT)
        length = cursor_fixed(&reader.bytes, reader.offset_size = 8);
    if (length > (uint64_t)(reader.bytes.end - reader.bytes.at))
        return UINT64_MAX;
    reader.bytes.end = reader.bytes.at + length;

    version = cursor_fixed(&reader.bytes, 2);
    /* The sizes of an address, the header's length, and the parameters of the line machine. */
    cursor_skip(&reader.bytes,
                (version >= 5 ? 2 : 0) + reader.offset_size + (version >= 4 ? 5 : 4));
    cursor_skip(&reader.bytes,
                cursor_fixed(&reader.bytes, 1) - 1); /* the operands of each opcode */
    directories = version >= 5 ? described_list(&reader) : plain_list(&reader, 0);
    files = version >= 5 ? described_list(&reader) : plain_list(&reader, 3);
    if (directory)
        note_length(&directories, path_length(&reader, directory, PATH_MAX));
    if (reader.bytes.failed)
        return UINT64_MAX;
    files.count += files_defined_later(&reader);
    return directories.count * ENTRY_BYTES +
           files.count * (ENTRY_BYTES + directories.longest + files.longest);
}
