#include "runtime/python/code.h"

#include "runtime/python/text.h"

#include <stdlib.h>
#include <sys/param.h>

struct line_reader {
    const uint8_t *at;
    const uint8_t *end;
};

/* An instruction that has no line of its own gets the one before it. */
static void add_range(struct python_code *code, uint32_t instructions, uint32_t line)
{
    struct line_range *last = code->lines.count ? &code->lines.items[code->lines.count - 1] : NULL;
    uint32_t end = (last ? last->end : 0) + instructions;

    if (last && last->line == line)
        last->end = end;
    else if (instructions)
        *array_add(&code->lines) = (struct line_range){end, line};
}

/* Pairs of a length in bytes and a change of line. */
static void read_lines_of_3_10(struct python_code *code, struct line_reader reader)
{
    uint32_t line = code->first_line;

    for (; reader.end - reader.at >= 2; reader.at += 2) {
        if ((int8_t)reader.at[1] != INT8_MIN)
            line += (uint32_t)(int8_t)reader.at[1];
        add_range(code, reader.at[0] / 2U, line);
    }
}

static uint32_t take_signed_number(struct line_reader *reader)
{
    uint32_t number = 0;

    for (unsigned shift = 0; reader->at < reader->end && shift < 32; shift += 6) {
        number |= (*reader->at & 0x3fU) << shift;
        if (!(*reader->at++ & 0x40))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

enum location_form {
    FORM_ONE_LINE = 10, /* this and the next two add 0, 1 or 2 to the line */
    FORM_NO_COLUMNS = 13,
    FORM_LONG,
};

/* Only the first byte of an entry has its top bit set, and gives its form and length. */
static void read_locations(struct python_code *code, struct line_reader reader)
{
    uint32_t line = code->first_line;

    while (reader.at < reader.end) {
        uint8_t first = *reader.at++, form = first >> 3 & 15;

        if (!(first & 0x80))
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += take_signed_number(&reader);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        add_range(code, (first & 7U) + 1, line);
    }
}

static void read_lines(const struct python *python, const struct runtime_memory *memory,
                       uint64_t table, struct python_code *code)
{
    size_t size = MIN(runtime_word(memory, table + PYTHON_LENGTH), PYTHON_LINES_BYTES);
    uint8_t *bytes = memory_new(size + 1, 1);

    if (memory->read(memory, table + PYTHON_BYTES, bytes, size))
        (python->minor == 10 ? read_lines_of_3_10
                             : read_locations)(code, (struct line_reader){bytes, bytes + size});
    free(bytes);
}

struct python_code python_code_read(const struct python *python,
                                    const struct runtime_memory *memory, uint64_t address)
{
    const struct python_layout *layout = &python->layout;
    struct python_code code = {
        .function = python_text(python, memory, runtime_word(memory, address + layout->code_name)),
        .file = python_text(python, memory, runtime_word(memory, address + layout->code_file)),
        .first_line = runtime_half_word(memory, address + layout->code_first_line),
    };

    if (!code.function || !*code.function || !code.file) {
        python_code_free(&code);
        return code;
    }
    if (python->offsets.code_first_traceable)
        code.first_traceable =
            runtime_half_word(memory, address + python->offsets.code_first_traceable) + 1;
    read_lines(python, memory, runtime_word(memory, address + layout->code_lines), &code);
    return code;
}

uint32_t python_code_line(const struct python_code *code, int32_t instruction)
{
    if (instruction < 0)
        return code->first_line;

    size_t index = array_count_while(range, &code->lines, range->end <= (uint32_t)instruction);
    return index < code->lines.count ? code->lines.items[index].line : 0;
}

void python_code_free(struct python_code *code)
{
    free(code->function);
    free(code->file);
    array_free(&code->lines);
    *code = (struct python_code){0};
}
