#include "runtime/hotspot/method.h"

#include "runtime/hotspot/stream.h"

#include <stdlib.h>
#include <sys/param.h>

#define LONGEST_SYMBOL 1024
/* An entry of a table of lines takes at most 7 bytes, and each bytecode can have one. */
#define LINE_BYTES_PER_BYTECODE 7
#define LONG_LINE_ENTRY 0xff
#define SHORT_ENTRY_LINE_BITS 3

static uint16_t short_at(const struct runtime_memory *memory, uint64_t address)
{
    uint16_t value;

    return memory->read(memory, address, &value, sizeof(value)) ? value : 0;
}

/* NULL if it is no symbol. Java's encoding has no zero bytes. */
static char *read_symbol(const struct hotspot *jvm, const struct runtime_memory *memory,
                         uint64_t symbol)
{
    size_t length = short_at(memory, symbol + jvm->layout.symbol_length);
    char text[LONGEST_SYMBOL + 1];

    length = MIN(length, LONGEST_SYMBOL);
    text[length] = 0;
    return length && memory->read(memory, symbol + jvm->layout.symbol_text, text, length) &&
                   strlen(text) == length
               ? text_copy(text)
               : NULL;
}

static char *read_pool_symbol(const struct hotspot *jvm, const struct runtime_memory *memory,
                              uint64_t pool, uint64_t index)
{
    return index ? read_symbol(jvm, memory,
                               runtime_word(memory, pool + jvm->offsets.pool_end + 8 * index))
                 : NULL;
}

static char *read_name(const struct hotspot *jvm, const struct hotspot_walker *walker,
                       uint64_t pool)
{
    const struct runtime_memory *memory = walker->memory;
    uint64_t holder = runtime_word(memory, pool + jvm->layout.pool_holder);
    char *class = read_symbol(jvm, memory, runtime_word(memory, holder + jvm->layout.class_name));
    char *own = read_pool_symbol(jvm, memory, pool,
                                 hotspot_walker_field(walker, jvm->layout.const_name, 2));
    char *name = class && own ? text_format("%s.%s", class, own) : NULL;

    for (char *slash = name; slash && (slash = strchr(slash, '/'));)
        *slash = '.';
    free(class);
    free(own);
    return name;
}

/* Adds the next entry's differences. Returns false at the end. */
static bool next_line(struct cursor *cursor, unsigned version, uint32_t *index, uint32_t *line)
{
    uint32_t first = (uint32_t)cursor_fixed(cursor, 1);

    if (first == LONG_LINE_ENTRY) {
        *index += stream_difference(cursor, version);
        *line += stream_difference(cursor, version);
    } else {
        *index += first >> SHORT_ENTRY_LINE_BITS;
        *line += first % (1 << SHORT_ENTRY_LINE_BITS);
    }
    return first && !cursor->failed;
}

/* The table follows the bytecodes, and other tables follow it. */
static void read_lines(const struct hotspot *jvm, const struct hotspot_walker *walker,
                       uint64_t constants, struct java_method *out)
{
    uint64_t start = jvm->layout.const_end + out->code_size;
    uint64_t end = 8 * hotspot_walker_field(walker, jvm->offsets.const_words, 4);
    size_t size = MIN(end - start, LINE_BYTES_PER_BYTECODE * (out->code_size + 1ULL));
    uint8_t *bytes = memory_new(size + 1, 1);
    struct cursor cursor = {bytes, bytes + size, false};
    uint32_t index = 0, line = 0;

    if (start < end && walker->memory->read(walker->memory, constants + start, bytes, size)) {
        while (next_line(&cursor, jvm->version, &index, &line))
            out->lines_size = (uint32_t)(cursor.at - bytes);
    }
    out->lines = memory_resize(bytes, out->lines_size + 1, 1);
}

bool java_method_read(const struct hotspot *jvm, const struct hotspot_walker *walker,
                      uint64_t method, uint64_t constants, struct java_method *out)
{
    const struct hotspot_offsets *offsets = &jvm->offsets;
    const struct runtime_memory *memory = walker->memory;
    uint64_t pool = hotspot_walker_field(walker, jvm->layout.const_pool, 8);
    uint64_t flags = hotspot_walker_field(walker, offsets->const_flags, 2);

    *out = (struct java_method){
        .name = read_name(jvm, walker, pool),
        .code_size = (uint16_t)hotspot_walker_field(walker, jvm->layout.const_code_size, 2),
        .is_hidden = flags & offsets->const_is_hidden ||
                     short_at(memory, method + offsets->method_flags) & offsets->method_is_hidden,
    };
    if (!out->name)
        return false;
    out->file =
        read_pool_symbol(jvm, memory, pool, short_at(memory, pool + offsets->pool_source_file));
    if (flags & offsets->has_lines)
        read_lines(jvm, walker, constants, out);
    return true;
}

/* The entries are in no order. Java takes the first that starts there, or else the last of those
 * that start nearest before. */
uint32_t java_method_line(const struct java_method *method, unsigned version, uint32_t index)
{
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

    if (!method->lines || index >= method->code_size)
        return 0;

    struct cursor cursor = {method->lines, method->lines + method->lines_size, false};
    while (next_line(&cursor, version, &start, &line)) {
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

void java_method_free(struct java_method *method)
{
    free(method->name);
    free(method->file);
    free(method->lines);
}
