#include "scan.h"

#include "instruction.h"

#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These bound what a crafted file can cost. */
#define MAX_NAME 512
#define MAX_SCANNED_BYTES (1ULL << 30)
#define MAX_BRANCHES 4096

#define SCAN_CHUNK (64U << 10)

void scan_functions(const struct object *object, uint32_t table, symbol_visitor *visit,
                    void *context)
{
    Elf *elf = object_elf(object);
    Elf_Scn *section = NULL;
    GElf_Shdr header = {0};

    while ((section = elf_nextscn(elf, section)) &&
           !(gelf_getshdr(section, &header) && header.sh_type == table))
        continue;

    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 1; data && i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
        bool imported = symbol.st_shndx == SHN_UNDEF;
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = imported || type == STT_FUNC || type == STT_GNU_IFUNC
                               ? elf_strptr(elf, header.sh_link, symbol.st_name)
                               : NULL;

        if (name && strnlen(name, MAX_NAME) < MAX_NAME)
            visit(&(struct function_symbol){name, symbol.st_value, symbol.st_size, imported,
                                            GELF_ST_BIND(symbol.st_info) != STB_LOCAL &&
                                                GELF_ST_VISIBILITY(symbol.st_other) != STV_HIDDEN},
                  context);
    }
    elf_end(elf);
}

struct branches scan_branches(const struct object *object, const struct table *targets)
{
    struct branches branches = {0};
    uint8_t *bytes = memory_new(SCAN_CHUNK + INSTRUCTION_MAX_SIZE, 1);
    uint64_t start, end, offset, lowest = UINT64_MAX, highest = 0;

    table_each (slot, targets) {
        uint64_t target = table_key(targets, slot);

        lowest = target < lowest ? target : lowest;
        highest = target > highest ? target : highest;
    }
    object_code_range(object, &start, &end);
    if (!targets->count || end - start > MAX_SCANNED_BYTES || !object_affords(object, end - start))
        end = start;
    for (uint64_t address = start; address < end; address += SCAN_CHUNK) {
        ssize_t size =
            object_offset_of(object, address, &offset)
                ? pread(object_fd(object), bytes, SCAN_CHUNK + INSTRUCTION_MAX_SIZE, (off_t)offset)
                : 0;

        for (ssize_t at = 0; at < size && at < (ssize_t)SCAN_CHUNK; at++) {
            struct branch branch = {.from = address + (uint64_t)at};

            if (far_branch_target(bytes + at, (size_t)(size - at), branch.from, &branch.to) &&
                branch.to >= lowest && branch.to <= highest && table_find(targets, branch.to) &&
                branches.list.count < MAX_BRANCHES)
                *array_add(&branches.list) = branch;
        }
    }
    free(bytes);
    return branches;
}
