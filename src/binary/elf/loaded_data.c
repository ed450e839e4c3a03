#include "binary/elf/loaded_data.h"

#include "binary/elf/relocations.h"
#include "binary/elf/symbols.h"

#include <stdlib.h>
#include <string.h>

#define MAX_POINTERS (4U << 20)

static int compare_pointers(const void *a, const void *b)
{
    uint64_t first = ((const struct relocated_pointer *)a)->address;
    uint64_t second = ((const struct relocated_pointer *)b)->address;

    return (first > second) - (first < second);
}

struct pointer_reader {
    struct symbol_table symbols;
    struct loaded_data data;
    bool is_unsorted;
};

/* Keeps the relocations that store an address in their own file. */
static void add_pointer(const struct relocation *relocation, void *context)
{
    struct pointer_reader *reader = context;
    size_t count = reader->data.pointers.count;
    struct elf_symbol symbol = {0};
    bool is_own = relocation->kind == RELOCATION_RELATIVE;

    if (relocation->kind == RELOCATION_POINTER || relocation->kind == RELOCATION_GOT)
        is_own = symbol_table_get(&reader->symbols, relocation->symbol, &symbol) &&
                 symbol.kind != SYMBOL_IMPORT;
    if (!is_own || count == MAX_POINTERS)
        return;
    reader->is_unsorted |=
        count && relocation->address < reader->data.pointers.items[count - 1].address;
    *array_add(&reader->data.pointers) =
        (struct relocated_pointer){relocation->address, symbol.address + relocation->addend};
}

/* A program with fixed addresses has its values in place. */
struct loaded_data loaded_data_open(const struct object *object)
{
    struct pointer_reader reader = {.data.object = object};

    symbol_table_open(&reader.symbols, object, SYMBOLS_DYNSYM);
    relocations_each(object, add_pointer, &reader);
    symbol_table_close(&reader.symbols);
    if (reader.is_unsorted)
        qsort(reader.data.pointers.items, reader.data.pointers.count,
              sizeof(struct relocated_pointer), compare_pointers);
    return reader.data;
}

void loaded_data_close(struct loaded_data *data)
{
    array_free(&data->pointers);
}

bool loaded_data_read_words(const struct loaded_data *data, uint64_t address, uint64_t *words,
                            size_t count)
{
    if (object_read_at(data->object, address, words, count * sizeof(*words)) !=
        count * sizeof(*words))
        return false;
    for (size_t i = 0; i < count; i++, address += sizeof(*words)) {
        size_t at = array_count_while(pointer, &data->pointers, pointer->address < address);

        if (at < data->pointers.count && data->pointers.items[at].address == address)
            words[i] = data->pointers.items[at].value;
    }
    return true;
}

bool loaded_data_read_text(const struct loaded_data *data, uint64_t address, char *text,
                           size_t size)
{
    return memchr(text, '\0', object_read_at(data->object, address, text, size));
}
