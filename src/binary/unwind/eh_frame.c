/* libdw, given the file itself, would trust its search table, read all of it when it has no section
 * headers, and search linearly when it has no table, as in static programs. It also cannot say
 * where a gap ends. So the FDEs are listed here, and libdw gets a small ELF file made from them.
 */
#include "binary/unwind/eh_frame.h"

#include "base/cursor.h"
#include "binary/arch/elf_abi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FDES (4U << 20)
#define MAX_CIES 65536
#define MAX_CIE_BYTES 256
/* libdw allocates a slot for each register up to the highest named, in each remembered state. */
#define MAX_REGISTER 255
#define MAX_REMEMBERED_STATES 32
/* libdw runs an FDE from its start for each row, so a walk costs the square of its length. All the
 * long FDEs of a file share an allowance, which a walk spends in a few seconds. */
#define SHORT_FDE_BYTES 256
#define LONG_FDE_ALLOWANCE (1ULL << 32)

#define SECTION_NAMES "\0.eh_frame\0.eh_frame_hdr"
/* Of a CIE, without data: a signal frame, the second key for signatures, a tagged stack. */
#define FLAG_LETTERS "SBG"
#define ENCODING_FORMAT 0x0f
#define OPCODE_HIGH_BITS 0xc0

struct copy_header {
    Elf64_Ehdr file;
    Elf64_Shdr none, names, table, frames;
    char text[32];
};

struct search_table {
    uint8_t version, frames_encoding, count_encoding, row_encoding;
    uint64_t frames;
    uint32_t count;
    struct {
        uint64_t start, fde;
    } rows[];
} __attribute__((packed));

struct extent {
    uint64_t address, offset, size;
};

struct cie {
    uint8_t encoding;
    bool has_augmentation;
    bool safe;
};

struct scan {
    struct eh_frame *frames;
    const uint8_t *bytes;
    uint64_t address;
    struct table cies; /* by offset */
    uint64_t allowance;
};

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_fixed(cursor, 8);
    case DW_EH_PE_udata4:
        return cursor_fixed(cursor, 4);
    case DW_EH_PE_sdata4:
        return (int64_t)(int32_t)cursor_fixed(cursor, 4);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* `here` is the link-time address of the cursor. */
static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, uint64_t here)
{
    uint8_t base = encoding & ~ENCODING_FORMAT;

    if (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel)
        cursor->failed = true;
    return read_number(cursor, encoding) + (base == DW_EH_PE_pcrel ? here : 0);
}

/* The operands of an instruction: r a register, n a LEB128, b a block, a digit so many bytes. */
static const char *operands_of(uint8_t opcode)
{
    static const char *const operands[UINT8_MAX + 1] = {
        [DW_CFA_advance_loc] = "",
        [DW_CFA_offset] = "n",
        [DW_CFA_restore] = "",
        [DW_CFA_nop] = "",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "rn",
        [DW_CFA_restore_extended] = "r",
        [DW_CFA_undefined] = "r",
        [DW_CFA_same_value] = "r",
        [DW_CFA_register] = "rr",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "rn",
        [DW_CFA_def_cfa_register] = "r",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "rb",
        [DW_CFA_offset_extended_sf] = "rn",
        [DW_CFA_def_cfa_sf] = "rn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "rn",
        [DW_CFA_val_offset_sf] = "rn",
        [DW_CFA_val_expression] = "rb",
        [DW_CFA_AARCH64_negate_ra_state] = "", /* the return address is signed, or no longer */
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "rn",
    };

    return operands[opcode & OPCODE_HIGH_BITS ? opcode & OPCODE_HIGH_BITS : opcode];
}

static bool instructions_are_safe(struct cursor cursor)
{
    int states = 0;

    while (!cursor.failed && cursor.at < cursor.end) {
        uint8_t opcode = *cursor.at++;
        const char *operand = operands_of(opcode);

        states += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
        if (!operand || states < 0 || states > MAX_REMEMBERED_STATES)
            return false;
        for (; *operand; operand++) {
            uint64_t value = *operand <= '9' ? (uint64_t)(*operand - '0') : cursor_leb128(&cursor);

            if (*operand == 'r' && value > MAX_REGISTER)
                return false;
            if (*operand == 'b' || *operand <= '9')
                cursor_skip(&cursor, value);
        }
    }
    return !cursor.failed;
}

