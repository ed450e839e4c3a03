#include "runtime/hotspot/vm_structs.h"

#include "binary/elf/symbols.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MOST_ENTRIES 4096
#define PREFIX "gHotSpotVM"
#define CONSTANTS 2

static const char *const symbol_names[VM_TABLES][VM_TABLE_SYMBOLS] = {
    {"Structs", "StructEntryArrayStride", "StructEntryTypeNameOffset", "StructEntryFieldNameOffset",
     "StructEntryOffsetOffset", "StructEntryAddressOffset"},
    {"Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset", NULL, "TypeEntrySizeOffset"},
    {"IntConstants", "IntConstantEntryArrayStride", "IntConstantEntryNameOffset", NULL,
     "IntConstantEntryValueOffset"},
};

struct symbol_search {
    struct vm_symbols *out;
    uint64_t bias;
};

static void note_symbol(const struct elf_symbol *symbol, void *context)
{
    const struct symbol_search *search = context;

    if (!text_starts_with(symbol->name, PREFIX))
        return;
    for (size_t table = 0; table < VM_TABLES; table++)
        for (size_t i = 0; i < VM_TABLE_SYMBOLS; i++)
            if (symbol_names[table][i] &&
                !strcmp(symbol->name + strlen(PREFIX), symbol_names[table][i]))
                search->out->tables[table][i] = symbol->address + search->bias;
}

bool vm_symbols_find(struct loaded_file file, struct vm_symbols *out)
{
    *out = (struct vm_symbols){0};
    symbols_each(file.object, SYMBOLS_DYNSYM, SYMBOL_VARIABLE, note_symbol,
                 &(struct symbol_search){out, file.bias});
    return out->tables[0][VM_TABLE];
}

bool vm_name_read(const struct runtime_memory *memory, uint64_t address, char out[VM_NAME_BYTES])
{
    size_t size = VM_NAME_BYTES - 1, first = MIN(size, MIN_PAGE_SIZE - address % MIN_PAGE_SIZE);

    memset(out, 0, VM_NAME_BYTES);
    return memory->read(memory, address, out, first) && *out &&
           (strlen(out) < first || memory->read(memory, address, out, size));
}

static uint64_t key_of(const char *name)
{
    return hash_bytes(name, strlen(name), 0);
}

static void read_table(struct vm_structs *structs, const struct runtime_memory *memory,
                       const uint64_t symbols[VM_TABLE_SYMBOLS], bool has_ints)
{
    uint64_t shape[VM_TABLE_SYMBOLS];

    for (size_t i = 0; i < VM_TABLE_SYMBOLS; i++)
        shape[i] = symbols[i] ? runtime_word(memory, symbols[i]) : 0;
    for (uint64_t i = 0; shape[VM_STRIDE] && i < MOST_ENTRIES; i++) {
        uint64_t entry = shape[VM_TABLE] + i * shape[VM_STRIDE];
        char type[VM_NAME_BYTES], field[VM_NAME_BYTES] = "", name[2 * VM_NAME_BYTES + 2];

        if (!vm_name_read(memory, runtime_word(memory, entry + shape[VM_TYPE_NAME]), type))
            return;
        if (symbols[VM_FIELD_NAME] &&
            !vm_name_read(memory, runtime_word(memory, entry + shape[VM_FIELD_NAME]), field))
            continue;
        snprintf(name, sizeof(name), "%s%s%s", type, *field ? "::" : "", field);

        uint64_t address =
            symbols[VM_ADDRESS] ? runtime_word(memory, entry + shape[VM_ADDRESS]) : 0;
        uint64_t value = has_ints ? runtime_half_word(memory, entry + shape[VM_VALUE])
                                  : runtime_word(memory, entry + shape[VM_VALUE]);
        *(uint64_t *)table_put(&structs->values, key_of(name)) = address ?: value;
    }
}

struct vm_structs vm_structs_read(const struct vm_symbols *symbols,
                                  const struct runtime_memory *memory)
{
    struct vm_structs structs = {TABLE_OF(uint64_t)};

    for (size_t table = 0; table < VM_TABLES; table++)
        read_table(&structs, memory, symbols->tables[table], table == CONSTANTS);
    return structs;
}

void vm_structs_free(struct vm_structs *structs)
{
    table_free(&structs->values);
}

bool vm_structs_find(const struct vm_structs *structs, const char *name, uint64_t *out)
{
    const uint64_t *value = table_find(&structs->values, key_of(name));

    *out = value ? *value : 0;
    return value;
}

uint64_t vm_structs_get(const struct vm_structs *structs, const char *name)
{
    uint64_t value;

    vm_structs_find(structs, name, &value);
    return value;
}

bool vm_structs_flag(const struct vm_structs *structs, const struct runtime_memory *memory,
                     const char *name)
{
    uint64_t flags = runtime_word(memory, vm_structs_get(structs, "JVMFlag::flags"));
    uint64_t count = runtime_word(memory, vm_structs_get(structs, "JVMFlag::numFlags"));
    uint64_t size = vm_structs_get(structs, "JVMFlag");
    uint64_t name_offset = vm_structs_get(structs, "JVMFlag::_name");

    for (uint64_t i = 0; i < MIN(count, MOST_ENTRIES); i++) {
        uint64_t flag = flags + i * size;
        char found[VM_NAME_BYTES];
        uint8_t is_on;

        if (vm_name_read(memory, runtime_word(memory, flag + name_offset), found) &&
            !strcmp(found, name))
            return memory->read(
                       memory,
                       runtime_word(memory, flag + vm_structs_get(structs, "JVMFlag::_addr")),
                       &is_on, 1) &&
                   is_on;
    }
    return false;
}
