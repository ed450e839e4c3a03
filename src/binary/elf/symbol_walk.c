#include "binary/elf/symbol_walk.h"

#include "binary/arch/instruction.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These bound what a crafted file can cost. */
#define MAX_NAME 512
#define MAX_BRANCHES 4096

#define SCAN_CHUNK (64U << 10)

/* A file has at most one table of each type. More would only multiply our work. */
struct symbol_walk symbol_walk_start(Elf *elf, uint32_t table)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;

        if (gelf_getshdr(section, &header) && header.sh_type == table)
            return (struct symbol_walk){
                .elf = elf, .data = elf_getdata(section, NULL), .names = header.sh_link};
    }
    return (struct symbol_walk){0};
}

bool symbol_walk_next(struct symbol_walk *walk)
{
    return walk->data && walk->index < INT_MAX &&
           gelf_getsym(walk->data, ++walk->index, &walk->symbol);
}

const char *symbol_walk_name(const struct symbol_walk *walk)
{
    return elf_strptr(walk->elf, walk->names, walk->symbol.st_name);
}

void scan_functions(const struct object *object, uint32_t table, symbol_visitor *visit,
                    void *context)
{
    Elf *elf = object_elf(object);

    for (struct symbol_walk walk = symbol_walk_start(elf, table); symbol_walk_next(&walk);) {
        GElf_Sym symbol = walk.symbol;
        bool imported = symbol.st_shndx == SHN_UNDEF;
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name =
            imported || type == STT_FUNC || type == STT_GNU_IFUNC ? symbol_walk_name(&walk) : NULL;

        if (name && strnlen(name, MAX_NAME) < MAX_NAME)
            visit(&(struct function_symbol){name, symbol.st_value, symbol.st_size, imported,
                                            GELF_ST_BIND(symbol.st_info) != STB_LOCAL &&
                                                GELF_ST_VISIBILITY(symbol.st_other) != STV_HIDDEN},
                  context);
    }
    elf_end(elf);
}

bool scan_far_branches(const struct object *object, branch_visitor *visit, void *context)
{
    uint8_t *bytes = memory_new(SCAN_CHUNK + INSTRUCTION_MAX_SIZE, 1);
    uint64_t start, end, offset;
    bool goes_on = true, is_whole = true;

    object_code_range(object, &start, &end);
    for (uint64_t done = 0; goes_on && done < end - start; done += SCAN_CHUNK) {
        uint64_t base = start + done;
        ssize_t got =
            object_offset_of(object, base, &offset)
                ? pread(object_fd(object), bytes, SCAN_CHUNK + INSTRUCTION_MAX_SIZE, (off_t)offset)
                : 0;
        size_t size = got < 0 ? 0 : (size_t)got;

        is_whole &= size > 0;
        for (size_t at = 0; goes_on && at < size && at < SCAN_CHUNK && at < end - base; at++) {
            struct branch branch = {.from = base + at};

            if (far_branch_target(bytes + at, size - at, branch.from, &branch.to))
                goes_on = visit(branch, context);
        }
    }
    free(bytes);
    return goes_on && is_whole;
}

struct branch_search {
    const struct table *targets;
    uint64_t lowest;
    uint64_t highest;
    struct branches found;
};

static bool collect_branch(struct branch branch, void *context)
{
    struct branch_search *search = context;

    if (branch.to >= search->lowest && branch.to <= search->highest &&
        table_find(search->targets, branch.to))
        *array_add(&search->found.list) = branch;
    return search->found.list.count < MAX_BRANCHES;
}

struct branches scan_branches(const struct object *object, const struct table *targets)
{
    struct branch_search search = {.targets = targets, .lowest = UINT64_MAX};
    uint64_t start, end;

    table_each (slot, targets) {
        uint64_t target = table_key(targets, slot);

        search.lowest = target < search.lowest ? target : search.lowest;
        search.highest = target > search.highest ? target : search.highest;
    }
    object_code_range(object, &start, &end);
    if (targets->count && end - start <= MAX_SCANNED_BYTES && object_affords(object, end - start))
        scan_far_branches(object, collect_branch, &search);
    return search.found;
}