static void add_cie(struct scan *scan, uint64_t offset, const Dwarf_CIE *entry)
{
    struct cie cie = {.has_augmentation = entry->augmentation[0] == 'z'};
    struct cursor code = {entry->initial_instructions, entry->initial_instructions_end, false};
    struct cursor data = {entry->augmentation_data, entry->augmentation_data, false};

    if ((entry->augmentation[0] && !cie.has_augmentation) || scan->cies.count == MAX_CIES ||
        code.end - (scan->bytes + offset) > MAX_CIE_BYTES || code.at > code.end)
        return;
    if (cie.has_augmentation)
        data.end = code.at;
    for (const char *letter = entry->augmentation + cie.has_augmentation; *letter; letter++) {
        if (*letter == 'R')
            cie.encoding = cursor_fixed(&data, 1);
        else if (*letter == 'P')
            read_number(&data, cursor_fixed(&data, 1));
        else if (*letter == 'L')
            cursor_skip(&data, 1);
        else if (!strchr(FLAG_LETTERS, *letter))
            return;
    }
    cie.safe = entry->return_address_register <= MAX_REGISTER && instructions_are_safe(code);
    if (!data.failed)
        *(struct cie *)table_put(&scan->cies, offset) = cie;
}

static bool spend_allowance(struct scan *scan, uint64_t length)
{
    if (length <= SHORT_FDE_BYTES)
        return true;
    if (length * length > scan->allowance)
        return false;
    scan->allowance -= length * length;
    return true;
}

static void add_fde(struct scan *scan, uint64_t offset, const Dwarf_FDE *entry)
{
    const struct cie *cie = table_find(&scan->cies, entry->CIE_pointer);
    struct cursor cursor = {entry->start, entry->end, false};
    uint64_t start, size;

    if (!cie || cursor.at > cursor.end)
        return;
    start = read_pointer(&cursor, cie->encoding, scan->address + (cursor.at - scan->bytes));
    size = read_number(&cursor, cie->encoding);
    if (cie->has_augmentation)
        cursor_skip(&cursor, cursor_leb128(&cursor));
    if (cursor.failed || !size || size > UINT32_MAX || size > UINT64_MAX - start)
        return;
    *array_add(&scan->frames->fdes) = (struct fde){
        .start = start,
        .size = size,
        .offset = offset,
        .safe = cie->safe && spend_allowance(scan, cursor.end - cursor.at) &&
                instructions_are_safe(cursor),
    };
}

static void list_fdes(struct eh_frame *frames, const struct extent *extent)
{
    static const unsigned char ident[EI_NIDENT] = {
        [EI_CLASS] = ELFCLASS64,
        [EI_DATA] = ELFDATA2LSB,
    };
    Elf_Data data = {.d_buf = frames->copy + sizeof(struct copy_header), .d_size = extent->size};
    struct scan scan = {frames, data.d_buf, extent->address, TABLE_OF(struct cie),
                        LONG_FDE_ALLOWANCE};

    for (Dwarf_Off offset = 0, next; frames->fdes.count < MAX_FDES; offset = next) {
        Dwarf_CFI_Entry entry;
        int result;

        next = offset;
        result = dwarf_next_cfi(ident, &data, true, offset, &next, &entry);
        if (result > 0 || next <= offset)
            break;
        if (result == 0 && dwarf_cfi_cie_p(&entry))
            add_cie(&scan, offset, &entry.cie);
        else if (result == 0)
            add_fde(&scan, offset, &entry.fde);
    }
    table_free(&scan.cies);
}

static int compare_fdes(const void *left, const void *right)
{
    const struct fde *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (int)a->offset - (int)b->offset;
}

static void sort_fdes(struct eh_frame *frames)
{
    uint64_t end = 0;
    size_t kept = 0;

    qsort(frames->fdes.items, frames->fdes.count, sizeof(struct fde), compare_fdes);
    array_each (fde, &frames->fdes) {
        if (fde->start < end)
            continue;
        end = fde->start + fde->size;
        frames->fdes.items[kept++] = *fde;
    }
    frames->fdes.count = kept;
}

static bool locate_by_section(const struct object *object, struct extent *extent)
{
    Elf *elf = object_elf(object);
    GElf_Shdr header;
    bool found = gelf_getshdr(section_named(elf, ".eh_frame"), &header);

    if (found)
        *extent = (struct extent){header.sh_addr, header.sh_offset, header.sh_size};
    elf_end(elf);
    return found;
}

/* .eh_frame_hdr gives the start alone. The data ends at a terminator, or with its segment. */
static bool locate_by_segment(const struct object *object, struct extent *extent)
{
    const Elf64_Phdr *segment = object_segment(object, PT_GNU_EH_FRAME);
    uint8_t header[12];
    struct cursor cursor = {header + 4, header + sizeof(header), false};

    if (!segment || !object_read(object, segment->p_offset, header, sizeof(header)))
        return false;
    extent->address = read_pointer(&cursor, header[1], segment->p_vaddr + 4);
    segment = object_segment_at(object, extent->address);
    if (cursor.failed || !segment)
        return false;
    extent->offset = segment->p_offset + (extent->address - segment->p_vaddr);
    extent->size = segment->p_filesz - (extent->address - segment->p_vaddr);
    return true;
}

static size_t write_search_table(const struct eh_frame *frames, uint64_t address,
                                 struct search_table *table)
{
    *table = (struct search_table){
        .version = 1,
        .frames_encoding = DW_EH_PE_udata8,
        .count_encoding = DW_EH_PE_udata4,
        .row_encoding = DW_EH_PE_udata8,
        .frames = address,
    };
    array_each (fde, &frames->fdes) {
        if (!fde->safe)
            continue;
        table->rows[table->count].start = fde->start;
        table->rows[table->count++].fde = address + fde->offset;
    }
    return sizeof(*table) + table->count * sizeof(table->rows[0]);
}

static void finish_copy(struct eh_frame *frames, const struct extent *extent)
{
    size_t table_offset = (sizeof(struct copy_header) + extent->size + 7) & ~7ULL;
    size_t size = table_offset + sizeof(struct search_table) +
                  frames->fdes.count * sizeof((struct search_table){0}.rows[0]);
    struct copy_header header = {
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = native_elf_machine,
                 .e_version = EV_CURRENT,
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_shoff = offsetof(struct copy_header, none),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = 4,
                 .e_shstrndx = 1},
        .names = {.sh_type = SHT_STRTAB,
                  .sh_offset = offsetof(struct copy_header, text),
                  .sh_size = sizeof(SECTION_NAMES)},
        .table = {.sh_name = sizeof("\0.eh_frame"),
                  .sh_type = SHT_PROGBITS,
                  .sh_offset = table_offset},
        .frames = {.sh_name = 1,
                   .sh_type = SHT_PROGBITS,
                   .sh_addr = extent->address,
                   .sh_offset = sizeof(header),
                   .sh_size = extent->size},
        .text = SECTION_NAMES,
    };

    frames->copy = memory_resize(frames->copy, size, 1);
    header.table.sh_size = write_search_table(frames, extent->address,
                                              (struct search_table *)(frames->copy + table_offset));
    memcpy(frames->copy, &header, sizeof(header));
    frames->elf = elf_memory((char *)frames->copy, size);
}

void eh_frame_read(const struct object *object, struct eh_frame *out)
{
    struct extent extent;

    *out = (struct eh_frame){0};
    if ((!locate_by_section(object, &extent) && !locate_by_segment(object, &extent)) ||
        extent.size > OBJECT_MAX_TABLE_BYTES || !object_affords(object, extent.size))
        return;
    /* The spare bytes absorb a read of a fixed-size field that starts in the last entry. */
    out->copy = memory_new(sizeof(struct copy_header) + extent.size + sizeof(uint64_t), 1);
    if (object_read(object, extent.offset, out->copy + sizeof(struct copy_header), extent.size))
        list_fdes(out, &extent);
    if (!out->fdes.count) {
        eh_frame_free(out);
        return;
    }
    sort_fdes(out);
    finish_copy(out, &extent);
}

void eh_frame_free(struct eh_frame *frames)
{
    elf_end(frames->elf);
    free(frames->copy);
    array_free(&frames->fdes);
    *frames = (struct eh_frame){0};
}
